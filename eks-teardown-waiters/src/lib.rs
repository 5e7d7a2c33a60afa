//! Waiters for what outlives an Amazon EKS cluster: log groups, load balancers and service-linked roles
