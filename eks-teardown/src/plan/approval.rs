//! A plan that one person or job approves, and another runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use eks_teardown_core::{ClusterName, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::options::Approved;
use crate::store::{self, Head};
use crate::{Inventory, Options, Plan, Verdict};

/// How far a run may go beyond what its plan listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Approval {
    /// It takes whatever the cluster has made since, but no volume that was not listed.
    Volumes,
    /// It takes what was listed, what goes with that, and what those deletions leak or bring back.
    /// Anything else that is new remains, and is named.
    Everything,
}

fn head() -> Head {
    Head::new("saved-plan", 1)
}

/// Version 1 of a saved plan's format. Fields may be added, but never changed or removed.
#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    head: Head,
    /// Of `plan`. It shows damage, and is no signature.
    sha256: String,
    plan: Value,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    options: Options,
    approved: Approved,
    inventory: Inventory,
}

fn checksum(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    Sha256::digest(sorted.to_string())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

impl Saved {
    /// The error is the cause alone.
    fn open(self, cluster: &ClusterName) -> Result<Plan, String> {
        if checksum(&self.plan) != self.sha256 {
            return Err("is damaged: it does not match its checksum".to_owned());
        }
        let it: Contents =
            serde_json::from_value(self.plan).map_err(|error| format!("is damaged: {error}"))?;
        if it.inventory.cluster != *cluster {
            return Err(format!(
                "is for cluster {}, not {cluster}",
                it.inventory.cluster
            ));
        }
        Ok(it.inventory.plan(&Options {
            approved: Some(it.approved),
            ..it.options
        }))
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
        .with_advice("Give the right file, or make the plan again")
}

impl Plan {
    /// Holds a run of this plan to what it lists. Without this, a run also takes whatever the cluster
    /// has made since.
    #[must_use]
    pub fn approve(mut self, approval: Approval) -> Self {
        if self.options.approved_whole().is_none() {
            self.options.approved = Some(self.listed(approval));
        }
        self
    }

    fn listed(&self, approval: Approval) -> Approved {
        let mut approved = Approved {
            everything: approval == Approval::Everything,
            ..Approved::default()
        };
        let goes = |verdict| matches!(verdict, Verdict::Delete | Verdict::Wait);
        let steps = self.steps.iter().filter(|step| goes(step.verdict));
        let mut makers: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for resource in steps.filter_map(|step| self.inventory.get(step.kind(), step.id())) {
            approved
                .resources
                .entry(resource.kind())
                .or_default()
                .insert(resource.identity());
            approved.objects.extend(resource.claim.origin.clone());
            makers
                .entry(resource.kind())
                .or_default()
                .extend(resource.claim.maker);
        }
        let objects = self.objects.iter().filter(|step| goes(step.verdict));
        approved
            .objects
            .extend(objects.map(|step| step.object.clone()));
        Approved { makers, ..approved }
    }

    fn saved(&self) -> serde_json::Result<Saved> {
        let approved = self.options.approved_whole().cloned();
        let plan = serde_json::to_value(Contents {
            options: self.options.clone(),
            approved: approved.unwrap_or_else(|| self.listed(Approval::Everything)),
            inventory: self.inventory.clone(),
        })?;
        Ok(Saved {
            head: head(),
            sha256: checksum(&plan),
            plan,
        })
    }

    /// Writes it as a file for [`Self::load`], atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = || store::write(path, &self.saved()?, true);
        write().map_err(|error| {
            let message = format!("the plan cannot be saved to {}: {error}", path.display());
            Error::new(ErrorKind::InvalidInput, message)
                .with_advice("Give a path in a folder that exists and can be written")
        })
    }

    /// What [`Self::save`] writes, for another store than a file. `Serialize` gives only the verdicts.
    pub fn to_saved(&self) -> Result<String> {
        let text = self.saved().and_then(|it| serde_json::to_string(&it));
        text.map_err(|error| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("the plan cannot be saved: {error}"),
            )
        })
    }

    /// Reads a saved plan, with its options and settings, approved as [`Approval::Everything`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the file is missing, damaged, of a newer format or another
    /// cluster's. A run refuses one of another account or Region, and a newer cluster of the name.
    pub fn load(path: impl AsRef<Path>, cluster: &ClusterName) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            store::read::<Saved>(path, &head())?
                .ok_or("does not exist")?
                .open(cluster)
        };
        read().map_err(|cause| refusal(format!("the plan {} {cause}", path.display())))
    }

    /// As [`Self::load`], from what [`Self::to_saved`] gave.
    pub fn from_saved(text: &str, cluster: &ClusterName) -> Result<Self> {
        let read = store::parse::<Saved>(text, &head()).and_then(|it| it.open(cluster));
        read.map_err(|cause| refusal(format!("the plan {cause}")))
    }

    /// The same plan, going on from the inventory that an earlier run of it stored.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if that is of another cluster, even one of the same name.
    pub fn resume(self, inventory: Inventory) -> Result<Self> {
        let whose = |it: &Inventory| {
            let created_at = it.held.as_ref().map(|held| held.created_at);
            (
                it.cluster.clone(),
                it.account.clone(),
                it.region.clone(),
                created_at,
            )
        };
        if whose(&inventory) != whose(&self.inventory) {
            let message = "the inventory is not of the cluster that the plan was made for";
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_advice("Give the run a new inventory file"));
        }
        let selection = self.inventory.selection;
        Ok(Inventory {
            selection,
            ..inventory
        }
        .plan(&self.options))
    }
}
