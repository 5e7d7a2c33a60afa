//! EKS.

use eks_teardown_core::ErrorKind::NotFound;
use eks_teardown_core::{LogType, Result, Status};

use super::probe::{Probe, fails, sorted};
use crate::Blueprint;

pub(super) async fn missing(probe: &Probe<'_>) -> Result<()> {
    let (eks, name) = (probe.clients.eks(), &probe.name("missing"));
    fails(NotFound, eks.describe_cluster(name).await)?;
    fails(NotFound, eks.describe_node_group(name, "nodes").await)?;
    fails(NotFound, eks.describe_fargate_profile(name, "pods").await)?;
    fails(NotFound, eks.delete_cluster(name).await)
}

pub(super) async fn missing_listings(probe: &Probe<'_>) -> Result<()> {
    let (eks, name) = (probe.clients.eks(), &probe.name("missing"));
    fails(NotFound, eks.list_node_groups(name, None).await)?;
    fails(NotFound, eks.list_fargate_profiles(name, None).await)?;
    fails(NotFound, eks.list_capabilities(name, None).await)?;
    fails(NotFound, eks.list_updates(name, None, None).await)
}

pub(super) async fn cluster(probe: &Probe<'_>) -> Result<()> {
    let (eks, name) = (probe.clients.eks(), &probe.name("cluster"));
    let subnets = &probe.network().await?.subnets;
    let role = &probe.make(Blueprint::Role { name }, "cluster").await?;
    probe
        .make(
            Blueprint::Cluster {
                name,
                role,
                subnets,
                logging: false,
            },
            "cluster",
        )
        .await?;
    eventually!(probe, {
        same!(*eks.describe_cluster(name).await?.status(), Status::Active);
    });
    let found = eks.describe_cluster(name).await?;
    same!(found.arn().rsplit('/').next(), Some(name.as_str()));
    same!(
        sorted(found.subnets(), String::as_str),
        sorted(subnets, String::as_str)
    );
    same!(found.logging(), [] as [LogType; 0]);
    same!(*found.tags(), probe.tags("cluster"));
    same!(
        (
            found.created_at().is_some(),
            found.issuer().is_some(),
            found.protected()
        ),
        (true, true, false)
    );
    same!(all!(token => eks.list_clusters(token)).contains(name), true);
    same!(all!(token => eks.list_node_groups(name, token)).len(), 0);
    same!(
        all!(token => eks.list_fargate_profiles(name, token)).len(),
        0
    );
    eks.delete_cluster(name).await?;
    eventually!(probe, {
        fails(NotFound, eks.describe_cluster(name).await)?;
    });
    Ok(())
}
