//! What can be said of a resource or of a whole run, and why.

use std::collections::BTreeMap;
use std::fmt;

use eks_teardown_core::{Escaped, Quoted};
use serde::{Deserialize, Serialize};

use crate::Kind;
use crate::inventory::Key;

/// What a run does with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Deletes it.
    Delete,
    /// Waits for it to go by itself, or with something else.
    Wait,
    /// Leaves it on purpose. That does not count against a clean result.
    Keep,
    /// Cannot or may not delete it, so it counts as remaining.
    Remain,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Delete => "delete",
            Self::Wait => "wait",
            Self::Keep => "keep",
            Self::Remain => "remain",
        })
    }
}

/// Why a resource stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// A tag, its VPC or the caller says that it must.
    Vetoed,
    /// The run was not asked to take it.
    NotSelected,
    /// It bears the name or points at the cluster, and that is too little evidence.
    Unattributed,
    /// Something that stays uses it, owns it, or would be lost with it.
    InUse,
    /// It may be another cluster's of the same name, or the next one's.
    Doubtful,
    /// A read that the decision needs did not succeed.
    Unread,
    /// AWS refused the delete, or failed at it.
    DeleteFailed,
    /// Something keeps making it again.
    Recreated,
    /// The approved plan did not list it.
    NotApproved,
    /// The run ended before it had gone.
    Unfinished,
}

/// The setting that would let a run take what stays, or lift a refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "setting", content = "value")]
#[non_exhaustive]
pub enum Remedy {
    /// [`Volumes::DeleteReclaimable`](crate::Volumes::DeleteReclaimable).
    DeleteVolumes,
    /// [`Volumes::DeleteAll`](crate::Volumes::DeleteAll).
    DeleteAllVolumes,
    /// [`Options::delete_configured_logs`](crate::Options::delete_configured_logs).
    DeleteConfiguredLogs,
    /// [`Options::revoke_foreign_rules`](crate::Options::revoke_foreign_rules).
    RevokeForeignRules,
    /// [`Options::disable_protection`](crate::Options::disable_protection).
    DisableProtection,
    /// [`Teardown::vpc`](crate::Teardown::vpc).
    Vpc,
    /// [`Teardown::skip`](crate::Teardown::skip) for this kind.
    Skip(Kind),
    /// [`Teardown::include`](crate::Teardown::include) for this kind.
    Include(Kind),
    /// [`Teardown::take`](crate::Teardown::take) for this id.
    Take(String),
    /// [`Teardown::delete_vpc`](crate::Teardown::delete_vpc) for this id.
    DeleteVpc(String),
    /// [`Janitor::max_live`](crate::Janitor::max_live) with this number.
    MaxLive(usize),
}

impl Remedy {
    /// The command line's flag for it, quoted for a shell.
    pub fn flag(&self) -> String {
        match self {
            Self::DeleteVolumes => "--delete-volumes".to_owned(),
            Self::DeleteAllVolumes => "--delete-all-volumes".to_owned(),
            Self::DeleteConfiguredLogs => "--delete-configured-logs".to_owned(),
            Self::RevokeForeignRules => "--revoke-foreign-rules".to_owned(),
            Self::DisableProtection => "--disable-protection".to_owned(),
            Self::Vpc => "--vpc".to_owned(),
            Self::Skip(kind) => format!("--skip {kind}"),
            Self::Include(kind) => format!("--include {kind}"),
            Self::Take(id) => format!("--take {}", Quoted(id)),
            Self::DeleteVpc(id) => format!("--delete-vpc {}", Quoted(id)),
            Self::MaxLive(count) => format!("--max-live {count}"),
        }
    }

    fn advice(&self) -> String {
        let flag = self.flag();
        match self {
            Self::RevokeForeignRules => format!("{flag} revokes such rules"),
            Self::DisableProtection => format!("{flag} switches it off"),
            Self::Vpc => format!("if it is this cluster's, give its VPC with {flag}"),
            Self::Skip(_) => format!("{flag} leaves them out"),
            Self::Take(_) => "if it is the cluster's, --take with its id takes it".to_owned(),
            Self::MaxLive(_) => format!("narrow the patterns, or give {flag}"),
            _ => format!("{flag} takes it"),
        }
    }
}

/// A verdict with its grounds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) cause: Option<Cause>,
    /// For people. It names no setting.
    pub(crate) detail: String,
    pub(crate) remedy: Option<Remedy>,
}

pub(crate) type Decisions = BTreeMap<Key, Decision>;

impl Decision {
    fn new(verdict: Verdict, cause: Option<Cause>, detail: impl Into<String>) -> Self {
        Self {
            verdict,
            cause,
            detail: detail.into(),
            remedy: None,
        }
    }

    pub(crate) fn delete(detail: impl Into<String>) -> Self {
        Self::new(Verdict::Delete, None, detail)
    }

    pub(crate) fn wait(detail: impl Into<String>) -> Self {
        Self::new(Verdict::Wait, None, detail)
    }

    pub(crate) fn keep(cause: Cause, detail: impl Into<String>) -> Self {
        Self::new(Verdict::Keep, Some(cause), detail)
    }

    pub(crate) fn remain(cause: Cause, detail: impl Into<String>) -> Self {
        Self::new(Verdict::Remain, Some(cause), detail)
    }

    pub(crate) fn unless(mut self, remedy: Remedy) -> Self {
        self.remedy = Some(remedy);
        self
    }

    pub(crate) fn goes(&self) -> bool {
        matches!(self.verdict, Verdict::Delete | Verdict::Wait)
    }

    /// The detail, and the remedy as a flag.
    pub(crate) fn reason(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}; {}", self.detail, remedy.advice()),
            None => self.detail.clone(),
        }
    }
}

/// Which guard refused a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Guard {
    /// The account, Region or VPC is not the expected one.
    WrongPlace,
    /// The cluster has the tag `eks-teardown/keep`.
    KeepTag,
    /// The cluster, or something else that would go, has deletion protection.
    Protection,
    /// The name belongs to a newer cluster than the one that the run holds, or to one that cannot be
    /// told from it.
    NewerCluster,
    /// A sweep met a cluster that is not being deleted.
    LiveCluster,
    /// The cluster was never seen, and something under its name may be a self-managed cluster's.
    MaybeSelfManaged,
    /// The cluster was never seen, and a young log group suggests that one is being created.
    CreateUnderWay,
    /// The VPC that is to be deleted is not the cluster's alone.
    VpcInUse,
    /// The cluster must exist, and there is neither one nor an inventory of one.
    NotFound,
    /// More live clusters would go in one reap than it allows.
    TooMany,
}

/// A guard that refused a run, with what would lift it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    guard: Guard,
    reason: String,
    detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remedy: Option<Remedy>,
}

impl Refusal {
    pub(crate) fn new(guard: Guard, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self {
            guard,
            detail: reason.clone(),
            reason,
            remedy: None,
        }
    }

    /// A refusal that `remedy` lifts. `met` has no full stop.
    pub(crate) fn unless(guard: Guard, met: &str, remedy: Remedy) -> Self {
        Self {
            guard,
            reason: format!("{met}; {}.", remedy.advice()),
            detail: format!("{met}."),
            remedy: Some(remedy),
        }
    }

    /// Adds a sentence about another flag that lifts it.
    pub(crate) fn or(mut self, advice: &str) -> Self {
        self.reason = format!("{} {advice}", self.reason);
        self
    }

    /// Which guard it is.
    pub fn guard(&self) -> Guard {
        self.guard
    }

    /// What it met, for people, without the remedy.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// [`Self::detail`], and [`Self::remedy`] as the command line's flag.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The setting that lifts it, if one does.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.remedy.as_ref()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.reason).fmt(f)
    }
}
