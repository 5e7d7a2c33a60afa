//! Puts a traced chain into words.

use std::sync::Arc;

use super::{
    Trace,
    flow::{HEAD, LinkId},
    graph::{Node, NodeId},
    index::ChangeId,
    record::Judge,
};
use crate::{
    Chain, Step, StepKind,
    diff::Delta,
    plan::{Action, Reason},
    secrets::Secrets,
    words::{Recent, Words},
};

/// In a chain of n replacements each has a chain of its own, so that all of them in full would
/// grow with the square of n. A report of up to `FEW` chains shows more of each.
const FEW: usize = 1000;
const TAIL_OF_FEW: usize = 250;
const TAIL_OF_MANY: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Node(NodeId),
    Omitted(u32),
}

pub(crate) struct Explainer<'e, 'a> {
    trace: &'e Trace<'a>,
    secrets: &'e Secrets<'a>,
    judge: Judge<'e, 'a>,
    steps: Vec<Option<Arc<Step>>>,
    tail: usize,
    recent: Recent,
    /// The steps last given, for the other instances of the same block.
    last: (Vec<Piece>, Arc<[Arc<Step>]>),
}

impl<'e, 'a> Explainer<'e, 'a> {
    pub(crate) fn new(trace: &'e Trace<'a>, secrets: &'e Secrets<'a>) -> Self {
        let chains = trace.graph.suspects.len();
        Self {
            trace,
            secrets,
            judge: trace.records.judge(&trace.graph, &trace.verdicts),
            recent: Recent::default(),
            last: Default::default(),
            steps: vec![None; trace.graph.nodes.len()],
            tail: if chains <= FEW {
                TAIL_OF_FEW
            } else {
                TAIL_OF_MANY
            },
        }
    }

    /// A chain for each forcing path, given their names, and whether any rests on a guess.
    pub(crate) fn chains(&mut self, change: ChangeId, paths: &[String]) -> (Box<[Chain]>, bool) {
        let verdicts = &self.trace.verdicts;
        let forcing = self.trace.forcing(change).unwrap_or_default();
        let chains = forcing.iter().map(|forcing| {
            let path = &paths[forcing.path];
            let detail = self
                .recent
                .share(format_args!("is replaced: `{path}` is unknown"));
            let address = self
                .secrets
                .address(&self.trace.graph.index.changes[change].address);
            Chain {
                attribute: self.recent.share(path),
                causes: self.causes(change, verdicts.deferred[forcing.value]),
                replacement: Step::new(StepKind::Replacement, address, detail),
            }
        });
        let inferred = forcing
            .iter()
            .any(|path| verdicts.guessed_in(path.value).is_some());
        (chains.collect(), inferred)
    }

    fn causes(&mut self, change: ChangeId, mut next: Option<LinkId>) -> Arc<[Arc<Step>]> {
        let verdicts = &self.trace.verdicts;
        let mut pieces = Vec::with_capacity(16);
        while let Some(id) = next {
            let link = verdicts.link(id);
            if pieces.len() + 1 >= self.tail && link.length > HEAD + 1 {
                pieces.push(Piece::Omitted(link.length - HEAD));
                next = Some(link.head);
                continue;
            }
            pieces.push(Piece::Node(link.node()));
            next = link.previous;
            if let (Node::Unexported(module, _), Some(_)) =
                (self.trace.graph.nodes[link.node()], link.guessed_in)
            {
                next = self.judge.likely_read(change, module).or(next);
            }
        }
        if self.last.0 != pieces {
            let steps = pieces.iter().rev().map(|&piece| self.step(piece)).collect();
            self.last = (pieces, steps);
        }
        self.last.1.clone()
    }

    fn step(&mut self, piece: Piece) -> Arc<Step> {
        let node = match piece {
            Piece::Node(node) => node,
            Piece::Omitted(count) => {
                let detail = self.recent.share(format_args!("({count} more steps)"));
                return Arc::new(Step::new(StepKind::Omitted, self.recent.share(""), detail));
            }
        };
        if let Some(step) = &self.steps[node] {
            return step.clone();
        }
        let step = Arc::new(self.describe(node));
        self.steps[node].insert(step).clone()
    }

    fn worded(&self, kind: StepKind, address: Words, detail: impl std::fmt::Display) -> Step {
        Step::new(kind, address, self.recent.share(detail))
    }

    fn describe(&self, node: NodeId) -> Step {
        let index = &self.trace.graph.index;
        let within = |module: usize, lead: &str, name| {
            let prefix = &index.modules[module].prefix;
            self.secrets
                .address(&format!("{prefix}{lead}{}", index.name(name)))
        };
        match self.trace.graph.nodes[node] {
            Node::Input(module, name) => self.worded(
                StepKind::Input,
                within(module, "var.", name),
                "passes it into the module",
            ),
            Node::Output(module, name) => self.worded(
                StepKind::Output,
                within(module, "", name),
                "passes it out of the module",
            ),
            Node::ModuleWait(module) => {
                let address = self
                    .secrets
                    .address(index.modules[module].prefix.trim_end_matches('.'));
                self.worded(StepKind::DependsOn, address, "has it in `depends_on`")
            }
            Node::Unexported(module, name) => {
                let detail = if index.name(name).starts_with("local.") {
                    "probably uses it; a plan does not export locals"
                } else {
                    "probably uses it in an expression that the plan does not export, such as a `dynamic` block"
                };
                self.worded(StepKind::Unexported, within(module, "", name), detail)
            }
            Node::Attribute(change, name) => {
                let address = self.secrets.address(&index.changes[change].address);
                let detail = format!("passes it on in `{}`", index.name(name));
                self.worded(StepKind::Change, address, detail)
            }
            // No other node is made a link of.
            _ => self.describe_change(node),
        }
    }

    fn describe_change(&self, id: ChangeId) -> Step {
        let change = &self.trace.graph.index.changes[id];
        let address = self.secrets.address(&change.address);
        let detail = match change.action {
            Action::Read => {
                let detail = if change.reason == Reason::ConfigUnknown {
                    "is not read until apply, because an argument is unknown"
                } else {
                    "is not read until apply, because a dependency has a change pending"
                };
                return self.worded(StepKind::DeferredRead, address, detail);
            }
            Action::Update => {
                let values = change.values();
                let most = values
                    .deltas()
                    .map(|(_, delta)| delta)
                    .max()
                    .unwrap_or(Delta::Same);
                let names = values.deltas().filter(|&(_, delta)| delta == most);
                let names: Vec<_> = names.take(8).map(|(name, _)| format!("`{name}`")).collect();
                let colon = if names.is_empty() { "" } else { ": " };
                let detail = format!("is updated in place{colon}{}", names.join(", "));
                return self.worded(StepKind::Change, address, detail);
            }
            Action::Create => "is created",
            Action::Delete => "is deleted",
            action if action.replaces() => "is replaced",
            _ => "has a change pending",
        };
        self.worded(StepKind::Change, address, detail)
    }
}
