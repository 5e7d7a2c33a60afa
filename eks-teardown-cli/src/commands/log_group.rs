//! `wait log-group`, and the guards that deleting a cluster's group needs.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eks_teardown::client::{Cluster, Elapsed, Escaped, LogGroup, OrAbsent, Status, Tags};
use eks_teardown::waiters::{EksWaiter, LogGroupWaiter, Settled};
use eks_teardown::{Clients, ClusterName, Error, ErrorKind, Event, Result};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Ended;
use super::wait::{place, waited};
use crate::args;
use crate::context::{Context, in_time};
use crate::ending::{Ending, REMAINS};

/// Terraform makes a cluster's log group first, and the cluster may take this long to follow.
const CREATE_UNDER_WAY: Duration = Duration::from_secs(30 * 60);
/// EKS can miss a cluster once and then show it again.
const READS_IN_A_ROW: u32 = 3;
const BETWEEN_READS: Duration = Duration::from_millis(400);
/// How far reads are taken to lag behind, as in a teardown.
const READ_LAG: Duration = Duration::from_secs(5);
/// Reads may go on showing protection for a while after it is switched off.
const MOST_LIFTS: u32 = 10;

pub(super) async fn wait(context: &Context, args: &args::LogGroup) -> Ended {
    context.warn_if_too_long(args.quiet_for);
    let account = context.stage(context.check_account()).await?;
    let place = place(context, &account);
    let began = Instant::now();
    context.console.begin(&format!("reading {}", args.name));
    let settled = if args.delete {
        context.stage(delete(context, args, &place)).await?
    } else {
        let waiter = waiter(context, args)?;
        let watching = async { Ok(waiter.wait_until_settled(&args.name).await) };
        match context.stage(watching).await? {
            Ok(settled) => settled,
            // Nothing was refused: the group is there, and waiting will not clear it.
            Err(error) if error.kind() == ErrorKind::Protected => {
                return Ok(Ending::failure_with_code(REMAINS, &error));
            }
            Err(error) => return Ok(context.failure(&error)),
        }
    };
    let text = format!(
        "Log group {} in {place} stayed absent for {}. Deletes: {}. Returns: {}.",
        Escaped(&args.name),
        Elapsed(args.quiet_for),
        settled.deletes(),
        settled.returns(),
    );
    let fields = json!({
        "log_group": args.name,
        "account": account,
        "region": context.clients.region(),
        "quiet_seconds": args.quiet_for.as_secs_f64(),
        "deletes": settled.deletes(),
        "returns": settled.returns(),
    });
    Ok(waited("log-group", began.elapsed(), &text, fields))
}

fn waiter(context: &Context, args: &args::LogGroup) -> Result<LogGroupWaiter> {
    Ok(LogGroupWaiter::new(context.clients.logs()?)
        .quiet_for(args.quiet_for)
        .timeout(context.time_left())
        .max_delay(context.common.poll)
        .on_event(context.listener()))
}

async fn delete(context: &Context, args: &args::LogGroup, place: &str) -> Result<Settled> {
    let admitting = Judge::admit(&context.clients, args);
    let judge = Arc::new(in_time(context.time_left(), "the first look", admitting).await?);
    if !args.yes {
        let name = &args.name;
        let question =
            format!("Delete {name} in {place} with its events, and again whenever it returns?");
        context.confirm(&question).await?;
    }
    if let Some((name, held)) = judge.cluster.as_ref().zip(judge.held.as_ref()) {
        let mut waiter = EksWaiter::new(context.clients.eks())
            .timeout(context.time_left())
            .max_delay(context.common.poll)
            .on_event(context.listener());
        if let Some(time) = held.created_at() {
            waiter = waiter.created_no_later_than(time);
        }
        waiter.cluster_deleted(name).await?;
    }
    let mut lifts = 0;
    loop {
        let hook = judge.clone();
        let settled = waiter(context, args)?
            .read_lag(READ_LAG.min(context.common.poll.max(args.quiet_for)))
            // The judge knows which group was there at the start, and the waiter does not.
            .delete_configured(true)
            .before_delete(move |group| {
                let judge = hook.clone();
                async move { judge.allow(&group).await }
            })
            .delete_until_settled(&args.name)
            .await;
        let protected = matches!(&settled, Err(error) if error.kind() == ErrorKind::Protected);
        if !protected || !args.disable_protection || lifts == MOST_LIFTS {
            return settled;
        }
        lifts += 1;
        let lifting = unprotect(context, &judge, &args.name);
        match in_time(context.time_left(), "switching protection off", lifting).await {
            Err(error) if !error.is_retryable() => return Err(error),
            _ => sleep(context.common.poll.min(Duration::from_secs(lifts.into()))).await,
        }
    }
}

async fn unprotect(context: &Context, judge: &Judge, name: &str) -> Result<()> {
    let logs = context.clients.logs()?;
    for group in logs.find_log_groups(&[name]).await? {
        if group.protected() {
            judge.allow(&group).await?;
            let lifted = logs.disable_log_group_protection(group.arn()).await;
            lifted.or_absent()?;
            let what = format!("log group {name}");
            context.listener()(&Event::changed("switching protection off on", what));
        }
    }
    Ok(())
}

/// Remembers how things stood at the start, and has the last word before each change.
struct Judge {
    clients: Clients,
    /// The cluster whose group this is, going by its name.
    cluster: Option<ClusterName>,
    /// That cluster, if it was being deleted at the start.
    held: Option<Cluster>,
    /// When the group that was there at the start was made.
    known: Option<SystemTime>,
    delete_configured: bool,
}

impl Judge {
    /// Checks the guards that come before the first change.
    async fn admit(clients: &Clients, args: &args::LogGroup) -> Result<Self> {
        // The group is read first: if the cluster is still there after that, the group is its own.
        let group = clients.logs()?.find_log_groups(&[&args.name]).await?.pop();
        let mut judge = Self {
            clients: clients.clone(),
            cluster: ClusterName::of_log_group(&args.name),
            held: None,
            known: group.as_ref().and_then(LogGroup::created_at),
            delete_configured: args.delete_configured_logs,
        };
        judge.held = judge.find_cluster(READS_IN_A_ROW).await?;
        if let Some(cluster) = &judge.held {
            check_cluster(cluster, args.created_before)?;
        }
        let Some(group) = group else { return Ok(judge) };
        let configured = judge.inspect(&group).await?;
        if group.protected() && !args.disable_protection {
            let advice = "Give --disable-protection to switch it off";
            let error = refusal(&group, "has deletion protection", advice);
            return Err(error.with_kind(ErrorKind::Protected));
        }
        let vouched = group.created_at().is_some_and(|made| {
            let age = clients.clock().now().duration_since(made);
            age.is_ok_and(|age| age >= CREATE_UNDER_WAY)
                || args.created_before.is_some_and(|end| made < end)
        });
        let never_seen = judge.cluster.is_some() && judge.held.is_none();
        if never_seen && configured && !vouched && !judge.delete_configured {
            return Err(refusal(
                &group,
                "is under 30 minutes old and has a retention or tags, so a new cluster may be on \
                 its way",
                "If none is, give --created-before or --delete-configured-logs",
            ));
        }
        Ok(judge)
    }

    /// The cluster that has the name, unless this many reads in a row miss it.
    async fn find_cluster(&self, reads: u32) -> Result<Option<Cluster>> {
        let Some(name) = &self.cluster else {
            return Ok(None);
        };
        for read in 0..reads {
            if read > 0 {
                sleep(BETWEEN_READS).await;
            }
            let found = self.clients.eks().describe_cluster(name.as_str()).await;
            if let Some(cluster) = found.or_absent()? {
                return Ok(Some(cluster));
            }
        }
        Ok(None)
    }

    /// Fails if a tag vetoes deleting the group. Otherwise says whether someone has configured it.
    async fn inspect(&self, group: &LogGroup) -> Result<bool> {
        let tags = self.clients.logs()?.log_group_tags(group.arn()).await;
        let tags = tags.or_absent()?.unwrap_or_default();
        let veto = match &self.cluster {
            Some(cluster) => tags.veto(cluster),
            None => (tags.contains(Tags::KEEP)).then(|| format!("tagged {}", Tags::KEEP)),
        };
        match veto {
            Some(veto) => {
                let advice = "Remove that tag if the group should go";
                Err(refusal(group, &format!("is {veto}"), advice))
            }
            None => Ok(group.retention_days().is_some() || !tags.is_empty()),
        }
    }

    async fn allow(&self, group: &LogGroup) -> Result<()> {
        // It may have been replaced even before the wait, during the question or the deletion.
        let is_new = self.known.is_none() || group.created_at() != self.known;
        if self.inspect(group).await? && is_new && !self.delete_configured {
            return Err(refusal(
                group,
                "is new and has a retention or tags, so it may be the next cluster's and was kept",
                "Give --delete-configured-logs if this account configures every new log group",
            ));
        }
        let Some(cluster) = self.find_cluster(1).await? else {
            return Ok(());
        };
        let held_since = self.held.as_ref().and_then(Cluster::created_at);
        Err(
            if held_since.is_some() && held_since == cluster.created_at() {
                Error::new(ErrorKind::Unavailable, "the cluster is still listed")
            } else {
                let name = cluster.name();
                let message = format!("a newer cluster has the name {name}, so its group was kept");
                Error::new(ErrorKind::AlreadyExists, message)
            },
        )
    }
}

fn check_cluster(cluster: &Cluster, created_before: Option<SystemTime>) -> Result<()> {
    let is_newer = |end| cluster.created_at().is_none_or(|made| made >= end);
    let (why, advice) = if *cluster.status() != Status::Deleting {
        (
            format!(
                "is {}, and this is its log group",
                cluster.status().as_str()
            ),
            "Delete the cluster first; `eks-teardown destroy` takes both",
        )
    } else if created_before.is_some_and(is_newer) {
        (
            "was not made before --created-before".to_owned(),
            "Leave the log group to that cluster",
        )
    } else if cluster.tags().contains(Tags::KEEP) {
        (
            format!("is tagged {}", Tags::KEEP),
            "Remove that tag if its log group should go",
        )
    } else {
        return Ok(());
    };
    let message = format!("cluster {} {why}", cluster.name());
    Err(Error::new(ErrorKind::Refused, message).with_advice(advice))
}

fn refusal(group: &LogGroup, why: &str, advice: &str) -> Error {
    let message = format!("log group {} {why}", group.name());
    Error::new(ErrorKind::Refused, message)
        .with_resource(group.name())
        .with_advice(advice)
}
