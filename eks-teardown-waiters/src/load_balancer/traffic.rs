//! Whether a balancer carries another cluster's traffic.

use std::net::IpAddr;

use eks_teardown_core::{
    ClusterName, Ec2Client, Error, ErrorKind, Filter, LoadBalancer, NetworkInterface, Page, Result,
    Tags, Target, TargetState,
};

use super::apis::{Apis, filters, interfaces};

/// EKS puts this on the security group that it makes for a cluster, and nobody else can.
const EKS_GROUP_TAG: &str = "aws:eks:cluster-name";

/// Why `balancer` must outlive `cluster`, if a healthy target is or may be another cluster's.
pub(super) async fn foreign_traffic(
    apis: &Apis,
    balancer: &LoadBalancer,
    cluster: &ClusterName,
) -> Result<Option<String>> {
    let mut healthy: Vec<Target> = Vec::new();
    for pool in apis.pools(balancer.id()).await? {
        healthy.extend(pool.targets);
    }
    healthy.retain(|target| *target.state() == TargetState::Healthy);

    let mut marked: Vec<(String, Tags)> = Vec::new();
    let (mut instances, mut addresses) = (Vec::new(), Vec::new());
    for target in &healthy {
        let id = target.id();
        if let Ok(address) = id.parse::<IpAddr>() {
            addresses.push((address, target.zone() == Some("all")));
        } else if id.contains(":loadbalancer/") {
            marked.push((id.to_owned(), apis.tags(id).await?.unwrap_or_default()));
        } else if !id.starts_with("arn:") {
            instances.push(id.to_owned());
        }
    }

    if !(instances.is_empty() && addresses.is_empty()) {
        let ec2 = apis.ec2.as_ref().ok_or_else(|| unchecked(balancer))?;
        let mut groups = Vec::new();
        let mut in_vpc = Vec::new();
        if !addresses.is_empty() {
            // No filter finds an address inside a delegated prefix.
            let by = Vec::from_iter(balancer.vpc().map(|vpc| Filter::new("vpc-id", [vpc])));
            in_vpc = interfaces(ec2, &by).await?;
        }
        for (address, outside) in addresses {
            let holder = in_vpc.iter().find(|interface| holds(interface, address));
            let Some(holder) = holder else {
                if outside {
                    return Ok(Some(format!(
                        "its healthy target {address} is outside the VPC and may be another cluster's"
                    )));
                }
                continue;
            };
            marked.push((address.to_string(), holder.tags().clone()));
            match holder.instance() {
                Some(instance) => instances.push(instance.to_owned()),
                // A Fargate pod has no instance, but it has its cluster's security group.
                None => groups.extend_from_slice(holder.security_groups()),
            }
        }
        marked.extend(instance_tags(ec2, instances).await?);
        marked.extend(cluster_group_tags(ec2, groups).await?);
    }

    Ok(marked.iter().find_map(|(id, tags)| {
        let (other, tag) = tags
            .clusters()
            .find(|(name, _)| *name != cluster.as_str())?;
        Some(format!(
            "it sends traffic to cluster {other}, through {id} tagged {tag}"
        ))
    }))
}

async fn instance_tags(ec2: &Ec2Client, mut ids: Vec<String>) -> Result<Vec<(String, Tags)>> {
    ids.sort();
    ids.dedup();
    let mut found = Vec::new();
    for by in &filters("instance-id", &ids) {
        let read =
            Page::all(|token| async move { ec2.describe_instances(by, token.as_deref()).await });
        for instance in read.await? {
            found.push((instance.id().to_owned(), instance.tags().clone()));
        }
    }
    Ok(found)
}

async fn cluster_group_tags(ec2: &Ec2Client, mut ids: Vec<String>) -> Result<Vec<(String, Tags)>> {
    ids.sort();
    ids.dedup();
    let mut found = Vec::new();
    for by in &filters("group-id", &ids) {
        let read =
            Page::all(
                |token| async move { ec2.describe_security_groups(by, token.as_deref()).await },
            );
        for group in read.await? {
            if let Some(cluster) = group.tags().get(EKS_GROUP_TAG) {
                found.push((
                    group.id().to_owned(),
                    Tags::from([(EKS_GROUP_TAG, cluster)]),
                ));
            }
        }
    }
    Ok(found)
}

fn holds(interface: &NetworkInterface, address: IpAddr) -> bool {
    let mut own = interface.addresses().iter();
    own.any(|own| own.parse() == Ok(address))
        || interface
            .prefixes()
            .iter()
            .any(|prefix| covers(prefix, address) == Some(true))
}

fn covers(prefix: &str, address: IpAddr) -> Option<bool> {
    let (network, length) = prefix.split_once('/')?;
    let shared = match (network.parse().ok()?, address) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared >= length.parse().ok()?)
}

fn unchecked(balancer: &LoadBalancer) -> Error {
    let message = format!(
        "load balancer {} has healthy targets, and only EC2 can tell whether they are another cluster's",
        balancer.id()
    );
    Error::new(ErrorKind::Unsupported, message)
        .with_resource(balancer.id())
        .with_advice("Give the waiter an EC2 client, or give it the balancers by id")
}
