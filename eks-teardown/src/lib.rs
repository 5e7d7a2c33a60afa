//! Deletes an Amazon EKS cluster with all that it left behind, and shows that it is gone
