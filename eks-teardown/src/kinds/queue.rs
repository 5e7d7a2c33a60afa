//! Karpenter's interruption queue. It has no tags, so only the rules that aim at it tell whose it is.

use eks_teardown_core::{Operation, OrAbsent, Result, async_trait};

use super::event_rule::{aimed_at, queues};
use super::evidence::{spared, veto};
use super::{Cx, Descriptor, Edge, Spec, stack};
use crate::inventory::timestamp;
use crate::{Kind, Resource};

const KIND: Kind = Kind::Queue;

static SPEC: Spec = Spec {
    noun: "queue",
    plural: "queues",
    evidence: "Related: it is `Karpenter-NAME` or `NAME`, and the target of related rules and of no other",
    edges: &[
        Edge::FoundThrough(Kind::EventRule),
        Edge::GoesWith(Kind::Stack),
        Edge::Outlasts(Kind::Cluster),
    ],
    operations: &[
        Operation::GetQueueUrl,
        Operation::GetQueueAttributes,
        Operation::ListQueueTags,
        Operation::ListRuleNamesByTarget,
        Operation::DescribeStackResources,
        Operation::DeleteQueue,
    ],
    // It answers for up to a minute after its deletion.
    slow: true,
    ..Spec::DEFAULT
};

pub(super) struct Queues;

#[async_trait]
impl Descriptor for Queues {
    fn spec(&self) -> &'static Spec {
        &SPEC
    }

    async fn list(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let (sqs, inventory, mut found) = (cx.clients.sqs()?, cx.inventory, Vec::new());
        // A cluster's name can be longer than a queue's.
        for (name, arn) in queues(inventory)
            .iter()
            .filter(|(name, _)| name.len() <= 80)
        {
            let read = async {
                let url = sqs.queue_url(name).await?;
                Ok((sqs.describe_queue(&url).await?, sqs.queue_tags(&url).await?))
            };
            let Some((queue, tags)) = read.await.or_absent()? else {
                continue;
            };
            let mut resource =
                Resource::new(KIND, queue.url(), "the target of the cluster's rules");
            resource.created_at = queue.created_at().map(timestamp);
            let rules = aimed_at(cx, arn).await?;
            let in_a_stack = inventory.holder(&resource.key).is_some();
            // Only a veto holds a stack back.
            let related = |name: &str| {
                let rule = inventory.get(Kind::EventRule, name);
                rule.filter(|it| !(it.is_disputed() || (it.claim.late && in_a_stack)))
            };
            let vouched = in_a_stack
                || inventory.memory.vouches_for(&resource)
                || inventory.selection.taken.contains(queue.url());
            if !rules.iter().any(|it| related(it).is_some()) && !vouched {
                resource.evidence = "its name".to_owned();
                resource.claim.doubt = Some("no rule of the cluster aims at it".to_owned());
            }
            // The next cluster's Terraform adopts the queue, and aims new rules at it.
            let late = rules
                .iter()
                .filter_map(|it| related(it))
                .find(|it| it.claim.late);
            resource.claim.obstacle =
                late.map(|it| format!("the target of {it}, which may be the next cluster's"));
            let other = rules.iter().find(|it| related(it).is_none());
            resource.claim.related = true;
            resource.claim.veto = veto(inventory, queue.url(), &tags)
                .or(spared(inventory, [name.as_str(), arn.as_str()]))
                .or(other.map(|name| format!("the target of rule {name}, which stays")));
            found.push(resource);
        }
        stack::spare_others_members(cx, found).await
    }

    async fn delete(&self, cx: Cx<'_>, queue: &Resource) -> Result<()> {
        cx.clients.sqs()?.delete_queue(queue.id()).await
    }
}
