//! EC2 listings, filtered on the server and read to their last page.

use std::collections::BTreeMap;

use eks_teardown_core::{
    Ec2Client, Filter, Instance, LaunchTemplate, NetworkInterface, Page, Result, SecurityGroup,
    SecurityGroupRule, Volume, async_trait,
};
use futures_util::future::try_join_all;

use super::Cx;
use crate::Resource;

/// A record that EC2 lists by filter.
#[async_trait]
pub(super) trait Listed: Sized + Send {
    fn key(&self) -> &str;
    async fn page(ec2: &Ec2Client, filters: &[Filter], token: Option<&str>) -> Result<Page<Self>>;
}

macro_rules! listed {
    ($($record:ident by $call:ident,)*) => {$(
        #[async_trait]
        impl Listed for $record {
            fn key(&self) -> &str {
                self.id()
            }

            async fn page(ec2: &Ec2Client, filters: &[Filter], token: Option<&str>) -> Result<Page<Self>> {
                ec2.$call(filters, token).await
            }
        }
    )*};
}

listed! {
    Instance by describe_instances,
    LaunchTemplate by describe_launch_templates,
    NetworkInterface by describe_network_interfaces,
    SecurityGroup by describe_security_groups,
    SecurityGroupRule by describe_security_group_rules,
    Volume by describe_volumes,
}

/// Listings whose results are wanted together. EC2 can only AND filters, so each is its own call.
#[derive(Default)]
pub(super) struct Query(Vec<Filter>);

impl Query {
    /// Whatever has a tag that could name the cluster. The caller checks which tag it is.
    pub(super) fn tagged(cx: Cx<'_>) -> Self {
        let cluster = &cx.inventory.cluster;
        Self::default()
            .or(
                "tag-key",
                [format!("kubernetes.io/cluster/{cluster}").as_str()],
            )
            .or("tag-value", [cluster.as_str()])
    }

    pub(super) fn ids(filter: &str, resources: &[&Resource]) -> Self {
        Self::default().or(filter, resources.iter().map(|resource| resource.id()))
    }

    /// Also whatever has one of these values. With none it adds nothing.
    pub(super) fn or<'a>(mut self, name: &str, values: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.extend(Filter::batches(name, values));
        self
    }

    /// Each record once, in the order of their ids.
    pub(super) async fn read<T: Listed>(self, cx: Cx<'_>) -> Result<Vec<T>> {
        let ec2 = cx.clients.ec2()?;
        let listings = self.0.chunks(1).map(|filter| {
            Page::all(move |token| async move { T::page(ec2, filter, token.as_deref()).await })
        });
        let records = try_join_all(Vec::from_iter(listings))
            .await?
            .into_iter()
            .flatten();
        let by_id: BTreeMap<_, _> = records
            .map(|record| (record.key().to_owned(), record))
            .collect();
        Ok(by_id.into_values().collect())
    }
}
