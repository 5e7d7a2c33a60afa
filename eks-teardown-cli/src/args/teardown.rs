//! The flags of the commands that plan, run or verify a teardown.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command};
use eks_teardown::{ClusterName, Kind, Options};

use super::{Common, GUARDS, SCAN, TAKES, TIMING, values};

/// The flags of `destroy` that decide nothing about what goes. The general options are such too.
const BESIDE_PLAN: &[&str] = &[
    "plan",
    "yes",
    "state",
    "account",
    "timeout",
    "poll",
    "quiet-for",
];

/// A variable is no slip: it was as likely set for the `plan` of the same job.
pub(super) fn check_beside_plan(
    destroy: &mut Command,
    given: &ArgMatches,
) -> Result<(), clap::Error> {
    let is_typed = |arg: &&Arg| {
        !arg.is_global_set()
            && given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let own = destroy
        .get_arguments()
        .filter(|arg| given.ids().any(|id| id == arg.get_id()));

    let stray = own
        .filter(is_typed)
        .filter_map(Arg::get_long)
        .find(|flag| !BESIDE_PLAN.contains(flag))
        .map(str::to_owned);
    match stray.filter(|_| given.contains_id("plan")) {
        Some(flag) => Err(destroy.error(
            ErrorKind::ArgumentConflict,
            format!("--{flag} cannot be used with --plan, which fixes what the run does. Give it to `plan --out`"),
        )),
        None => Ok(()),
    }
}

#[derive(Debug, Args)]
pub(crate) struct Target {
    /// The cluster's name
    #[arg(value_parser = values::cluster)]
    pub(crate) cluster: ClusterName,
    /// The inventory: read if it exists, and written by a command that deletes before its first
    /// change
    #[arg(long, value_name = "FILE")]
    pub(crate) state: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) reach: Reach,
    /// The VPC that the cluster is or was in. Only what is in it counts as the cluster's
    #[arg(long, value_name = "ID", value_parser = values::vpc, help_heading = GUARDS)]
    pub(crate) vpc: Option<String>,
    /// Refuse a cluster made at or after this time, such as 2026-03-01T18:00:00Z
    #[arg(long, value_name = "TIME", value_parser = values::time, help_heading = GUARDS)]
    pub(crate) created_before: Option<SystemTime>,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// What narrows a run.
#[derive(Debug, Args)]
pub(crate) struct Reach {
    /// Do not try the cluster's Kubernetes API
    #[arg(long, help_heading = SCAN)]
    pub(crate) no_kubernetes: bool,
    /// Neither read nor delete this kind of resource. Repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = values::kind(), help_heading = SCAN)]
    pub(crate) skip: Vec<Kind>,
    /// Spare this resource, as the tag eks-teardown/keep would. Repeatable
    #[arg(long, value_name = "ID", value_parser = values::kept_id, help_heading = TAKES)]
    pub(crate) keep: Vec<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Leftovers {
    /// The log groups are to stay
    #[arg(long, conflicts_with = "delete_configured_logs", help_heading = TAKES)]
    pub(crate) keep_logs: bool,
    /// A new log group is to go even if it has a retention or tags, like the next cluster's
    #[arg(long, help_heading = TAKES)]
    pub(crate) delete_configured_logs: bool,
    /// Volumes whose recorded reclaim policy is Delete are to go, with their data
    #[arg(long, help_heading = TAKES)]
    pub(crate) delete_volumes: bool,
    /// All the cluster's volumes are to go: also those with Retain, or with no record
    #[arg(long, help_heading = TAKES)]
    pub(crate) delete_all_volumes: bool,
    /// What eksctl or Terraform made for this cluster alone is to go, of this kind. Repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = values::included(), help_heading = TAKES)]
    pub(crate) include: Vec<&'static [Kind]>,
}

/// What can be said of one cluster only.
#[derive(Debug, Args)]
pub(crate) struct Named {
    /// This resource is the cluster's, though the evidence is too little. Repeatable
    #[arg(long, value_name = "ID", value_parser = values::id, help_heading = TAKES)]
    pub(crate) take: Vec<String>,
    /// The cluster's VPC is to go too, last. Refused if anything else uses it
    #[arg(long, value_name = "ID", value_parser = values::vpc, help_heading = TAKES)]
    pub(crate) delete_vpc: Option<String>,
}

/// A cluster, and what is to go with it.
#[derive(Debug, Args)]
pub(crate) struct Whole {
    #[command(flatten)]
    pub(crate) target: Target,
    #[command(flatten)]
    pub(crate) leftovers: Leftovers,
    #[command(flatten)]
    pub(crate) named: Named,
}

#[derive(Debug, Args)]
pub(crate) struct Overrides {
    /// Refuse if there is no such cluster and no inventory of one, as after a typo
    #[arg(long, help_heading = GUARDS)]
    pub(crate) must_exist: bool,
    /// Revoke rules in others' security groups that refer to a group being deleted
    #[arg(long, help_heading = GUARDS)]
    pub(crate) revoke_foreign_rules: bool,
    /// Switch deletion protection off instead of refusing
    #[arg(long, help_heading = GUARDS)]
    pub(crate) disable_protection: bool,
}

#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct Destroy {
    #[command(flatten)]
    pub(crate) whole: Whole,
    /// Do not ask. This lifts no guard
    #[arg(long, short)]
    pub(crate) yes: bool,
    #[command(flatten)]
    pub(crate) overrides: Overrides,
    /// How long the log groups must stay away. Default 5m, or what a saved plan says
    #[arg(long, value_name = "DURATION", value_parser = values::duration, help_heading = TIMING)]
    pub(crate) quiet_for: Option<Duration>,
}

impl Destroy {
    pub(crate) fn window(&self) -> Duration {
        self.quiet_for.unwrap_or(Options::default().window())
    }
}
