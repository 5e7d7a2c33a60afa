//! `node-group apply` and `abandon`.

use eks_teardown::client::{Cluster, Escaped, KubernetesClient, KubernetesConnector, async_trait};
use eks_teardown::{Error, ErrorKind, Result, Rollout, RolloutAction, RolloutPreview};
use serde_json::json;

use super::Ended;
use super::flags::Flags;
use crate::args::{Apply, Group};
use crate::context::{Context, in_time};
use crate::ending::{DONE, Ending, REFUSED};
use crate::input;

const FLAGS: Flags = Flags(&[
    ("allow_unmanaged_pods", "--allow-unmanaged-pods"),
    ("allow_local_data", "--allow-local-data"),
    ("allow_without_kubernetes", "--allow-without-kubernetes"),
]);

struct NoKubernetes;

#[async_trait]
impl KubernetesConnector for NoKubernetes {
    async fn connect(&self, _: &Cluster) -> Result<KubernetesClient> {
        let message = "--no-kubernetes was given";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// A rollout that holds on to the cluster that has the name now, and the account that it is in.
async fn open(context: &Context, group: &Group) -> Result<(Rollout, String)> {
    let account = context.check_account().await?;
    let cluster = context.live_cluster(&group.cluster).await?;
    let clients = match group.no_kubernetes {
        true => context.clients.clone().with_kubernetes(NoKubernetes),
        false => context.clients.clone(),
    };
    let mut rollout = Rollout::new(clients, &group.cluster, &group.base)
        .allow_replacement(true)
        .allow_unmanaged_pods(group.allow_unmanaged_pods)
        .allow_local_data(group.allow_local_data)
        .allow_without_kubernetes(group.allow_without_kubernetes)
        .stall_timeout(group.stall_timeout)
        .timeout(context.time_left())
        .max_delay(context.common.gap())
        .on_event(context.listener());
    if let Some(time) = cluster.created_at() {
        rollout = rollout.created_no_later_than(time);
    }
    Ok((rollout, account))
}

fn word_for(action: &RolloutAction) -> &'static str {
    match action {
        RolloutAction::Nothing => "nothing",
        RolloutAction::Create => "create",
        RolloutAction::Update { .. } => "update",
        RolloutAction::Resume { .. } => "resume",
        RolloutAction::Recreate { .. } => "recreate",
        _ => "replace",
    }
}

fn answer(context: &Context, group: &Group, account: &str, text: &str) -> Ending {
    let fields = json!({
        "cluster": group.cluster,
        "base": group.base,
        "account": account,
        "region": context.clients.region(),
        "changed": context.has_changed(),
    });
    Ending::new(DONE, text, "node-group", fields)
}

fn with_preview(ending: Ending, preview: &RolloutPreview) -> Ending {
    let refusals = preview.refusals().iter();
    let refusals: Vec<_> = refusals.map(|it| FLAGS.in_text(&it.to_string())).collect();
    ending
        .with("name", preview.name())
        .with("action", word_for(preview.action()))
        .with("notes", preview.notes())
        .with("refusals", refusals)
}

pub(super) async fn apply(context: &Context, args: &Apply) -> Ended {
    let (group, path, revision) = (&args.group, args.spec.clone(), args.revision);
    let what = format!("reading the spec {}", path.display());
    context.console.begin(&what);
    let reading = input::apart(move || input::spec(&path, revision));
    let spec = (context.stage(in_time(context.time_left(), &what, reading))).await?;

    context.console.begin("reading the node groups");
    let (mut rollout, account) = context.stage(open(context, group)).await?;
    rollout = rollout.compare_desired_size(args.set_desired_size);
    if let Some(name) = &args.adopt {
        rollout = rollout.adopt(name);
    }
    let previewing = in_time(context.time_left(), "the preview", rollout.preview(&spec));
    let preview = context.stage(previewing).await?;
    let shown = FLAGS.in_text(&preview.to_string());
    if args.dry_run || !preview.refusals().is_empty() {
        let mut ending = with_preview(answer(context, group, &account, &shown), &preview);
        ending.code = if args.dry_run { DONE } else { REFUSED };
        return Ok(ending);
    }

    let action = word_for(preview.action());
    // An adoption writes a tag although the group matches, and is told in a note.
    if action != "nothing" || !preview.notes().is_empty() {
        let place = context.place(&account);
        let question = format!("Do this to cluster {} in {place}?", group.cluster);
        (context.stage(context.approve(&shown, &question, group.yes))).await?;
    }
    // The consent is to what was shown, and the group may have changed since.
    let rollout = rollout
        .allow_replacement(matches!(action, "replace" | "resume" | "recreate"))
        .timeout(context.time_left());
    context.console.begin("reading the node groups");
    let applying = async { rollout.apply(&spec).await.map_err(|it| FLAGS.in_advice(it)) };
    let rolled = context.stage(applying).await?;
    let ending = answer(context, group, &account, &rolled.to_string());
    Ok(with_preview(ending, &preview)
        .with("name", rolled.group().name())
        .with("action", word_for(rolled.action())))
}

pub(super) async fn abandon(context: &Context, group: &Group) -> Ended {
    let (rollout, account) = context.stage(open(context, group)).await?;
    let (base, cluster, place) = (&group.base, &group.cluster, context.place(&account));
    if !group.yes {
        let question = format!(
            "Drain and delete the new group of any unfinished replacement of {base}, in cluster \
             {cluster} in {place}?"
        );
        context.stage(context.confirm(&question)).await?;
    }
    context.console.begin("reading the node groups");
    let rollout = rollout.timeout(context.time_left());
    let abandoning = async { rollout.abandon().await.map_err(|it| FLAGS.in_advice(it)) };
    let abandoned = context.stage(abandoning).await?;
    let text = match abandoned.deleted() {
        Some(name) => format!("The replacement is given up, and {name} is gone."),
        None => format!("No replacement of {base} is under way in cluster {cluster} in {place}."),
    };
    let ending = answer(context, group, &account, &Escaped(&text).to_string());
    Ok(ending
        .with("action", "abandon")
        .with("deleted", abandoned.deleted()))
}
