use eks_teardown_core::{Identity, Result, StsApi, async_trait};

use crate::reply::id;
use crate::send::send;

adapter! {
    /// STS on the AWS SDK.
    Sts(aws_sdk_sts) for StsClient
}

#[async_trait]
impl StsApi for Sts {
    async fn caller_identity(&self) -> Result<Identity> {
        let reply = send(self.0.get_caller_identity().send()).await?;
        Ok(Identity::new(id(reply.account(), "the account")?)
            .with_arn(id(reply.arn(), "the caller's ARN")?))
    }
}
