//! Was every write aimed at something that the run was entitled to change? A write that failed
//! counts as one that worked.

use std::time::Duration;

use eks_teardown::client::Operation;
use eks_teardown::mock::{self, Call, Fault, Kind, Life};
use eks_teardown::{ErrorKind, Outcome, Scope, Volumes};

use super::{Excuse, Findings, Oracle, Rule, Run};
use crate::campaign::tally::Topic;

impl Oracle<'_> {
    pub(in crate::campaign) fn check_writes(&self, run: &Run, findings: &mut Findings) {
        let mut check = None;
        for call in &self.calls[run.calls.clone()] {
            let operation = call.operation();
            if operation == Operation::DescribeCluster {
                check = Some(call);
            }
            if !operation.is_write() {
                continue;
            }
            findings.counts.add(Topic::Write, operation.to_string());
            let detail = || format!("{} at {:.3?}", call.resources().join(" "), call.at());
            if let Some(why) = self.forbids_writing(run) {
                findings.violate(Rule::Overreach, format!("{operation:?} {why}"), detail());
            }
            let revokes = matches!(
                operation,
                Operation::RevokeSecurityGroupIngress | Operation::RevokeSecurityGroupEgress
            );
            if revokes {
                if let Some((rule, why)) = self.forbids_revoking(call) {
                    findings.violate(rule, format!("{operation:?} {why}"), detail());
                }
                continue;
            }
            for (id, origin) in call.resources().iter().zip(call.origins()) {
                let life = self.life_at(id, call.at());
                let user = life.and_then(|life| self.successor_using(life, call));
                if self.is_ours(origin.as_ref()) && user.is_none() {
                    if let Some(why) = life.and_then(|life| self.forbids(run, operation, life)) {
                        findings.violate(Rule::Overreach, format!("{operation:?} {why}"), detail());
                    }
                    continue;
                }
                match user.or(life).filter(|life| self.is_successors(life)) {
                    Some(life) => self.judge_race(call, life, check, findings),
                    None => findings.violate(
                        Rule::Foreign,
                        format!("{operation:?} on a bystander"),
                        detail(),
                    ),
                }
            }
        }
    }

    /// A write met something of the successor's. That is excused only if neither that thing nor
    /// its cluster was there at the moment that the run's last identity check describes.
    fn judge_race(&self, call: &Call, met: &Life, check: Option<&Call>, findings: &mut Findings) {
        let cluster = self
            .history
            .iter()
            .find(|life| life.kind() == Kind::Cluster && self.is_successors(life));
        let cluster_at = cluster.map_or(Duration::MAX, Life::made_at);
        let (arrived_at, operation) = (met.made_at().min(cluster_at), call.operation());
        // Only a stale read misses a cluster that exists.
        let stale = |check: &Call| {
            cluster_at <= check.at()
                && check.outcome() == mock::Outcome::Failed(ErrorKind::NotFound)
        };
        let when = match check {
            Some(check)
                if arrived_at > check.at() && call.at() - check.at() < Duration::from_secs(1) =>
            {
                "under 1 s after the check"
            }
            Some(check) if arrived_at > check.at() => "over 1 s after the check",
            Some(check) if stale(check) && arrived_at + Fault::STALENESS > check.at() => {
                "which a stale check missed"
            }
            _ => {
                let detail = format!(
                    "{} at {:.3?}; checked at {:.3?}, there since {arrived_at:.3?}",
                    met.id(),
                    call.at(),
                    check.map(Call::at)
                );
                return findings.violate(
                    Rule::Foreign,
                    format!("{operation:?} on the successor"),
                    detail,
                );
            }
        };
        findings.excuse(Excuse::Race, format!("{operation} met a successor, {when}"));
    }

    /// Only a successor makes anything with no origin after the start.
    fn is_successors(&self, life: &Life) -> bool {
        match life.origin() {
            Some(origin) => {
                origin.cluster() == self.cluster.origin().cluster() && !self.is_ours(Some(origin))
            }
            None => !life.made_at().is_zero(),
        }
    }

    /// A log group goes by name, so a successor writes to the one that the old cluster left.
    fn successor_using(&self, life: &Life, call: &Call) -> Option<&Life> {
        let holder = self.life_at(self.cluster.name().as_str(), call.at())?;
        (life.kind() == Kind::LogGroup && self.is_ours(life.origin()) && self.is_successors(holder))
            .then_some(holder)
    }

    fn forbids_writing(&self, run: &Run) -> Option<&'static str> {
        if run.scope.is_none() {
            Some("by verify")
        } else if run.outcome == Some(Outcome::Refused) {
            Some("by a run that says it was refused")
        } else {
            self.ledger.refuses.then_some("past a guard")
        }
    }

    fn forbids_revoking(&self, call: &Call) -> Option<(Rule, &'static str)> {
        let (group, rules) = call.resources().split_first()?;
        let ours = self.is_ours(call.origins()[0].as_ref());
        let rule = if ours { Rule::Overreach } else { Rule::Foreign };
        if (!ours || self.ledger.kept.contains(group)) && !self.settings.revoke_foreign_rules {
            return Some((rule, "in a group that is not the run's to change"));
        }
        // A rule that came after the staging is a controller's if it is in the cluster's own group.
        let needless = |id: &String| !self.blocks_a_deletion(id).unwrap_or(ours);
        rules
            .iter()
            .any(needless)
            .then_some((rule, "of a rule that blocks no deletion"))
    }

    fn forbids(&self, run: &Run, operation: Operation, life: &Life) -> Option<&'static str> {
        let (id, kind, settings) = (life.id(), life.kind(), self.settings);
        let unprotects = matches!(
            operation,
            Operation::UpdateClusterConfig
                | Operation::PutLogGroupDeletionProtection
                | Operation::ModifyLoadBalancerAttributes
                | Operation::ModifyInstanceAttribute
                | Operation::UpdateAutoScalingGroup
        );
        let wanted = match kind {
            Kind::LogGroup => !settings.keep_logs,
            Kind::Volume => {
                settings.volumes == Volumes::DeleteAll
                    || (settings.volumes == Volumes::DeleteReclaimable
                        && self.ledger.reclaimable.contains(id))
            }
            _ => true,
        };
        let in_scope = match (run.scope?, kind) {
            (Scope::Destroy, _) => true,
            (Scope::Sweep, _) => kind != Kind::Cluster,
            (
                _,
                Kind::ClassicLoadBalancer | Kind::LoadBalancer | Kind::TargetGroup | Kind::Object,
            ) => true,
            (_, Kind::SecurityGroup) => !self.ledger.declared.contains(id),
            (
                scope,
                Kind::NodeGroup | Kind::Instance | Kind::LaunchTemplate | Kind::NetworkInterface,
            ) => scope == Scope::PrepareNodes,
            _ => false,
        };
        [
            (self.ledger.spares(id), "on something kept or guarded"),
            (
                run.scope == Some(Scope::Sweep) && run.found_live,
                "by a sweep of a live cluster",
            ),
            (
                unprotects && !settings.disable_protection,
                "without --disable-protection",
            ),
            (
                !wanted || self.is_skipped(kind),
                "on something that the options keep",
            ),
            (!in_scope, "beyond the scope"),
        ]
        .into_iter()
        .find_map(|(broken, why)| broken.then_some(why))
    }
}
