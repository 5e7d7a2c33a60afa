//! What each command does, on whatever clients it is given.

mod files;
mod flags;
mod kept;
mod log_group;
mod logging;
mod manual;
mod many;
mod node_group;
mod overlay;
mod settings;
mod teardown;
mod wait;

use eks_teardown::client::Events;
use eks_teardown::{Result, Scope};

use crate::args::{NodeGroup, Offline, Online, Overlay, Wait};
use crate::context::Context;
use crate::ending::Ending;

/// A command's ending. An error is one that came early, from a stage that failed or was stopped.
type Ended = Result<Ending, Box<Ending>>;

impl From<eks_teardown::Error> for Box<Ending> {
    /// Only for errors before any change; later ones go through [`Context::stage`].
    fn from(error: eks_teardown::Error) -> Self {
        Self::new(Ending::failure(&error, false))
    }
}

pub(crate) async fn online(command: &Online, context: &Context) -> Ending {
    // Without its retries shown, throttling would look like a hang.
    let events = Events::new(context.listener());
    let ended = events
        .with_retries(Box::pin(dispatch(command, context)))
        .await;
    ended.unwrap_or_else(|early| *early)
}

async fn dispatch(command: &Online, context: &Context) -> Ended {
    match command {
        Online::List(args) => many::list(context, args).await,
        Online::Reap(args) => many::reap(context, args).await,
        Online::Plan {
            whole,
            overrides,
            out,
        } => teardown::plan(context, whole, overrides, out.as_deref()).await,
        Online::Destroy {
            run,
            plan: Some(path),
        } => teardown::destroy_as_planned(context, run, path).await,
        Online::Destroy { run, plan: None } => {
            teardown::destroy(context, Scope::Destroy, run).await
        }
        Online::Sweep(args) => teardown::destroy(context, Scope::Sweep, args).await,
        Online::Prepare {
            target,
            yes,
            nodes,
            overrides,
        } => {
            let scope = match nodes {
                true => Scope::PrepareNodes,
                false => Scope::Prepare,
            };
            teardown::prepare(
                context,
                target,
                &overrides.apply(target.options(scope)),
                *yes,
            )
            .await
        }
        Online::Verify { whole, quiet_for } => teardown::verify(context, whole, *quiet_for).await,
        Online::Explain { id, .. } => teardown::explain(context, id).await,
        Online::Wait(Wait::LogGroup(args)) => log_group::wait(context, args).await,
        Online::Wait(Wait::LoadBalancers { cluster, vpc, .. }) => {
            wait::load_balancers(context, cluster, vpc.as_deref()).await
        }
        Online::Wait(Wait::RoleDeletion {
            subject,
            delete,
            yes,
            ..
        }) => wait::role_deletion(context, subject, *delete, *yes).await,
        Online::NodeGroup(NodeGroup::Apply(args)) => node_group::apply(context, args).await,
        Online::NodeGroup(NodeGroup::Abandon(group)) => node_group::abandon(context, group).await,
        Online::Logging(args) => logging::logging(context, args).await,
        Online::Overlay(Overlay::Print(denial)) => overlay::print(context, denial).await,
        Online::Overlay(Overlay::Put { role, denial }) => overlay::put(context, role, denial).await,
        Online::Overlay(Overlay::Remove { role, cluster, .. }) => {
            overlay::remove(context, role, cluster.as_ref()).await
        }
    }
}

pub(crate) fn offline(command: &Offline, region: Option<&str>) -> Result<Ending> {
    match command {
        Offline::Name {
            base,
            spec,
            revision,
        } => files::name(base, spec, *revision),
        Offline::CheckPlan { file, allow } => files::check_plan(file, allow),
        Offline::Permissions(args) => files::permissions(args, region),
        Offline::Completions { shell } => Ok(manual::completions(*shell)),
        Offline::Man => manual::man(),
    }
}
