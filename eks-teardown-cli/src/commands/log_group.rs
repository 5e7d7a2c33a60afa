//! `wait log-group`.

use eks_teardown::client::{Elapsed, Escaped};
use eks_teardown::waiters::{IdentityGuard, LogGroupWaiter, Settled};
use eks_teardown::{ErrorKind, Result};
use serde_json::json;
use tokio::time::Instant;

use super::Ended;
use super::flags::Flags;
use super::wait::waited;
use crate::args;
use crate::context::{Context, in_time};
use crate::ending::{Ending, REMAINS};

const FLAGS: Flags = Flags(&[
    ("created_before", "--created-before"),
    ("delete_configured", "--delete-configured-logs"),
]);

pub(super) async fn wait(context: &Context, args: &args::LogGroup) -> Ended {
    context.warn_if_too_long(args.quiet_for);
    let account = context.stage(context.check_account()).await?;
    let place = context.place(&account);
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
        .max_delay(context.common.gap())
        .on_event(context.listener()))
}

async fn delete(context: &Context, args: &args::LogGroup, place: &str) -> Result<Settled> {
    let mut waiter = waiter(context, args)?
        .eks(context.clients.eks())
        .read_lag(IdentityGuard::READ_LAG.min(context.common.gap().max(args.quiet_for)))
        .delete_configured(args.delete_configured_logs)
        .disable_protection(args.disable_protection);
    if let Some(time) = args.created_before {
        waiter = waiter.created_before(time);
    }
    let (name, names) = (&args.name, [&args.name]);
    let checked = in_time(
        context.time_left(),
        "the first look",
        waiter.checked(&names),
    )
    .await;
    let waiter = checked.map_err(|error| match error.kind() {
        ErrorKind::Protected => error.with_advice("Give --disable-protection to switch it off"),
        _ => FLAGS.in_advice(error),
    })?;
    if !args.yes {
        let question =
            format!("Delete {name} in {place} with its events, and again whenever it returns?");
        context.confirm(&question).await?;
    }
    let waiter = waiter.timeout(context.time_left());
    waiter.delete_until_settled(name).await
}
