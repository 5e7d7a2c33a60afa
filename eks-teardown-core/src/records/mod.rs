//! What the services answer, in our own types.

mod auto_scaling;
mod ec2;
mod eks;
mod elb;
mod iam;
mod kubernetes;
mod logs;
mod tags;

pub use auto_scaling::*;
pub use ec2::*;
pub use eks::*;
pub use elb::*;
pub use iam::*;
pub use kubernetes::*;
pub use logs::*;
pub use tags::*;
