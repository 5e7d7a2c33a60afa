//! The `eks-teardown` command.

fn main() {}
