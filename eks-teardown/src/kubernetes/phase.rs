//! Removing what makes AWS resources, while its controllers still run.

use std::collections::BTreeSet;
use std::time::Duration;

use eks_teardown_core::{
    Error, ErrorKind, Event, Filter, InstanceState, KubernetesClient, Object, ObjectKind, OrAbsent,
    Page, Result, Selector,
};
use eks_teardown_waiters::{Judgement, Waiter};

use super::objects::{is_node_pool, makes};
use super::snapshot::{PATIENCE, spared, within};
use crate::kinds::describe_balancer;
use crate::plan::decide_all;
use crate::report::Record;
use crate::resource::Maker;
use crate::{Inventory, Kind, Options, Resource, Scope, Teardown};

/// How long the controllers may go without removing any balancer.
const STALL: Duration = Duration::from_secs(60);

/// How long the controllers get for the rest of their work, once the balancers have gone.
const CLEAN_UP: Duration = Duration::from_secs(300);

/// How long Karpenter gets to end its instances.
const NODE_POOLS: Duration = Duration::from_secs(120);

pub(crate) struct Phase<'a> {
    pub(super) teardown: &'a Teardown,
    pub(super) options: Options,
    /// The objects whose deletion the API accepted.
    pub(super) deleted: Vec<Object>,
    /// The API, for as long as it answers.
    pub(super) api: Option<KubernetesClient>,
    pub(super) finished: bool,
}

impl<'a> Phase<'a> {
    pub(crate) fn new(teardown: &'a Teardown, options: Options) -> Self {
        Self {
            teardown,
            options,
            deleted: Vec::new(),
            api: None,
            finished: false,
        }
    }

    /// Deletes the objects that make balancers. They go before the node pools, since their
    /// controller may run on one of Karpenter's nodes.
    pub(crate) async fn remove_balanced(&mut self, inventory: &Inventory, record: &mut Record) {
        let Some(api) = inventory.kubernetes.api.clone() else {
            return;
        };
        let result = self.try_balanced(&api, inventory, record).await;
        self.carry_on(result.map(|()| api), record);
    }

    pub(crate) fn has_api(&self) -> bool {
        self.api.is_some()
    }

    /// Whether [`Self::remove_node_pools`] has anything to do.
    pub(crate) fn has_node_pools(&self, inventory: &Inventory) -> bool {
        self.api.is_some() && self.doomed(inventory).into_iter().any(is_node_pool)
    }

    pub(crate) async fn remove_node_pools(&mut self, inventory: &Inventory, record: &mut Record) {
        let Some(api) = self.api.take() else { return };
        let result = self.try_node_pools(&api, inventory, record).await;
        self.carry_on(result.map(|()| api), record);
    }

    /// Whatever is left, for whatever reason, the rounds delete through AWS.
    fn carry_on(&mut self, api: Result<KubernetesClient>, record: &mut Record) {
        match api {
            Ok(api) => self.api = Some(api),
            Err(error) => self.warn(
                record,
                format!(
                    "The Kubernetes API failed, so the rest goes through AWS: {}",
                    error.summary()
                ),
            ),
        }
    }

    pub(super) fn warn(&self, record: &mut Record, warning: String) {
        self.teardown.events.emit(Event::note(&warning));
        record.warnings.push(warning);
    }

    fn doomed<'i>(&self, inventory: &'i Inventory) -> Vec<&'i Object> {
        let decisions = decide_all(inventory, &self.options);
        let objects = inventory.kubernetes.objects.iter();
        objects
            .filter(|object| spared(object, inventory, &self.options, &decisions).is_none())
            .collect()
    }

    async fn try_balanced(
        &mut self,
        api: &KubernetesClient,
        inventory: &Inventory,
        record: &mut Record,
    ) -> Result<()> {
        let mut objects = self.doomed(inventory);
        objects.retain(|object| !is_node_pool(object));
        self.delete(api, &objects, record).await?;
        let mut balancers = self.made(inventory, Kind::LoadBalancer);
        // A controller stalls on a protected balancer, and only AWS can switch that off.
        balancers.retain(|balancer| !balancer.facts.protected);
        let name = "aws-load-balancer-controller";
        self.drop_if_dead(api, &mut balancers, Maker::LoadBalancerController, name)
            .await?;
        let controllers_work = self.await_balancers(&balancers).await;
        if controllers_work && self.options.scope == Scope::PrepareNodes {
            self.await_objects(api, &balancers).await;
        }
        Ok(())
    }

    async fn try_node_pools(
        &mut self,
        api: &KubernetesClient,
        inventory: &Inventory,
        record: &mut Record,
    ) -> Result<()> {
        let mut pools = self.doomed(inventory);
        pools.retain(|object| is_node_pool(object));
        self.delete(api, &pools, record).await?;
        let mut instances = self.made(inventory, Kind::Instance);
        self.drop_if_dead(api, &mut instances, Maker::Karpenter, "karpenter")
            .await?;
        self.await_instances(&instances).await;
        Ok(())
    }

    /// The resources of a kind that the objects deleted so far had made.
    fn made<'i>(&self, inventory: &'i Inventory, kind: Kind) -> Vec<&'i Resource> {
        let made = |resource: &&Resource| self.deleted.iter().any(|object| makes(object, resource));
        inventory.of_kind(kind).filter(made).collect()
    }

    async fn delete(
        &mut self,
        api: &KubernetesClient,
        objects: &[&Object],
        record: &mut Record,
    ) -> Result<()> {
        for &object in objects {
            record.wrote = true;
            match within(PATIENCE, api.delete(object)).await.or_absent() {
                Ok(_) => {
                    self.teardown
                        .events
                        .emit(Event::changed("deleting", object.to_string()));
                    self.deleted.push(object.clone());
                }
                Err(error) if error.is_retryable() || error.kind() == ErrorKind::Credentials => {
                    return Err(error);
                }
                // A webhook, a missing right, or another object under the name: only this one's loss.
                Err(error) => self.warn(
                    record,
                    format!("{object} was not deleted: {}", error.summary()),
                ),
            }
        }
        Ok(())
    }

    /// Stops waiting for what a controller with no ready pod would have to remove. The cloud
    /// provider and Auto Mode run in the control plane, and need no such check.
    async fn drop_if_dead(
        &self,
        api: &KubernetesClient,
        resources: &mut Vec<&Resource>,
        maker: Maker,
        name: &str,
    ) -> Result<()> {
        if resources
            .iter()
            .all(|resource| resource.facts.maker != Some(maker))
        {
            return Ok(());
        }
        let selector = Selector::default().with_label("app.kubernetes.io/name", name);
        let deployments = within(PATIENCE, api.list_all(ObjectKind::DEPLOYMENT, &selector)).await?;
        if !deployments
            .iter()
            .any(|found| found.json()["status"]["readyReplicas"].as_u64() > Some(0))
        {
            self.teardown.events.emit(Event::note(format!(
                "{name} has no ready pod; going through AWS"
            )));
            resources.retain(|resource| resource.facts.maker != Some(maker));
        }
        Ok(())
    }

    fn waiter(&self, awaiting: &str, timeout: Duration) -> Waiter {
        Waiter::new(awaiting)
            .timeout(timeout)
            .max_delay(self.teardown.max_delay)
            .with_clock(self.teardown.clients.clock().clone())
            .on_event(self.teardown.events.forward())
    }

    /// These waits prove nothing, and only decide how long the controllers get. So one that fails
    /// is no error: the rounds read everything again.
    fn note_failed_wait(&self, error: &Error) {
        self.teardown.events.emit(Event::note(format!(
            "{}; going through AWS",
            error.summary()
        )));
    }

    /// Says whether they all went.
    async fn await_balancers(&self, balancers: &[&Resource]) -> bool {
        let mut left: BTreeSet<String> = balancers
            .iter()
            .map(|found| found.id().to_owned())
            .collect();
        // Each balancer that goes earns the controllers another while.
        while !left.is_empty() {
            let (clients, ids) = (&self.teardown.clients, &left);
            let probe = || async move {
                let mut present = BTreeSet::new();
                for id in ids {
                    present.extend(describe_balancer(clients, id).await?.map(|_| id.clone()));
                }
                Ok(present)
            };
            let judge = |present: &BTreeSet<String>| match present.len() < ids.len() {
                true => Judgement::done(),
                false => Judgement::pending(format!("{} left", present.len())),
            };
            let waiter = self.waiter("the controllers to delete a balancer", STALL);
            match waiter.until(probe, judge).await {
                Ok(waited) => left = waited.into_value(),
                Err(error) => {
                    self.note_failed_wait(&error);
                    return false;
                }
            }
        }
        true
    }

    /// A controller lets go of an object only when its security groups have gone too. If it dies
    /// with the nodes before that, its webhook refuses the patch that would clear the finalizer.
    async fn await_objects(&self, api: &KubernetesClient, balancers: &[&Resource]) {
        let mut objects = Vec::from_iter(&self.deleted);
        objects.retain(|object| balancers.iter().any(|balancer| makes(object, balancer)));
        let objects = &objects;
        let probe = || async move {
            for &object in objects {
                let now = api
                    .get(object.kind(), object.namespace(), object.name())
                    .await
                    .or_absent()?;
                if now.is_some_and(|now| now.uid() == object.uid()) {
                    return Ok(Some(object));
                }
            }
            Ok(None)
        };
        let judge = |left: &Option<&Object>| {
            left.map_or(Judgement::done(), |left| {
                Judgement::pending(left.to_string())
            })
        };
        if !objects.is_empty()
            && let Err(error) = self
                .waiter("the controllers to finish", CLEAN_UP)
                .until(probe, judge)
                .await
        {
            self.note_failed_wait(&error);
        }
    }

    async fn await_instances(&self, instances: &[&Resource]) {
        let filters = &Filter::batches("instance-id", instances.iter().map(|found| found.id()));
        if filters.is_empty() {
            return;
        }
        let clients = &self.teardown.clients;
        let probe = || async move {
            let (ec2, mut running) = (clients.ec2()?, 0);
            for by in filters.chunks(1) {
                let found = Page::matching(
                    |token| async move { ec2.describe_instances(by, token.as_deref()).await },
                    |found| {
                        !matches!(
                            found.state(),
                            InstanceState::ShuttingDown | InstanceState::Terminated
                        )
                    },
                );
                running += found.await?.len();
            }
            Ok(running)
        };
        let judge = |running: &usize| match running {
            0 => Judgement::done(),
            running => Judgement::pending(format!("{running} running")),
        };
        if let Err(error) = self
            .waiter("Karpenter to end its instances", NODE_POOLS)
            .until(probe, judge)
            .await
        {
            self.note_failed_wait(&error);
        }
    }
}
