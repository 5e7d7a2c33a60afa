//! Finds the changes in a Terraform or OpenTofu plan that would break an Amazon EKS cluster
