//! One trait and one client for each service.

mod auto_scaling;
mod ec2;
mod eks;
mod elb;
mod iam;
mod kubernetes;
mod logs;
mod sts;

pub use auto_scaling::*;
pub use ec2::*;
pub use eks::*;
pub use elb::*;
pub use iam::*;
pub use kubernetes::*;
pub use logs::*;
pub use sts::*;
