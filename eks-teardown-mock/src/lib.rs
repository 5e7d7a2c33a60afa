//! One simulated AWS account behind the eks-teardown client traits, for tests on a paused clock
