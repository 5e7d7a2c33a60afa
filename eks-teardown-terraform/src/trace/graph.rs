//! The graph of what feeds what. Only the part upstream of a replacement is built.

use std::collections::HashMap;

use super::index::{ChangeId, Index, ModuleId, Symbol};
use crate::json::Raw;

pub(super) type NodeId = usize;

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) module: ModuleId,
    /// The instance's own key, and what its block repeats over.
    pub(super) key: Option<Symbol>,
    pub(super) for_each: Raw<'a>,
}

impl Scope<'_> {
    pub(super) fn of(module: ModuleId) -> Self {
        Self {
            module,
            key: None,
            for_each: Raw::default(),
        }
    }
}

/// Nodes that stand for many things keep the edges in proportion to the plan's size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Change(ChangeId),
    /// An attribute of a resource that is updated in place.
    Attribute(ChangeId, Symbol),
    /// Every instance of a block, and the attribute that is read if the reference shows it.
    Block(ModuleId, Symbol, Option<Symbol>),
    /// An expression, or a `depends_on` list.
    Source,
    Input(ModuleId, Symbol),
    Output(ModuleId, Symbol),
    /// Every output of one instance.
    Outputs(ModuleId),
    /// One output, or all, of every instance of a module call.
    Call(ModuleId, Symbol, Option<Symbol>),
    /// Everything in one instance, and in every instance of a call, as `depends_on` means it.
    Contents(ModuleId),
    CallContents(ModuleId, Symbol),
    /// The `depends_on` of a module and of the modules around it.
    Enclosing(ModuleId),
    /// The `depends_on` of one module.
    ModuleWait(ModuleId),
    /// A local, or an attribute whose expression the plan leaves out.
    Unexported(ModuleId, Symbol),
    /// All that such an expression could refer to.
    Reachable(ModuleId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// The value itself, known or not.
    Value,
    /// A known value of a resource that is created or replaced.
    Known,
    /// Only the order of operations.
    Order,
    /// A value that may flow, for all that the plan shows.
    Guess,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    from: u32,
    to: u32,
    flow: Flow,
}

/// A node whose sources are still to be added.
pub(super) enum Task<'a> {
    Node(NodeId),
    Expression(NodeId, Scope<'a>, Raw<'a>),
    Dependencies(NodeId, ModuleId, Raw<'a>),
}

/// A path that forces a replacement, by its position in `replace_paths`, and the node of its value.
#[derive(Clone, Copy)]
pub(super) struct Forcing {
    pub(super) change: ChangeId,
    pub(super) path: usize,
    pub(super) value: NodeId,
}

pub(super) struct Graph<'a> {
    pub(super) index: Index<'a>,
    /// The first nodes are the plan's changes, so a change's id is its node's too.
    pub(super) nodes: Vec<Node>,
    /// Whether each change is part of the graph.
    pub(super) included: Vec<bool>,
    /// The changes that would happen even if no value were unknown.
    pub(super) real: Vec<ChangeId>,
    /// The paths of the other replacements.
    pub(super) suspects: Vec<Forcing>,
    ids: HashMap<Node, NodeId>,
    /// The sources that instances share, each told by where it stands in the input.
    shared: HashMap<(ModuleId, *const u8), NodeId>,
    pub(super) pending: Vec<Task<'a>>,
    edges: Vec<Edge>,
    /// Where each node's edges start, once they are sorted.
    offsets: Vec<u32>,
}

impl<'a> Graph<'a> {
    pub(super) fn new(index: Index<'a>) -> Self {
        let changes = index.changes.len();
        Self {
            index,
            nodes: (0..changes).map(Node::Change).collect(),
            included: vec![false; changes],
            real: Vec::new(),
            suspects: Vec::new(),
            ids: HashMap::new(),
            shared: HashMap::new(),
            pending: Vec::new(),
            edges: Vec::new(),
            offsets: Vec::new(),
        }
    }

    pub(super) fn node(&mut self, node: Node) -> NodeId {
        if let Node::Change(id) = node {
            if !std::mem::replace(&mut self.included[id], true) {
                self.pending.push(Task::Node(id));
            }
            return id;
        }
        *self.ids.entry(node).or_insert_with(|| {
            self.pending.push(Task::Node(self.nodes.len()));
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn source(
        &mut self,
        shared: Option<(ModuleId, Raw<'a>)>,
        task: impl FnOnce(NodeId) -> Task<'a>,
    ) -> NodeId {
        let next = self.nodes.len();
        let key = shared.map(|(module, source)| (module, source.text().as_ptr()));
        let id = key.map_or(next, |key| *self.shared.entry(key).or_insert(next));
        if id == next {
            self.nodes.push(Node::Source);
            self.pending.push(task(id));
        }
        id
    }

    /// Instances share the node of an expression that does not depend on their key.
    pub(super) fn expression(&mut self, scope: Scope<'a>, source: Raw<'a>) -> NodeId {
        let uses_key = || {
            ["\"each.", "\"count."]
                .iter()
                .any(|it| source.text().contains(it))
        };
        if scope.key.is_some() && !uses_key() {
            return self.shared_expression(scope.module, source);
        }
        self.own_expression(scope, source)
    }

    pub(super) fn own_expression(&mut self, scope: Scope<'a>, source: Raw<'a>) -> NodeId {
        self.source(None, |id| Task::Expression(id, scope, source))
    }

    pub(super) fn shared_expression(&mut self, module: ModuleId, source: Raw<'a>) -> NodeId {
        self.source(Some((module, source)), |id| {
            Task::Expression(id, Scope::of(module), source)
        })
    }

    /// Makes a node wait for what a `depends_on` lists.
    pub(super) fn wait_for(&mut self, id: NodeId, module: ModuleId, list: Raw<'a>) {
        if !list.is_null() {
            let list = self.source(Some((module, list)), |id| {
                Task::Dependencies(id, module, list)
            });
            self.connect(list, id, Flow::Order);
        }
    }

    pub(super) fn connect(&mut self, from: NodeId, to: NodeId, flow: Flow) {
        let (from, to) = (from as u32, to as u32);
        self.edges.push(Edge { from, to, flow });
    }

    pub(super) fn feed(&mut self, from: Node, to: NodeId, flow: Flow) {
        let from = self.node(from);
        self.connect(from, to, flow);
    }

    /// Ends the building, and readies [`Self::consumers`].
    pub(super) fn seal(&mut self) {
        (self.ids, self.shared, self.pending) = Default::default();
        self.real.sort_unstable();
        self.suspects.sort_by_key(|path| path.change);
        self.edges.sort_by_key(|edge| edge.from);
        self.offsets = vec![0; self.nodes.len() + 1];
        for edge in &self.edges {
            self.offsets[edge.from as usize + 1] += 1;
        }
        for node in 0..self.nodes.len() {
            self.offsets[node + 1] += self.offsets[node];
        }
    }

    /// Frees what only the searches need, before the findings take their room.
    pub(super) fn shrink(&mut self) {
        self.index.shrink();
        (self.edges, self.offsets, self.real) = Default::default();
    }

    pub(super) fn consumers(&self, node: NodeId) -> impl Iterator<Item = (NodeId, Flow)> {
        let edges = &self.edges[self.offsets[node] as usize..self.offsets[node + 1] as usize];
        edges.iter().map(|edge| (edge.to as usize, edge.flow))
    }

    /// Marks all that can be reached from `seeds` over the edges that `follows` accepts.
    pub(super) fn spread(
        &self,
        seeds: impl Iterator<Item = NodeId>,
        follows: impl Fn(NodeId, Flow) -> bool,
    ) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        let mut stack: Vec<_> = seeds.collect();
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut marked[node], true) {
                let next = self.consumers(node).filter(|&(to, flow)| follows(to, flow));
                stack.extend(next.map(|(to, _)| to));
            }
        }
        marked
    }
}
