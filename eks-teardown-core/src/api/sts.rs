use crate::{Identity, Operation};

service! {
    /// STS.
    StsApi, StsClient {
        /// Who the credentials belong to. Needs no permission.
        fn caller_identity() -> Identity = Operation::GetCallerIdentity;
    }
}
