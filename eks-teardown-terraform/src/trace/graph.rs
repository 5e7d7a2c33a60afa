//! The graph of what feeds what. Only the part upstream of a replacement is built.

use std::{
    collections::HashMap,
    hash::{Hash, Hasher},
};

use super::index::{ChangeId, Index, ModuleId, Symbol};
use crate::json::Raw;

pub(super) type NodeId = usize;

/// A piece of the configuration, told from others by where it stands in the input.
#[derive(Clone, Copy)]
pub(super) struct Source<'a>(pub(super) Raw<'a>);

impl PartialEq for Source<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0.text(), other.0.text())
    }
}

impl Eq for Source<'_> {}

impl Hash for Source<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.text().as_ptr().hash(state);
    }
}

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
pub(super) enum Node<'a> {
    Change(ChangeId),
    /// An attribute of a resource that is updated in place.
    Attribute(ChangeId, Symbol),
    /// Every instance of a block, and the attribute that is read if the reference shows it.
    Block(ModuleId, Symbol, Option<Symbol>),
    /// An expression, and the key of the instance if it uses that.
    Expression(ModuleId, Source<'a>, Option<Symbol>),
    /// A `depends_on` list.
    Dependencies(ModuleId, Source<'a>),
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

/// One path of `replace_paths`, by its position there, and the node that gives its value.
#[derive(Clone, Copy)]
pub(super) struct Forcing {
    pub(super) path: usize,
    pub(super) value: NodeId,
}

pub(super) struct Graph<'a> {
    pub(super) index: Index<'a>,
    /// The first nodes are the plan's changes, so a change's id is its node's too.
    pub(super) nodes: Vec<Node<'a>>,
    /// Whether each change is part of the graph.
    pub(super) included: Vec<bool>,
    /// The changes that would happen even if no value were unknown.
    pub(super) real: Vec<ChangeId>,
    /// The other replacements.
    pub(super) suspects: Vec<(ChangeId, Vec<Forcing>)>,
    ids: HashMap<Node<'a>, NodeId>,
    /// Nodes whose sources are still to be added, each with the `for_each` in scope.
    pub(super) pending: Vec<(NodeId, Raw<'a>)>,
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
            pending: Vec::new(),
            edges: Vec::new(),
            offsets: Vec::new(),
        }
    }

    pub(super) fn node(&mut self, node: Node<'a>) -> NodeId {
        self.node_with(node, Raw::default())
    }

    fn node_with(&mut self, node: Node<'a>, for_each: Raw<'a>) -> NodeId {
        if let Node::Change(id) = node {
            if !std::mem::replace(&mut self.included[id], true) {
                self.pending.push((id, for_each));
            }
            return id;
        }
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.pending.push((self.nodes.len() - 1, for_each));
            self.nodes.len() - 1
        })
    }

    /// Instances share the node of an expression that does not depend on their key.
    pub(super) fn expression(&mut self, scope: Scope<'a>, source: Raw<'a>) -> NodeId {
        let keyed = |_: &Symbol| {
            ["\"each.", "\"count."]
                .iter()
                .any(|it| source.text().contains(it))
        };
        let node = Node::Expression(scope.module, Source(source), scope.key.filter(keyed));
        self.node_with(node, scope.for_each)
    }

    pub(super) fn connect(&mut self, from: NodeId, to: NodeId, flow: Flow) {
        let (from, to) = (from as u32, to as u32);
        self.edges.push(Edge { from, to, flow });
    }

    pub(super) fn feed(&mut self, from: Node<'a>, to: NodeId, flow: Flow) {
        let from = self.node(from);
        self.connect(from, to, flow);
    }

    /// Ends the building, and readies [`Self::consumers`].
    pub(super) fn seal(&mut self) {
        (self.ids, self.pending) = Default::default();
        self.real.sort_unstable();
        self.suspects.sort_unstable_by_key(|(change, _)| *change);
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
    pub(super) fn drop_edges(&mut self) {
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
