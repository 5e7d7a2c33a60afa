//! Client traits, records, errors, events, retries and rate limits shared by the eks-teardown crates
