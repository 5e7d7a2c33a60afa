//! The eks-teardown client traits on the AWS SDK and on kube
