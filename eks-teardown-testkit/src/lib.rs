//! Local servers, staging and the contract suite for the tests of eks-teardown

mod tools;

pub use tools::tool;
