//! Reading the account into an inventory, with the identity check that makes a reading count.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eks_teardown_core::{Cluster, ClusterName, Error, ErrorKind, OrAbsent, Page, Result};
use futures_util::future::join_all;

use crate::inventory::Presence;
use crate::kinds::{Cx, handler, hold};
use crate::resource::{Key, timestamp};
use crate::store::Format;
use crate::{Inventory, Kind, Resource, Teardown, Unseen, kubernetes};

/// EKS can miss a cluster and then show it again, so it is gone only after this many misses in a row.
const MISSES: u32 = 3;

/// What to read: some kinds whole, and of others only some resources, by id.
#[derive(Default)]
pub(crate) struct Wanted {
    pub(crate) list: BTreeSet<Kind>,
    pub(crate) refresh: BTreeMap<Kind, BTreeSet<Key>>,
}

impl Wanted {
    pub(crate) fn everything() -> Self {
        Self {
            list: Kind::ALL.iter().copied().collect(),
            ..Self::default()
        }
    }
}

/// An inventory after a reading, and the reads by id that failed. A failed listing is in the
/// inventory itself, as unseen.
pub(crate) struct Reading {
    pub(crate) inventory: Inventory,
    pub(crate) failed: BTreeMap<Kind, Error>,
}

impl Teardown {
    /// Scans everything, starting from nothing or from an earlier inventory.
    pub(crate) async fn survey(
        &self,
        cluster: &ClusterName,
        earlier: Option<Inventory>,
    ) -> Result<Inventory> {
        let earlier = earlier.map(|earlier| Inventory {
            strangers: Default::default(),
            ..earlier
        });
        self.survey_again(cluster, earlier, true).await
    }

    /// The same, passing over what the earlier scan knew for strangers.
    pub(crate) async fn survey_again(
        &self,
        cluster: &ClusterName,
        earlier: Option<Inventory>,
        ask_kubernetes: bool,
    ) -> Result<Inventory> {
        let mut inventory = self.begin(cluster, earlier).await?;
        let found = self.look(&inventory).await?;
        self.identify(&mut inventory, found.as_ref());
        match found.filter(|_| inventory.presence == Presence::Live && self.kubernetes) {
            Some(live) if ask_kubernetes => {
                kubernetes::record(&self.clients, &live, &mut inventory).await
            }
            Some(_) => {}
            None => inventory.kubernetes.forget_objects(),
        }
        if inventory.presence == Presence::Newer {
            return Ok(inventory);
        }
        let mut inventory = self
            .read(&inventory, &Wanted::everything())
            .await?
            .inventory;
        if inventory.is_blank() {
            match self.near_matches(cluster).await {
                Ok(names) => inventory.near_matches = names,
                Err(error) => inventory.unseen.push(Unseen::new(None, &error)),
            }
        }
        Ok(inventory)
    }

    async fn begin(&self, cluster: &ClusterName, earlier: Option<Inventory>) -> Result<Inventory> {
        let refuse = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
        if self.skipped.contains(&Kind::Cluster) {
            return refuse(
                "the cluster itself cannot be skipped; `prepare` leaves it standing".to_owned(),
            );
        }
        if let Some(vpc) = self.vpc.as_deref().filter(|vpc| !vpc.starts_with("vpc-")) {
            return refuse(format!(
                "`{vpc}` is not the id of a VPC, which starts with vpc-"
            ));
        }
        let identity = self.clients.sts().caller_identity().await?;
        let (account, region) = (identity.account(), self.clients.region());
        let now = timestamp(self.clients.clock().now());
        let mut inventory = earlier.unwrap_or_else(|| Inventory {
            format: Format,
            cluster: cluster.clone(),
            account: account.to_owned(),
            partition: identity.partition().unwrap_or("aws").to_owned(),
            region: region.to_owned(),
            first_scanned_at: now,
            scanned_at: now,
            // Nothing has shown it gone yet, so the first cluster seen is taken.
            presence: Presence::Live,
            held: None,
            given_vpc: None,
            memory: Default::default(),
            resources: BTreeMap::new(),
            kubernetes: Default::default(),
            unseen: Vec::new(),
            skipped: BTreeSet::new(),
            near_matches: Vec::new(),
            credentials_expiry: None,
            strangers: Default::default(),
        });
        for (what, theirs, ours) in [
            ("account", &inventory.account, account),
            ("Region", &inventory.region, region),
        ] {
            if theirs != ours {
                return refuse(format!(
                    "the inventory is of {what} {theirs}, but this run is in {ours}"
                ));
            }
        }
        inventory.scanned_at = now;
        inventory.given_vpc = self.vpc.clone().or(inventory.given_vpc);
        inventory.skipped = self.skipped.clone();
        inventory
            .resources
            .retain(|key, _| !self.skipped.contains(&key.kind));
        inventory.unseen.clear();
        inventory.near_matches.clear();
        inventory.credentials_expiry = self.clients.credentials_expiry().map(timestamp);
        Ok(inventory)
    }

    fn identify(&self, inventory: &mut Inventory, found: Option<&Cluster>) {
        match found {
            Some(cluster) if is_held(inventory, cluster) => {
                hold(inventory, cluster, timestamp(self.clients.clock().now()))
            }
            Some(_) => {
                inventory.presence = Presence::Newer;
                inventory.memory.settled_ms = None;
            }
            None => {
                inventory.presence = Presence::Gone;
                inventory.absorb(Kind::Cluster, None, Vec::new());
            }
        }
    }

    /// The cluster that has the name now.
    async fn look(&self, inventory: &Inventory) -> Result<Option<Cluster>> {
        let reads = if inventory.presence == Presence::Gone {
            1
        } else {
            MISSES
        };
        for read in 0..reads {
            if read > 0 {
                tokio::time::sleep(self.max_delay.min(Duration::from_secs(1))).await;
            }
            let found = self
                .clients
                .eks()
                .describe_cluster(inventory.cluster.as_str())
                .await
                .or_absent()?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Reads what is wanted, then checks whose the name is. Tags carry only the name, so what was
    /// read counts only if that check passes; if it cannot be made, the reading is an error.
    pub(crate) async fn read(&self, before: &Inventory, wanted: &Wanted) -> Result<Reading> {
        let mut before = Cow::Borrowed(before);
        loop {
            let mut reading = self.read_in_stages(before.as_ref().clone(), wanted).await;
            let found = self.look(&before).await?;
            self.identify(&mut reading.inventory, found.as_ref());
            let now = reading.inventory.presence;
            // What a listing finds is trusted because the cluster is live. If it was not to the
            // end, list again without that trust.
            let misplaced_trust = before.presence == Presence::Live
                && now != Presence::Live
                && !wanted.list.is_empty();
            if now != Presence::Newer && !misplaced_trust {
                return Ok(reading);
            }
            self.identify(before.to_mut(), found.as_ref());
            if now == Presence::Newer {
                return Ok(Reading {
                    inventory: before.into_owned(),
                    failed: BTreeMap::new(),
                });
            }
        }
    }

    async fn read_in_stages(&self, mut inventory: Inventory, wanted: &Wanted) -> Reading {
        let mut stages: BTreeMap<u8, BTreeSet<Kind>> = BTreeMap::new();
        for &kind in wanted.list.iter().chain(wanted.refresh.keys()) {
            if kind != Kind::Cluster && !self.skipped.contains(&kind) {
                stages
                    .entry(handler(kind).traits().stage)
                    .or_default()
                    .insert(kind);
            }
        }
        let by_id = |kind| {
            wanted
                .refresh
                .get(&kind)
                .filter(|_| !wanted.list.contains(&kind))
        };
        let mut failed = BTreeMap::new();
        for kinds in stages.into_values() {
            let cx = Cx {
                clients: &self.clients,
                inventory: &inventory,
            };
            let reads = Vec::from_iter(kinds.iter().map(|&kind| read_kind(cx, kind, by_id(kind))));
            let mut results = Vec::from_iter(kinds.iter().copied().zip(join_all(reads).await));
            // Log groups first, since one may show that a successor is on its way.
            results.sort_by_key(|(kind, _)| *kind != Kind::LogGroup);
            for (kind, result) in results {
                match (result, by_id(kind)) {
                    (Ok(found), keys) => inventory.absorb(kind, keys, found),
                    (Err(error), Some(_)) => drop(failed.insert(kind, error)),
                    (Err(error), None) => {
                        inventory.unseen.retain(|unseen| unseen.kind != Some(kind));
                        inventory.unseen.push(Unseen::new(Some(kind), &error));
                    }
                }
            }
        }
        Reading { inventory, failed }
    }

    async fn near_matches(&self, cluster: &ClusterName) -> Result<Vec<String>> {
        let (eks, wanted) = (self.clients.eks(), cluster.as_str().to_lowercase());
        let near = |name: &String| {
            let name = name.to_lowercase();
            strsim::damerau_levenshtein(&name, &wanted) <= 2
                || name.contains(&wanted)
                || wanted.contains(&name)
        };
        let pages =
            |token: Option<String>| async move { eks.list_clusters(token.as_deref()).await };
        let mut names = Page::matching(pages, near).await?;
        names.sort_by_cached_key(|name| {
            (
                strsim::damerau_levenshtein(&name.to_lowercase(), &wanted),
                name.clone(),
            )
        });
        names.truncate(5);
        Ok(names)
    }
}

async fn read_kind(cx: Cx<'_>, kind: Kind, keys: Option<&BTreeSet<Key>>) -> Result<Vec<Resource>> {
    let Some(keys) = keys else {
        return handler(kind).scan(cx).await;
    };
    let known: Vec<&Resource> = keys
        .iter()
        .filter_map(|key| cx.inventory.resources.get(key))
        .collect();
    handler(kind).refresh(cx, &known).await
}

/// Whether this is the cluster that the inventory describes. A name is not an identity, and nor is
/// an ARN; the creation time is.
pub(crate) fn is_held(inventory: &Inventory, cluster: &Cluster) -> bool {
    let created_at = cluster.created_at().map(timestamp);
    match &inventory.held {
        Some(held) => held.created_at == created_at,
        // Missed at first only because it was on the point of vanishing.
        None if inventory.presence == Presence::Gone => {
            *cluster.status() == eks_teardown_core::Status::Deleting
                && created_at.is_some_and(|time| time < inventory.first_scanned_at)
        }
        None => inventory.presence == Presence::Live,
    }
}
