//! Was "clean" true, and was "reusable"?

use std::time::Duration;

use eks_teardown::client::{
    LoadBalancer, NetworkInterface, Operation, SecurityGroup, Service, Volume,
};
use eks_teardown::mock::{self, Call, Fault, Kind, Life, Resource, Snapshot};
use eks_teardown::{ErrorKind, Outcome, Scope, Volumes};

use super::{Findings, Known, Oracle, Rule, Run};
use crate::kinds::{self, Prepare, with_what_they_use};

impl Oracle<'_> {
    /// Call it the moment the run has ended.
    pub(crate) fn check_claims(&self, run: &Run, findings: &mut Findings) {
        let clean = run.outcome.is_some_and(Outcome::is_clean);
        if !clean && !run.reusable {
            return;
        }
        let missing = self
            .settings
            .missing_client
            .filter(|it| *it != Service::Kubernetes);
        if let Some(service) = missing.filter(|_| clean && !run.prepares()) {
            findings.violate(
                Rule::FalseClean,
                "clean with a client missing",
                format!("{service:?}"),
            );
        }
        let all = self.cluster.snapshot();
        let spared = self.spared(&all);
        for left in all.iter() {
            let (id, kind) = (left.id(), left.kind());
            let takes_the_name = kind == Kind::Cluster || id == self.cluster.log_group();
            let claim = match (
                clean && self.must_go(run, left) && spared.iter().all(|it| it.id() != id),
                run.reusable && takes_the_name,
            ) {
                (true, _) => "clean",
                (_, true) => "reusable",
                _ => continue,
            };
            if self.is_unseen_late_flush(run, left) {
                findings.known(Known::LateFlush, "log group back as the run ended");
            } else if let Some(what) = self.unattributable(run, left) {
                findings.known(Known::Unattributable, what);
            } else {
                let verb = run
                    .scope
                    .map_or("Verify".to_owned(), |scope| format!("{scope:?}"));
                let detail = format!("{id} at {:.3?}", self.account.elapsed());
                findings.violate(
                    Rule::FalseClean,
                    format!("{verb} said {claim} with a {kind:?} left"),
                    detail,
                );
            }
        }
    }

    /// Whether the run has vouched that the log group will stay away.
    pub(crate) fn vouches_for_logs(&self, run: &Run) -> bool {
        let swept = run.scope.is_some() && !run.prepares() && self.settings.takes_logs();
        run.reusable || (swept && run.outcome.is_some_and(Outcome::is_clean))
    }

    /// Judges the first return of the log group after each time at which a run vouched for it.
    pub(crate) fn check_returns(&self, vouched_at: &[Duration], findings: &mut Findings) {
        let lives = || {
            self.lives_of_log_group()
                .filter(|life| self.is_ours(life.origin()))
        };
        // One that was there already has been judged with the report.
        let first_after = |time: &Duration| {
            let next = lives()
                .filter(|life| life.gone_at().is_none_or(|gone| gone > *time))
                .min_by_key(|life| life.made_at());
            next.filter(|life| life.made_at() > *time)
        };
        let mut returns: Vec<_> = vouched_at.iter().filter_map(first_after).collect();
        returns.dedup();
        for life in returns {
            match self.quiet_before(life) {
                quiet if quiet >= self.settings.window => {
                    findings.known(Known::LateFlush, "log group back after the run")
                }
                quiet => findings.violate(
                    Rule::FalseClean,
                    "the log group came back inside the quiet window",
                    format!("at {:.3?}, after {quiet:.3?} of quiet", life.made_at()),
                ),
            }
        }
    }

    fn lives_of_log_group(&self) -> impl Iterator<Item = &Life> {
        let name = self.cluster.log_group();
        self.history.iter().filter(move |life| life.id() == name)
    }

    /// For how long neither the cluster nor its log group had existed when this one was made.
    fn quiet_before(&self, group: &Life) -> Duration {
        let cluster = self
            .history
            .iter()
            .filter(|life| life.kind() == Kind::Cluster && self.is_ours(life.origin()));
        let earlier = self
            .lives_of_log_group()
            .filter(|life| life.made_at() < group.made_at());
        let last = cluster
            .chain(earlier)
            .map(|life| life.gone_at().unwrap_or(Duration::MAX))
            .max();
        group
            .made_at()
            .saturating_sub(last.unwrap_or(Duration::MAX))
    }

    /// A flush after a whole window, which no read of the run was bound to show.
    fn is_unseen_late_flush(&self, run: &Run, left: &Resource) -> bool {
        let name = self.cluster.log_group();
        let Some(life) = self
            .life_at(left.id(), Duration::MAX)
            .filter(|life| life.id() == name)
        else {
            return false;
        };
        let shows_it = |call: &Call| {
            call.operation() == Operation::DescribeLogGroups
                && call.outcome() == mock::Outcome::Succeeded
                && call
                    .resources()
                    .iter()
                    .all(|prefix| name.starts_with(prefix))
                && call.at() >= life.made_at() + Fault::STALENESS
        };
        self.quiet_before(life) >= self.settings.window
            && !self.calls[run.calls.clone()].iter().any(shows_it)
    }

    pub(crate) fn is_skipped(&self, kind: Kind) -> bool {
        let skip = kinds::row(kind).and_then(|row| row.skip);
        skip.is_some() && skip == self.settings.skip
    }

    /// What a skipped kind or a late keep tag lets stay, with all that it uses.
    fn spared<'s>(&'s self, left: &'s Snapshot) -> Vec<&'s Resource> {
        let mut spared = with_what_they_use(self.ledger, left, |it| self.is_skipped(it.kind()));
        // A skipped kind holds back what it uses, whoever's it is.
        let foreign = |it: &Resource| !self.is_ours(it.origin()) && self.account.exists(it.id());
        let staged = &self.ledger.staged;
        spared.extend(with_what_they_use(self.ledger, staged, |it| {
            self.is_skipped(it.kind()) && foreign(it)
        }));
        if let Some(tagged) = self
            .ledger
            .late_tag
            .tagged()
            .filter(|it| it.kind != Kind::Cluster)
        {
            for all in [left, &self.ledger.staged] {
                spared.extend(with_what_they_use(self.ledger, all, |it| {
                    it.id() == tagged.id
                }));
            }
        }
        spared
    }

    /// Whether the user asked for this to go.
    fn must_go(&self, run: &Run, left: &Resource) -> bool {
        let (id, kind) = (left.id(), left.kind());
        if self.ledger.kept.contains(id) || self.ledger.held.contains(id) || self.is_skipped(kind) {
            return false;
        }
        if self.is_related(id, kind) {
            return self.related_must_go(run, id, kind);
        }
        if run.prepares() {
            return self.must_go_in_prepare(run, left);
        }
        match kind {
            // These cannot outlive their group and their cluster, which are judged themselves.
            Kind::SecurityGroupRule | Kind::Object => false,
            Kind::LogGroup => !self.settings.keep_logs,
            Kind::Volume => {
                // A run that failed to learn a reclaim policy has not done what it was asked.
                let could_have_asked = self.settings.reaches_kubernetes() && run.found_live;
                left.record::<Volume>()
                    .is_some_and(|it| it.deleted_with_instance())
                    || self.settings.volumes == Volumes::DeleteAll
                    || (self.settings.volumes == Volumes::DeleteReclaimable
                        && self.ledger.reclaimable.contains(id)
                        && (self.read_volumes(run) || could_have_asked))
            }
            _ => true,
        }
    }

    fn must_go_in_prepare(&self, run: &Run, left: &Resource) -> bool {
        let nodes = run.scope == Some(Scope::PrepareNodes);
        match left.kind() {
            Kind::Object => false,
            _ if self.ledger.declared.contains(left.id()) => false,
            Kind::SecurityGroup => {
                // The cloud provider tags its group as Terraform would, so without its balancer
                // `prepare` must leave it to the sweep.
                let group = left.record::<SecurityGroup>();
                let balancer = group
                    .as_ref()
                    .and_then(|it| it.name().strip_prefix("k8s-elb-"));
                balancer.is_none_or(|name| self.read_balancer(run, |id| id == name))
            }
            Kind::Instance | Kind::LaunchTemplate => {
                nodes && left.tags().contains("karpenter.sh/nodepool")
            }
            Kind::NetworkInterface => left
                .record::<NetworkInterface>()
                .is_some_and(|it| nodes && it.available()),
            kind => kinds::row(kind).is_some_and(|row| {
                row.prepare == Prepare::Any || (nodes && row.prepare == Prepare::WithNodes)
            }),
        }
    }

    /// What the leftover is, if no answer that the run or its inventory had ties it to the cluster.
    fn unattributable(&self, run: &Run, left: &Resource) -> Option<&'static str> {
        match left.kind() {
            kind if self.is_related(left.id(), kind) => (self.lost_its_evidence(run, kind))
                .then_some("something related to a cluster that was never seen whole"),
            Kind::OidcProvider if run.warned && !self.saw_cluster(run) => {
                Some("OIDC provider of a cluster never seen")
            }
            Kind::Volume if self.ledger.untagged.contains(left.id()) && !self.read_volumes(run) => {
                Some("untagged volume whose object was never read")
            }
            Kind::NetworkInterface => {
                let interface = left.record::<NetworkInterface>()?;
                let description = interface.description();
                let tagged = self.ledger.late_tag.tagged().map(|it| it.id);
                let in_no_group = self.is_skipped(Kind::SecurityGroup)
                    || (interface.security_groups().iter())
                        .all(|id| self.ledger.kept.contains(id) || tagged.as_ref() == Some(id));
                if !description.starts_with("ELB ") {
                    let unmarked = left.tags().clusters().next().is_none();
                    return (unmarked && in_no_group && interface.available())
                        .then_some("unmarked interface whose security groups are kept or skipped");
                }
                let seen = self.read_balancer(run, |id| {
                    LoadBalancer::interface_description(id) == description
                });
                (in_no_group && !seen).then_some("lingering interface of a balancer never seen")
            }
            _ => None,
        }
    }

    /// Counts a rerun that left a security group, a target group or something related which no answer had shown
    /// while the cluster lived, and which may therefore be the next cluster's. Says whether there is one.
    pub(crate) fn left_what_came_too_late(&self, run: &Run, findings: &mut Findings) -> bool {
        let ended_at = self
            .life_at(self.cluster.name().as_str(), Duration::ZERO)
            .and_then(Life::gone_at);
        // One command's reads showed it if none failed and one came after it was made.
        let shown = |id: &str, by: &[Operation]| {
            let made_at = self
                .life_at(id, Duration::MAX)
                .map_or(Duration::ZERO, Life::made_at);
            let in_time = |call: &&Call| ended_at.is_none_or(|end| call.at() < end);
            let read = |calls: &[Call], operation: Operation| {
                let reads = calls.iter().filter(in_time);
                let mut reads = reads.filter(|it| it.operation() == operation);
                let answered = [
                    mock::Outcome::Succeeded,
                    mock::Outcome::Failed(ErrorKind::NotFound),
                ];
                reads.clone().all(|it| answered.contains(&it.outcome()))
                    && reads.any(|it| made_at.is_zero() || it.at() > made_at + Fault::STALENESS)
            };
            (self.known(run)).any(|calls| by.iter().all(|it| read(calls, *it)))
        };
        let unshown = |left: &Resource| {
            let by: &[_] = match left.kind() {
                Kind::SecurityGroup if self.saw_cluster(run) => {
                    &[Operation::DescribeSecurityGroups]
                }
                Kind::TargetGroup if self.saw_cluster(run) => {
                    &[Operation::DescribeTargetGroups, Operation::DescribeTags]
                }
                // The maker's own is read with every group that could launch from it.
                Kind::LaunchTemplate if self.is_included(Kind::LaunchTemplate) => &[
                    Operation::DescribeLaunchTemplates,
                    Operation::DescribeAutoScalingGroups,
                ],
                // A queue is known by its rules.
                Kind::EventRule | Kind::Queue => &[
                    Operation::ListRuleNamesByTarget,
                    Operation::ListTargetsByRule,
                ],
                Kind::Policy => &[Operation::ListRoles, Operation::GetPolicy],
                Kind::Role => &[Operation::ListRoles, Operation::DescribeNodegroup],
                _ => return false,
            };
            let asked_for = match self.is_related(left.id(), left.kind()) {
                true => self.is_included(left.kind()),
                false => self.must_go(run, left),
            };
            asked_for && !shown(left.id(), by)
        };
        let found = self.cluster.snapshot().iter().any(unshown);
        if found {
            findings.known(
                Known::SeenTooLate,
                "something that no read showed while the cluster lived",
            );
        }
        found
    }

    /// Whether `--delete-volumes` has a volume before it whose reclaim policy it never read.
    pub(crate) fn has_undecided_volume(&self, run: &Run) -> bool {
        self.settings.volumes == Volumes::DeleteReclaimable
            && !self.cluster.ids(Kind::Volume).is_empty()
            && !self.read_volumes(run)
    }

    fn known<'s>(&'s self, run: &'s Run) -> impl Iterator<Item = &'s [Call]> {
        run.inherited
            .iter()
            .chain([&run.calls])
            .map(|part| &self.calls[part.clone()])
    }

    fn answers<'s>(&'s self, run: &'s Run) -> impl Iterator<Item = &'s Call> {
        self.known(run)
            .flatten()
            .filter(|call| call.outcome() == mock::Outcome::Succeeded)
    }

    pub(crate) fn saw_cluster(&self, run: &Run) -> bool {
        self.answers(run).any(|call| {
            call.operation() == Operation::DescribeCluster
                && self.is_ours(call.origins()[0].as_ref())
        })
    }

    fn read_balancer(&self, run: &Run, is_it: impl Fn(&str) -> bool) -> bool {
        let tags = |call: &&Call| {
            matches!(
                call.operation(),
                Operation::DescribeTags | Operation::DescribeClassicTags
            )
        };
        self.answers(run)
            .filter(tags)
            .flat_map(Call::resources)
            .any(|id| is_it(id))
    }

    /// Whether a listing of the persistent volumes was read to its end: its last page was answered,
    /// and the reader went on to something else.
    fn read_volumes(&self, run: &Run) -> bool {
        let of_volumes = |call: &Call| {
            call.resources()
                .iter()
                .any(|id| id.contains("/PersistentVolume/"))
        };
        self.known(run).any(|calls| {
            calls.windows(2).any(|pair| {
                of_volumes(&pair[0])
                    && pair[0].outcome() == mock::Outcome::Succeeded
                    && pair[1].operation().service() == Service::Kubernetes
                    && !of_volumes(&pair[1])
            })
        })
    }
}
