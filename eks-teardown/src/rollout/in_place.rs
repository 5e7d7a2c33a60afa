//! Updates a node group in place, one call at a time.

use eks_teardown_core::{Error, ErrorKind, NodeGroup, Result, Tags};
use eks_teardown_naming::{Change, Comparison, NodeGroupSpec, Update};
use eks_teardown_waiters::Judgement;

use super::Run;
use super::group::{failure, has_failed, is_doomed, live_spec};

impl Run<'_> {
    /// Gives the group once a read shows that it matches, and the updates that were made.
    pub(super) async fn update_in_place(
        &self,
        comparison: &Comparison,
        group: &NodeGroup,
        spec: &NodeGroupSpec,
    ) -> Result<(NodeGroup, Vec<Update>)> {
        let (name, mut made) = (group.name(), Vec::new());
        'compare: loop {
            self.session.wait_out_updates(Some(name)).await?;
            let now = self.require(group).await?;
            if has_failed(&now) || is_doomed(&now) {
                return Err(failure(&now));
            }
            let updates = match comparison.compare(&live_spec(&now), spec)? {
                Change::Nothing => return Ok((now, made)),
                Change::InPlace(updates) => updates,
                change => {
                    let message = format!("node group {name} was changed meanwhile ({change})");
                    return Err(Error::new(ErrorKind::Failed, message).with_advice("Run again"));
                }
            };
            for update in updates {
                match self.update(group, &update).await {
                    // What the other update changes is not known, so the comparison is void.
                    Err(error) if error.kind() == ErrorKind::InUse => {
                        let error = error.with_health_issues(now.health_issues().iter().cloned());
                        self.session.settle(&error.summary()).await?;
                        continue 'compare;
                    }
                    result => result?,
                }
                made.push(update);
            }
            break;
        }
        let judge = |now: &NodeGroup| match comparison.compare(&live_spec(now), spec) {
            Ok(Change::Nothing) => Judgement::done(),
            Ok(change) => Judgement::pending(format!("still to do: {change}")),
            Err(error) => Judgement::failed(error.into()),
        };
        let waiter = self
            .session
            .catch_up(format!("node group {name} to show its new settings"));
        let seen = waiter.until(|| self.require(group), judge).await?;
        Ok((seen.into_value(), made))
    }

    async fn update(&self, group: &NodeGroup, update: &Update) -> Result<()> {
        let session = &self.session;
        let (cluster, name, token) = (session.name.as_str(), group.name(), session.token());
        self.require(group).await?;
        let started = match update {
            Update::Tags(tags) => {
                // Removing comes first, to make room under the limit on tags.
                self.untag(group, tags.remove()).await?;
                return self.tag(group, &Tags::from_iter(tags.set())).await;
            }
            Update::Config(config) => {
                session
                    .eks
                    .update_node_group_config(cluster, name, config, &token)
                    .await?
            }
            Update::Version(version) => {
                session
                    .eks
                    .update_node_group_version(cluster, name, version, &token)
                    .await?
            }
            other => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("a rollout cannot make the update {other}"),
                ));
            }
        };
        self.changed(&format!("started {update} on"), name);
        let waiter = session.eks_waiter();
        waiter
            .update_finished(session.name, Some(name), started.id())
            .await?;
        Ok(())
    }
}
