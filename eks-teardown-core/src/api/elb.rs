use std::collections::BTreeMap;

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
        tags_in_batches(names, |batch| self.describe_tags(batch)).await
    }
}

impl ElbV2Client {
    /// The tags of any number of balancers or target groups, read in batches. Those that are gone
    /// are left out.
    pub async fn tags_of(&self, arns: &[String]) -> Result<BTreeMap<String, Tags>> {
        tags_in_batches(arns, |batch| self.describe_tags(batch)).await
    }
}

async fn tags_in_batches<'a, F>(
    ids: &'a [String],
    describe: impl Fn(&'a [String]) -> F,
) -> Result<BTreeMap<String, Tags>>
where
    F: Future<Output = Result<BTreeMap<String, Tags>>>,
{
    let mut found = BTreeMap::new();
    let mut batches: Vec<&[String]> = ids.chunks(20).rev().collect();
    while let Some(batch) = batches.pop() {
        match describe(batch).await.or_absent()? {
            Some(mut tags) => {
                // The answer may leave out a member that has no tags.
                found.extend(
                    batch
                        .iter()
                        .map(|id| (id.clone(), tags.remove(id).unwrap_or_default())),
                );
            }
            // One vanished member fails the batch and says nothing about the others.
            None if batch.len() > 1 => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            None => {}
        }
    }
    Ok(found)
}
