use std::collections::{BTreeMap, BTreeSet};

use crate::{LoadBalancer, Operation, OrAbsent, Page, Result, Tags, Target, TargetGroup};

service! {
    /// Classic load balancing.
    ElbApi, ElbClient {
        /// A page of all the Region's classic balancers. The API has no filter.
        fn describe_load_balancers(token: Option<&str>) -> Page<LoadBalancer>
            = Operation::DescribeClassicLoadBalancers;
        /// One balancer.
        fn describe_load_balancer(name: &str) -> LoadBalancer
            = Operation::DescribeClassicLoadBalancers, on name;
        /// The tags of at most 20 balancers, by name. One that is gone makes it all `NotFound`.
        fn describe_tags(names: &[String]) -> BTreeMap<String, Tags> = Operation::DescribeClassicTags;
        /// A balancer's instances.
        fn describe_targets(name: &str) -> Vec<Target> = Operation::DescribeInstanceHealth, on name;
        /// Takes instances out of a balancer, which drains them if it is set to.
        fn deregister_targets(name: &str, targets: &[Target]) -> ()
            = Operation::DeregisterInstancesFromLoadBalancer, on name;
        /// Deletes a balancer. Needs `elasticloadbalancing:DeleteLoadBalancer`; a repeat succeeds.
        fn delete_load_balancer(name: &str) -> () = Operation::DeleteClassicLoadBalancer, on name;
    }
}

service! {
    /// Application, network and gateway load balancing.
    ElbV2Api, ElbV2Client {
        /// A page of all the Region's balancers. The API has no filter.
        fn describe_load_balancers(token: Option<&str>) -> Page<LoadBalancer>
            = Operation::DescribeLoadBalancers;
        /// One balancer.
        fn describe_load_balancer(arn: &str) -> LoadBalancer
            = Operation::DescribeLoadBalancers, on arn;
        /// The tags of at most 20 balancers or target groups, by ARN. One that is gone makes it
        /// all `NotFound`.
        fn describe_tags(arns: &[String]) -> BTreeMap<String, Tags> = Operation::DescribeTags;
        /// Whether a balancer has deletion protection.
        fn is_protected(arn: &str) -> bool = Operation::DescribeLoadBalancerAttributes, on arn;
        /// Switches a balancer's deletion protection off.
        fn disable_protection(arn: &str) -> () = Operation::ModifyLoadBalancerAttributes, on arn;
        /// Deletes a balancer and its listeners, not its target groups. Needs
        /// `elasticloadbalancing:DeleteLoadBalancer`; a repeat succeeds.
        fn delete_load_balancer(arn: &str) -> () = Operation::DeleteLoadBalancer, on arn;
        /// A page of one balancer's target groups, or of all the Region's.
        fn describe_target_groups(load_balancer: Option<&str>, token: Option<&str>) -> Page<TargetGroup>
            = Operation::DescribeTargetGroups;
        /// One target group.
        fn describe_target_group(arn: &str) -> TargetGroup = Operation::DescribeTargetGroups, on arn;
        /// A target group's targets.
        fn describe_targets(arn: &str) -> Vec<Target> = Operation::DescribeTargetHealth, on arn;
        /// Takes targets out of a group, which drains them for its deregistration delay.
        fn deregister_targets(arn: &str, targets: &[Target]) -> ()
            = Operation::DeregisterTargets, on arn;
        /// Deletes a target group. Needs `elasticloadbalancing:DeleteTargetGroup`. It is `InUse`
        /// while a listener sends to it; a repeat succeeds.
        fn delete_target_group(arn: &str) -> () = Operation::DeleteTargetGroup, on arn;
    }
}

impl ElbClient {
    /// The tags of any number of balancers, read in batches. Those that are gone are left out.
    pub async fn tags_of(&self, names: &[String]) -> Result<BTreeMap<String, Tags>> {
        let list = |token: Option<String>| async move {
            let page = self.describe_load_balancers(token.as_deref()).await?;
            Ok(ids(&page, LoadBalancer::id))
        };
        tags_in_batches(
            names,
            |batch| async move { self.describe_tags(&batch).await },
            list,
        )
        .await
    }
}

impl ElbV2Client {
    /// The tags of any number of balancers or target groups, read in batches. Those that are gone
    /// are left out.
    pub async fn tags_of(&self, arns: &[String]) -> Result<BTreeMap<String, Tags>> {
        let (groups, balancers): (Vec<String>, Vec<String>) = arns
            .iter()
            .cloned()
            .partition(|arn| arn.contains(":targetgroup/"));
        let describe = |batch: Vec<String>| async move { self.describe_tags(&batch).await };
        let list_groups = |token: Option<String>| async move {
            let page = self.describe_target_groups(None, token.as_deref()).await?;
            Ok(ids(&page, TargetGroup::arn))
        };
        let list_balancers = |token: Option<String>| async move {
            let page = self.describe_load_balancers(token.as_deref()).await?;
            Ok(ids(&page, LoadBalancer::id))
        };
        let mut tags = tags_in_batches(&groups, describe, list_groups).await?;
        tags.extend(tags_in_batches(&balancers, describe, list_balancers).await?);
        Ok(tags)
    }
}

fn ids<T>(page: &Page<T>, id: fn(&T) -> &str) -> Page<String> {
    let ids = page.items().iter().map(|item| id(item).to_owned());
    Page::new(ids.collect(), page.next_token())
}

/// Halving a batch this often finds one member that has gone.
const HALVINGS: usize = 6;

/// One vanished member fails its whole batch and says nothing about the others, so the batch is
/// halved. When many have gone, as when neighbours are torn down too, listing again costs less.
async fn tags_in_batches<D, L>(
    ids: &[String],
    describe: impl Fn(Vec<String>) -> D,
    list: impl Fn(Option<String>) -> L,
) -> Result<BTreeMap<String, Tags>>
where
    D: Future<Output = Result<BTreeMap<String, Tags>>>,
    L: Future<Output = Result<Page<String>>>,
{
    let in_batches = |ids: &[String]| Vec::from_iter(ids.chunks(20).rev().map(<[String]>::to_vec));
    let (mut found, mut batches) = (BTreeMap::new(), in_batches(ids));
    let mut failures_left = HALVINGS;
    while let Some(batch) = batches.pop() {
        match describe(batch.clone()).await.or_absent()? {
            Some(mut tags) => {
                for id in batch {
                    // The answer may leave out a member that has no tags.
                    let of_member = tags.remove(&id).unwrap_or_default();
                    found.insert(id, of_member);
                }
            }
            None if batch.len() == 1 => {}
            None if failures_left > 0 => {
                failures_left -= 1;
                batches.extend(
                    batch
                        .chunks(batch.len().div_ceil(2))
                        .map(<[String]>::to_vec),
                );
            }
            None => {
                let pending = BTreeSet::from_iter(batches.drain(..).flatten().chain(batch));
                let mut pages = 0;
                let fetch = |token| {
                    pages += 1;
                    list(token)
                };
                batches = in_batches(&Page::matching(fetch, |id| pending.contains(id)).await?);
                // In a crowded account a listing is dear, so halving gets as many calls first.
                failures_left = HALVINGS.max(pages);
            }
        }
    }
    Ok(found)
}
