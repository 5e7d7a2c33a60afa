//! Deterministic, valid names for Amazon EKS node groups, and whether a change updates or replaces one
