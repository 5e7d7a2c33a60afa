//! The rules, each a function from one change to a finding.

mod attachment;
mod collision;
mod deletion;
mod replacement;
mod unknown;

use std::{cell::OnceCell, collections::HashMap};

use crate::{
    Finding, Rule,
    plan::{Action, Change, Plan},
    secrets::Secrets,
    trace::{Explainer, Trace},
};

const CLUSTER: &str = "aws_eks_cluster";
const NODE_GROUP: &str = "aws_eks_node_group";
const LOG_GROUP: &str = "aws_cloudwatch_log_group";
const ROLE: &str = "aws_iam_role";

pub(crate) fn run<'a>(plan: &'a Plan<'a>) -> Vec<Finding> {
    let context = Context::new(plan);
    let attachments = attachment::Attachments::new(&context);
    let clusters = deletion::DeletedClusters::new(plan);
    let trace = Trace::new(plan, &attachments.questions());
    let mut explainer = None;
    let mut findings = Vec::new();
    for (id, change) in plan.changes().iter().enumerate() {
        let acts = change.action.creates() || change.action.deletes();
        let Some(kind) = change.managed_kind().filter(|_| acts) else {
            continue;
        };
        if let Some(trace) = trace
            .as_ref()
            .filter(|trace| trace.is_replaced_by_unknown(id))
        {
            let explainer =
                explainer.get_or_insert_with(|| Explainer::new(trace, context.secrets()));
            findings.push(unknown::finding(&context, explainer, id));
        }
        findings.extend(collision::check(&context, change, kind));
        findings.extend(attachments.check(&context, trace.as_ref(), id));
        findings.extend(replacement::check(&context, change, kind));
        findings.extend(deletion::check(&context, &clusters, change, kind));
    }
    findings
}

struct Context<'a> {
    plan: &'a Plan<'a>,
    /// Gathered only if there is something to report.
    secrets: OnceCell<Secrets<'a>>,
    /// The deposed objects that the plan deletes, by address.
    deposed: HashMap<&'a str, Vec<&'a Change<'a>>>,
}

impl<'a> Context<'a> {
    fn new(plan: &'a Plan<'a>) -> Self {
        let mut deposed = HashMap::<_, Vec<_>>::new();
        for change in plan.changes() {
            if change.deposed.is_some() && change.action == Action::Delete {
                deposed.entry(&*change.address).or_default().push(change);
            }
        }
        Self {
            plan,
            secrets: OnceCell::new(),
            deposed,
        }
    }

    fn secrets(&self) -> &Secrets<'a> {
        self.secrets.get_or_init(|| Secrets::of(self.plan))
    }

    fn finding(
        &self,
        rule: Rule,
        change: &Change<'a>,
        message: String,
        remedy: impl Into<std::borrow::Cow<'static, str>>,
    ) -> Finding {
        let mut finding = Finding::new(rule, change, self.secrets(), message, remedy);
        finding.forced_by = self.forced_by(change);
        finding
    }

    fn forced_by(&self, change: &Change<'a>) -> Vec<String> {
        let mut paths = self.secrets().forcing_paths(&change.diff);
        paths.retain(|path| !path.is_empty());
        paths.dedup();
        paths
    }

    /// A cluster's name as an argument that is safe to paste into a shell.
    fn cluster_argument<'n>(&self, name: Option<&'n str>) -> &'n str {
        let plain = |name: &&str| {
            name.starts_with(|first: char| first.is_ascii_alphanumeric())
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let name = name.and_then(|name| self.secrets().reveal(name));
        name.filter(plain).unwrap_or("CLUSTER")
    }
}

/// "`a`", "`a` and `b`" or "`a`, `b` and `c`".
fn listed(names: &[impl AsRef<str>]) -> String {
    let mut text = String::new();
    for (position, name) in names.iter().enumerate() {
        let joint = match position {
            0 => "",
            _ if position + 1 == names.len() => " and ",
            _ => ", ",
        };
        text.extend([joint, "`", name.as_ref(), "`"]);
    }
    text
}
