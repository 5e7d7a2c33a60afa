//! `plan`, `destroy`, `sweep`, `prepare`, `verify` and `explain`.

use std::path::Path;
use std::time::Duration;

use eks_teardown::client::Escaped;
use eks_teardown::{
    Approval, Cause, Error, ErrorKind, Fate, Guard, Inventory, Options, Outcome, Plan, Report,
    Result, Scope, Teardown, Verdict,
};
use serde_json::Value;

use super::settings::teardown;
use super::{Ended, kept};
use crate::args::{Destroy, Overrides, Target, Whole};
use crate::console::Topic;
use crate::context::{Context, in_time, slip};
use crate::ending::{DONE, Ending, INCOMPLETE, REFUSED, to_json};
use crate::input;
use crate::keeper::Keeper;

fn answered(complete: bool) -> u8 {
    if complete { DONE } else { INCOMPLETE }
}

pub(super) async fn plan(
    context: &Context,
    whole: &Whole,
    overrides: &Overrides,
    out: Option<&Path>,
) -> Ended {
    let target = &whole.target;
    let place = |path: &Path| {
        path.canonicalize()
            .or_else(|_| std::path::absolute(path))
            .ok()
    };
    if out
        .zip(target.state.as_deref())
        .is_some_and(|(out, state)| place(out) == place(state))
    {
        let message =
            "--out and --state name the same file, and the plan would replace the inventory";
        return Err(Error::new(ErrorKind::InvalidInput, message).into());
    }
    target.warn_if_no_state(context);
    let options = overrides.apply(whole.options(Scope::Destroy));
    let teardown = whole.teardown(context);
    let planning = target.plan(context, &teardown, &options);
    let plan = context.stage(planning).await?;
    let code = match plan
        .refusals()
        .iter()
        .any(|it| it.guard() == Guard::NotFound)
    {
        true => REFUSED,
        false => answered(plan.unseen().is_empty()),
    };
    let text = plan.text().state_file(target.state.is_some());
    let ending = Ending::of(code, &plan)?.worded(context.looks.stdout.apply(text));
    let Some(path) = out.filter(|_| code != REFUSED) else {
        return Ok(ending);
    };
    plan.save(path)?;
    let next = context
        .command("destroy", plan.inventory())
        .with("--plan", path);
    let next = target
        .state
        .iter()
        .fold(next, |next, state| next.with("--state", state));
    let advice = match plan.refusals() {
        [] => format!("The plan is saved. To carry it out: {next}"),
        _ => "The plan is saved, but a run of it will be refused.".to_owned(),
    };
    Ok(ending
        .with("out", path.to_string_lossy())
        .remark(Topic::Advice, advice))
}

pub(super) async fn verify(context: &Context, whole: &Whole, quiet_for: Option<Duration>) -> Ended {
    let target = &whole.target;
    target.warn_if_no_state(context);
    let subject = context.stage(target.subject(context)).await?;
    let mut options = whole.options(Scope::Destroy);
    if let Some(window) = quiet_for {
        options = options.quiet_for(window);
    }
    target.begin_scan(context);
    let teardown = whole.teardown(context);
    let report = context.stage(teardown.verify(subject, &options)).await?;
    let text = report.text().state_file(target.state.is_some());
    let ending = Ending::of(report.outcome().exit_code(), &report)?;
    Ok(ending.worded(context.looks.stdout.apply(text)))
}

pub(super) async fn explain(context: &Context, id: &str) -> Ended {
    let explaining = async {
        context.check_account().await?;
        context.console.begin(&format!("reading what holds {id}"));
        teardown(context).explain(id).await.map_err(slip)
    };
    let explanation = context.stage(explaining).await?;
    let code = answered(explanation.is_complete());
    Ok(Ending::of(code, &explanation)?)
}

pub(super) async fn destroy(context: &Context, scope: Scope, args: &Destroy) -> Ended {
    let Whole {
        target, leftovers, ..
    } = &args.whole;
    let options = args
        .overrides
        .apply(args.whole.options(scope).quiet_for(args.window()));
    if !leftovers.keep_logs {
        context.warn_if_too_long(args.window());
    }
    let keeper = Keeper::new(target.state.as_deref())?;
    let teardown = args.whole.teardown(context);
    let planning = target.plan(context, &teardown, &options);
    let plan = context.stage(planning).await?.refresh(!args.yes);
    let report = run(context, teardown, &keeper, plan, args.yes).await?;
    let ending = conclude(context, &keeper, &report)?;
    Ok(kept::offer_sweep(ending, context, args, &report))
}

pub(super) async fn destroy_as_planned(context: &Context, args: &Destroy, path: &Path) -> Ended {
    let target = &args.whole.target;
    let keeper = Keeper::new(target.state.as_deref())?;
    let plan = context.stage(load(context, target, path)).await?;
    let options = args
        .quiet_for
        .into_iter()
        .fold(plan.options().clone(), Options::quiet_for);
    context.warn_if_too_long(options.window());
    let plan = plan.inventory().plan(&options);
    let report = run(context, teardown(context), &keeper, plan, args.yes).await?;
    let ending = conclude(context, &keeper, &report)?;
    Ok(kept::offer_flags(ending, &report, keeper.has_state()))
}

/// The saved plan, going on from `--state`, if it was made where these credentials lead.
async fn load(context: &Context, target: &Target, path: &Path) -> Result<Plan> {
    let (file, state, cluster) = (
        path.to_owned(),
        target.state.clone(),
        target.cluster.clone(),
    );
    let reading = input::apart(move || {
        let plan = Plan::load(file, &cluster)?;
        match state.map_or(Ok(None), |state| Inventory::load(state, &cluster))? {
            Some(inventory) => plan.resume(inventory),
            None => Ok(plan),
        }
    });
    let what = format!("reading the plan {}", path.display());
    let plan = in_time(context.time_left(), &what, reading).await?;
    let here = (context.check_account().await?, context.clients.region());
    let (account, region) = (plan.inventory().account(), plan.inventory().region());
    if (here.0.as_str(), here.1) != (account, region) {
        let (path, here) = (path.display(), context.place(&here.0));
        let message = format!("the plan {path} is for account {account}, {region}, not {here}");
        return Err(Error::new(ErrorKind::InvalidInput, message)
            .with_advice("Check the credentials and the Region, or make the plan again"));
    }
    Ok(plan)
}

pub(super) async fn prepare(
    context: &Context,
    target: &Target,
    options: &Options,
    yes: bool,
) -> Ended {
    let keeper = Keeper::new(target.state.as_deref())?;
    let teardown = target.teardown(context);
    let planning = target.plan(context, &teardown, options);
    let plan = context.stage(planning).await?.refresh(!yes);
    let report = run(context, teardown, &keeper, plan, yes).await?;
    conclude(context, &keeper, &report)
}

/// Asks, and carries the plan out with the settings that it was made with.
async fn run(
    context: &Context,
    teardown: Teardown,
    keeper: &Keeper,
    plan: Plan,
    yes: bool,
) -> Result<Report, Box<Ending>> {
    // A refused plan needs no consent: running it changes nothing, and gives the report.
    if plan.refusals().is_empty() {
        let text = plan.text().state_file(keeper.has_state());
        let (shown, question) = (
            context.looks.stderr.apply(text).to_string(),
            question(&plan),
        );
        match context.stage(context.approve(&shown, &question, yes)).await {
            Err(ending) if ending.code == REFUSED => {
                return Err(Box::new(ending.with("plan", to_json(&plan)?)));
            }
            consent => consent?,
        }
    }
    let plan = match yes {
        true => plan,
        false => plan.approve(Approval::Volumes),
    };
    context.console.begin("checking the guards");
    let teardown = teardown
        .timeout(context.time_left())
        .on_inventory(keeper.checkpoint());
    Ok(teardown.run_until(plan, context.stop.comes()).await)
}

fn question(plan: &Plan) -> String {
    let steps = plan.steps().iter().map(|step| step.verdict());
    let verdicts = steps.chain(plan.objects().iter().map(|step| step.verdict()));
    let doomed = verdicts.filter(|verdict| *verdict == Verdict::Delete);
    let inventory = plan.inventory();
    let (cluster, account, region) = (inventory.cluster(), inventory.account(), inventory.region());
    let what = match doomed.count() {
        0 => "whatever turns up".to_owned(),
        1 => "1 resource".to_owned(),
        count => format!("{count} resources"),
    };
    format!("Delete {what} of {cluster} in account {account}, {region}?")
}

/// Saves the inventory if it may yet be needed, and says how to go on.
fn conclude(context: &Context, keeper: &Keeper, report: &Report) -> Ended {
    let admitted = keeper.was_admitted()?;
    let (outcome, inventory) = (report.outcome(), report.inventory());
    let text = report.text().state_file(keeper.has_state());
    let mut ending = Ending::of(outcome.exit_code(), report)?
        .worded(context.looks.stdout.apply(text))
        .with("state", Value::Null)
        .with("resume", Value::Null);
    let mut again = context.again().cloned();

    let mut fates = report.resources().iter().map(|entry| entry.fate());
    let changed = context.has_changed() || fates.any(|fate| fate == Fate::Deleted);
    // A write whose reply was lost leaves no event, so an incomplete run may have changed anything.
    let cut_short = outcome == Outcome::Incomplete
        && (context.stop.has_come() || inventory.resources().next().is_some());
    let needed = !outcome.is_clean() && (changed || cut_short);
    if admitted && (keeper.has_state() || needed) {
        ending = match keeper.save(inventory, &context.folders) {
            Ok(path) => {
                again = again.map(|again| again.with("--state", &path));
                let path = path.to_string_lossy();
                let ending = ending.with("state", path.as_ref());
                match outcome.is_clean() {
                    true => ending,
                    false => ending.remark(
                        Topic::Advice,
                        format!("The inventory is saved in {}", Escaped(&path)),
                    ),
                }
            }
            Err(error) => ending.remark(
                Topic::Warning,
                format!("warning: the inventory was not saved: {error}"),
            ),
        };
    }

    let mut guards = report.refusals().iter().map(|refusal| refusal.guard());
    let superseded = guards.any(|guard| guard == Guard::NewerCluster);
    let mut causes = report.resources().iter().map(|entry| entry.cause());
    let outdated = outcome == Outcome::Remains && causes.any(|it| it == Some(Cause::NotApproved));
    // Anything but a stop or the deadline is a fault, and so is what was unseen or cannot go.
    let only_cut_short = outcome == Outcome::Incomplete
        && (context.stop.has_come() || context.is_out_of_time())
        && report.unseen().is_empty();
    Ok(match needed || outcome == Outcome::Incomplete {
        true if superseded || outdated => ending,
        true if only_cut_short => ending.resume(again.as_ref()),
        true => ending.rerun(again.as_ref()),
        false => ending,
    })
}
