//! The end of `prepare`: leaving nothing in the cluster for Terraform to hang on.

use std::time::Duration;

use eks_teardown_core::{ErrorKind, Event, KubernetesClient, Object, ObjectKind, OrAbsent, Result};

use super::Phase;
use super::objects::{balanced, list, makes, manager};
use super::snapshot::{PATIENCE, spared, within};
use crate::inventory::Presence;
use crate::plan::decide_all;
use crate::report::Record;
use crate::{Inventory, Kind, Scope};

const NODE_CLASS: ObjectKind =
    ObjectKind::new("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses");

/// Argo CD heals a deleted object after about five seconds.
const SELF_HEAL: Duration = Duration::from_secs(15);

/// The finalizers whose whole job is to delete AWS resources that we can see.
fn is_known(finalizer: &str) -> bool {
    finalizer.starts_with("group.ingress.k8s.aws/")
        || matches!(
            finalizer,
            "service.kubernetes.io/load-balancer-cleanup"
                | "service.k8s.aws/resources"
                | "ingress.k8s.aws/resources"
                | "gateway.k8s.aws/alb"
                | "gateway.k8s.aws/nlb"
                | "elbv2.k8s.aws/resources"
                | "service.eks.amazonaws.com/resources"
                | "ingress.eks.amazonaws.com/resources"
                | "karpenter.sh/termination"
        )
}

impl Phase<'_> {
    /// Call it after a scan of everything, which is what proves the AWS resources gone. Says
    /// whether it did anything, which it does only once.
    pub(crate) async fn finish(&mut self, inventory: &Inventory, record: &mut Record) -> bool {
        let due = self.options.scope.is_prepare() && inventory.presence == Presence::Live;
        if !due || std::mem::replace(&mut self.finished, true) {
            return false;
        }
        let had_api = self.has_api();
        let result = match &self.api {
            Some(api) => self
                .try_finish(api, inventory, record)
                .await
                .map_err(|error| format!(" ({})", error.summary())),
            None if record.gone.keys().any(|key| key.kind == Kind::LoadBalancer) => {
                Err(String::new())
            }
            None => Ok(()),
        };
        if let Err(why) = result {
            self.api = None;
            self.warn(record, format!(
                "The Kubernetes objects could not be checked{why}, so a controller may make their \
                 balancers again, and their finalizers may hold Terraform up." ));
        }
        had_api
    }

    async fn try_finish(
        &self,
        api: &KubernetesClient,
        inventory: &Inventory,
        record: &mut Record,
    ) -> Result<()> {
        for object in self.releasable(api, inventory).await? {
            match within(PATIENCE, clear(api, &object)).await {
                Ok(()) => {
                    self.teardown.events.emit(Event::changed("cleared the finalizer of", object.to_string()));
                }
                Err(error) => record.problems.push(format!(
                    "The finalizer of {object} could not be cleared, so Terraform would hang on \
                     it: {}. If a webhook refuses, delete the dead controller's webhook configuration.",
                    error.summary(),
                )),
            }
        }

        // A manager can put an object back only once it has gone.
        if self.deleted.iter().any(|object| manager(object).is_some()) {
            tokio::time::sleep(SELF_HEAL.min(self.teardown.max_delay.saturating_mul(3))).await;
        }
        let now = within(PATIENCE, balanced(api)).await?;
        let decisions = decide_all(inventory, &self.options);
        let same_name = |a: &Object, b: &Object| a.to_string() == b.to_string();
        for object in now.iter().filter(|object| !object.is_deleting()) {
            let who = manager(object).unwrap_or_else(|| "whatever manages it".to_owned());
            if self.deleted.iter().any(|old| same_name(old, object)) {
                record.problems.push(format!(
                    "{object} came back. Suspend {who}, then run again."
                ));
            } else if spared(object, inventory, &self.options, &decisions).is_none() {
                record.problems.push(format!("{object} is still there, and will make a balancer. Delete it, or suspend {who}, then run again."));
            }
        }
        for object in now.iter().filter(|object| object.is_deleting()) {
            for finalizer in object.finalizers().filter(|name| !is_known(name)) {
                self.warn(
                    record,
                    format!(
                        "{object} waits for the finalizer {finalizer}, which may hold Terraform up."
                    ),
                );
            }
        }
        self.warn_of_node_classes(api, record).await?;
        for old in self
            .deleted
            .iter()
            .filter(|old| !now.iter().any(|object| same_name(old, object)))
        {
            if let Some(who) = manager(old) {
                self.warn(
                    record,
                    format!("{old} is gone, but {who} may put it back at its next sync."),
                );
            }
        }
        Ok(())
    }

    /// A node class's finalizer stands for its instance profile, which `prepare` leaves.
    async fn warn_of_node_classes(
        &self,
        api: &KubernetesClient,
        record: &mut Record,
    ) -> Result<()> {
        if self.options.scope != Scope::PrepareNodes {
            return Ok(());
        }
        for class in within(PATIENCE, list(api, NODE_CLASS)).await? {
            if class
                .finalizers()
                .any(|name| name == "karpenter.k8s.aws/termination")
            {
                self.warn(record, format!(
                    "{class} has Karpenter's finalizer, and Karpenter may have gone with the nodes. \
                     If Terraform deletes it, remove the finalizer first; `sweep` takes its instance profile."
                ));
            }
        }
        Ok(())
    }

    /// The objects with a known finalizer whose AWS resources are proven gone.
    async fn releasable(
        &self,
        api: &KubernetesClient,
        inventory: &Inventory,
    ) -> Result<Vec<Object>> {
        let mut found = Vec::new();
        let network = [Kind::LoadBalancer, Kind::TargetGroup, Kind::SecurityGroup];
        if network.iter().all(|kind| inventory.sees(*kind)) {
            let gone = |object: &Object| {
                !inventory
                    .resources()
                    .any(|resource| makes(object, resource))
            };
            found = within(PATIENCE, balanced(api)).await?;
            found.retain(|object| object.is_deleting() && gone(object));
            for binding in within(PATIENCE, list(api, ObjectKind::TARGET_GROUP_BINDING)).await? {
                // It may point at anyone's target group, so the inventory's silence proves nothing.
                // Nor does this account's, if the group is another's.
                let ours = |arn: &&str| arn.split(':').nth(4) == Some(inventory.account.as_str());
                if let Some(arn) = binding.text("/spec/targetGroupARN").filter(ours)
                    && self
                        .teardown
                        .clients
                        .elbv2()?
                        .describe_target_group(arn)
                        .await
                        .or_absent()?
                        .is_none()
                {
                    found.push(binding);
                }
            }
        }
        if self.options.scope == Scope::PrepareNodes && inventory.sees(Kind::Instance) {
            for (kind, provider) in [
                (ObjectKind::NODE_CLAIM, "/status/providerID"),
                (ObjectKind::NODE, "/spec/providerID"),
            ] {
                let ended = |object: &Object| {
                    let id = object.text(provider).and_then(|id| id.rsplit('/').next());
                    id.is_some_and(|id| {
                        inventory.memory.owns(Kind::Instance, id)
                            && inventory.get(Kind::Instance, id).is_none()
                    })
                };
                found.extend(
                    within(PATIENCE, list(api, kind))
                        .await?
                        .into_iter()
                        .filter(ended),
                );
            }
        }
        found.retain(|object| object.finalizers().any(is_known));
        Ok(found)
    }
}

async fn clear(api: &KubernetesClient, object: &Object) -> Result<()> {
    let mut current = object.clone();
    let mut conflicts = 0;
    loop {
        let known: Vec<String> = current
            .finalizers()
            .filter(|name| is_known(name))
            .map(str::to_owned)
            .collect();
        if known.is_empty() {
            return Ok(());
        }
        match api.remove_finalizers(&current, &known).await.or_absent() {
            Err(error) if error.kind() == ErrorKind::InUse && conflicts < 5 => conflicts += 1,
            result => return result.map(drop),
        }
        match api
            .get(object.kind(), object.namespace(), object.name())
            .await
            .or_absent()?
        {
            Some(again) if again.uid() == object.uid() => current = again,
            _ => return Ok(()),
        }
    }
}
