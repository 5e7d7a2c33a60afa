//! The OIDC provider. Its ARN has no cluster name in it, so only the live cluster's issuer finds it.

use eks_teardown_core::{Operation, OrAbsent, Result, async_trait};

use super::evidence::weighed;
use super::{Cx, Handler, Traits};
use crate::{Kind, Resource};

pub(super) struct OidcProviders;

#[async_trait]
impl Handler for OidcProviders {
    fn traits(&self) -> Traits {
        Traits {
            operations: &[Operation::GetOidcProvider, Operation::DeleteOidcProvider],
            // Controllers sign in through it, and a cluster that stays needs it for its repair.
            after: &[Kind::Cluster],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (iam, inventory) = (cx.clients.iam()?, cx.inventory);
        let Some(issuer) = inventory
            .held
            .as_ref()
            .and_then(|held| held.issuer.as_deref())
        else {
            return Ok(Vec::new());
        };
        let arn = format!(
            "arn:{}:iam::{}:oidc-provider/{}",
            inventory.partition,
            inventory.account,
            issuer.trim_start_matches("https://"),
        );
        let Some(provider) = iam.get_oidc_provider(&arn).await.or_absent()? else {
            return Ok(Vec::new());
        };
        let mut resource = Resource::new(Kind::OidcProvider, arn, "the cluster's issuer");
        resource.facts.proven = true;
        Ok(vec![weighed(inventory, resource, provider.tags(), None)])
    }

    async fn refresh(&self, cx: Cx<'_>, _: &[&Resource]) -> Result<Vec<Resource>> {
        self.scan(cx).await
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients.iam()?.delete_oidc_provider(resource.id()).await
    }
}
