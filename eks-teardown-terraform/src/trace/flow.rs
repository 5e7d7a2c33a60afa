//! Decides which values are unknown only because a read was put off, and remembers why.

use std::collections::VecDeque;

use super::{
    graph::{Flow, Graph, Node, NodeId},
    index::{ChangeId, ModuleId},
    record::Records,
};
use crate::plan::{Action, Reason};

/// A replacement that nothing explains is real, which can make others real in turn. That settles
/// in a round or two; the bound keeps the time linear.
const ROUNDS: usize = 8;
/// How many steps from the start of a chain are kept when its middle is left out.
pub(super) const HEAD: u32 = 4;

/// Whether a value would differ or be unknown even if every data source were read at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Steady,
    /// It comes from an update in place, like a launch template's next version.
    Updated,
    /// It comes from a resource that is really created or replaced.
    New,
}

pub(super) type LinkId = u32;

/// One step of a chain. Chains share their beginnings.
#[derive(Clone, Copy)]
pub(super) struct Link {
    node: u32,
    pub(super) previous: Option<LinkId>,
    pub(super) length: u32,
    /// The link at which the chain is [`HEAD`] long, or this one if it is shorter.
    pub(super) head: LinkId,
    /// The module of the last local that the unknown value is guessed to have crossed.
    pub(super) guessed_in: Option<u32>,
}

impl Link {
    pub(super) fn node(self) -> NodeId {
        self.node as usize
    }
}

pub(super) struct Verdicts {
    pub(super) origins: Vec<Origin>,
    /// For each value that is unknown because of a deferred read, the end of its chain.
    pub(super) deferred: Vec<Option<LinkId>>,
    pub(super) links: Vec<Link>,
    /// The reads with an argument that an update makes unknown.
    fed_by_update: Vec<bool>,
}

impl Verdicts {
    pub(super) fn new<'a>(graph: &Graph<'a>, records: &Records<'a>) -> Self {
        let mut verdicts = Self {
            origins: vec![Origin::Steady; graph.nodes.len()],
            deferred: Vec::new(),
            links: Vec::new(),
            fed_by_update: vec![false; graph.included.len()],
        };
        let mut real = graph.real.clone();
        for _ in 0..ROUNDS {
            verdicts.mark_real(graph, &real);
            verdicts.find_deferred(graph);
            real = verdicts.unexplained(graph, records);
            if real.is_empty() {
                break;
            }
        }
        verdicts.mark_real(graph, &real);
        verdicts
    }

    pub(super) fn link(&self, id: LinkId) -> Link {
        self.links[id as usize]
    }

    pub(super) fn guessed_in(&self, node: NodeId) -> Option<ModuleId> {
        self.link(self.deferred[node]?)
            .guessed_in
            .map(|module| module as usize)
    }

    fn mark_real(&mut self, graph: &Graph<'_>, changes: &[ChangeId]) {
        let action = |node: NodeId| graph.index.changes.get(node).map(|change| change.action);
        let mut stack: Vec<_> = changes.iter().map(|&id| (id, Origin::Updated)).collect();
        while let Some((node, mut origin)) = stack.pop() {
            match action(node) {
                Some(action) if action.creates() => origin = Origin::New,
                // What a lookup returns need not change with an update that it waits for.
                Some(Action::Read) if origin == Origin::Updated => {
                    self.fed_by_update[node] = true;
                    continue;
                }
                _ => {}
            }
            if origin > self.origins[node] {
                self.origins[node] = origin;
                let passes =
                    |flow| flow == Flow::Value || (flow == Flow::Known && origin == Origin::New);
                let next = graph.consumers(node).filter(|&(_, flow)| passes(flow));
                stack.extend(next.map(|(to, _)| (to, origin)));
            }
        }
    }

    fn find_deferred(&mut self, graph: &Graph<'_>) {
        let changes = graph.index.changes;
        let included = || (0..changes.len()).filter(|&id| graph.included[id]);
        let is_read = |id: &ChangeId| changes[*id].action == Action::Read;
        let origins = &self.origins;
        self.links.clear();

        // First, which change each read waits for.
        let mut waits = Walk::new(graph, &mut self.links, false);
        for wanted_real in [true, false] {
            for id in included().filter(|id| !is_read(id)) {
                if wanted_real == (origins[id] != Origin::Steady) {
                    waits.start(id, None);
                }
            }
            waits.run(|_, _| true);
        }
        let waits = waits.reached;

        // Then, where each read's unknown values go.
        let mut unknowns = Walk::new(graph, &mut self.links, true);
        let follows = |to: NodeId, flow| {
            matches!(flow, Flow::Value | Flow::Guess) && origins[to] == Origin::Steady
        };
        let reads = || {
            included()
                .filter(is_read)
                .filter(|&id| origins[id] == Origin::Steady)
        };
        for id in reads() {
            if changes[id].reason != Reason::ConfigUnknown || self.fed_by_update[id] {
                unknowns.start(id, waits[id]);
            }
        }
        unknowns.run(follows);

        // A read whose argument is unknown for no visible reason counts too, unless a new resource
        // could be reaching it through a local.
        let new = included().filter(|&id| origins[id] == Origin::New);
        let doubtful = graph.spread(new, |_, flow| flow != Flow::Order);
        for id in reads().filter(|&id| !doubtful[id]) {
            unknowns.start(id, waits[id]);
            unknowns.run(follows);
        }
        self.deferred = unknowns.reached;
    }

    fn unexplained<'a>(&self, graph: &Graph<'a>, records: &Records<'a>) -> Vec<ChangeId> {
        let mut judge = records.judge(graph, self);
        let suspects = graph.suspects.iter();
        let unexplained = suspects.filter(|path| {
            self.origins[path.change] == Origin::Steady
                && (self.deferred[path.value].is_none()
                    || self
                        .guessed_in(path.value)
                        .is_some_and(|module| judge.refutes(path.change, module)))
        });
        unexplained.map(|path| path.change).collect()
    }
}

/// A breadth-first search that takes a guessed edge only when no other is left.
struct Walk<'w, 'a> {
    graph: &'w Graph<'a>,
    links: &'w mut Vec<Link>,
    reached: Vec<Option<LinkId>>,
    queue: VecDeque<NodeId>,
    carries_values: bool,
}

impl<'w, 'a> Walk<'w, 'a> {
    fn new(graph: &'w Graph<'a>, links: &'w mut Vec<Link>, carries_values: bool) -> Self {
        Self {
            graph,
            links,
            reached: vec![None; graph.nodes.len()],
            queue: VecDeque::new(),
            carries_values,
        }
    }

    fn start(&mut self, node: NodeId, link: Option<LinkId>) {
        if self.reached[node].is_none() {
            self.reached[node] = link.or_else(|| self.extend(None, node));
            self.queue.push_back(node);
        }
    }

    fn run(&mut self, follows: impl Fn(NodeId, Flow) -> bool) {
        let graph = self.graph;
        let mut guesses = VecDeque::new();
        loop {
            while let Some(from) = self.queue.pop_front() {
                for (to, flow) in graph
                    .consumers(from)
                    .filter(|&(to, flow)| follows(to, flow))
                {
                    if flow == Flow::Guess {
                        guesses.push_back((from, to));
                    } else {
                        self.visit(from, to);
                    }
                }
            }
            let Some((from, to)) = guesses.pop_front() else {
                return;
            };
            self.visit(from, to);
        }
    }

    fn visit(&mut self, from: NodeId, to: NodeId) {
        if self.reached[to].is_none() {
            self.reached[to] = self.extend(self.reached[from], to);
            self.queue.push_back(to);
        }
    }

    /// Adds a link if the node is one that a reader would recognise.
    fn extend(&mut self, previous: Option<LinkId>, node: NodeId) -> Option<LinkId> {
        let before = previous.map(|id| self.links[id as usize]);
        let mut guessed_in = before.and_then(|link| link.guessed_in);
        match self.graph.nodes[node] {
            Node::Unexported(module, _) if self.carries_values => guessed_in = Some(module as u32),
            Node::Attribute(change, _) if before.is_some_and(|link| link.node() == change) => {
                return previous;
            }
            Node::Change(_)
            | Node::Attribute(..)
            | Node::Input(..)
            | Node::Output(..)
            | Node::ModuleWait(_)
            | Node::Unexported(..) => {}
            _ => return previous,
        }
        let id = self.links.len() as LinkId;
        let length = before.map_or(1, |link| link.length + 1);
        let head = before
            .filter(|_| length > HEAD)
            .map_or(id, |link| link.head);
        self.links.push(Link {
            node: node as u32,
            previous,
            length,
            head,
            guessed_in,
        });
        Some(id)
    }
}
