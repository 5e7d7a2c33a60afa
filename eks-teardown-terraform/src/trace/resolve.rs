//! Turns the references of an expression into edges.

use super::{
    graph::{Flow, Graph, Node, NodeId, Scope},
    index::{ChangeId, ModuleId, Symbol},
};
use crate::{
    address::{self, Resource},
    config,
    json::{Json, Raw},
    plan::Action,
};

impl<'a> Graph<'a> {
    pub(super) fn add_dependencies(&mut self, id: NodeId, module: ModuleId, list: Raw<'a>) {
        for dependency in Json::new(list).strings() {
            if let Some((call, _)) = address::split_module(&dependency) {
                let name = self.index.symbol(call.name);
                self.feed(Node::CallContents(module, name), id, Flow::Order);
            } else {
                self.add_reference(id, Scope::of(module), &dependency);
            }
        }
    }

    pub(super) fn add_expression(&mut self, id: NodeId, scope: Scope<'a>, source: Raw<'a>) {
        for reference in config::references(source) {
            if !reference.starts_with("each.value") {
                self.add_reference(id, scope, &reference);
            } else if !scope.for_each.is_null() {
                // `for_each = aws_iam_role.all` pairs instances by key. A long expression is a
                // literal map, which does not, and would be read again for each instance.
                let value = if scope.for_each.text().len() < 1024 {
                    let paired = Scope {
                        for_each: Raw::default(),
                        ..scope
                    };
                    self.own_expression(paired, scope.for_each)
                } else {
                    self.shared_expression(scope.module, scope.for_each)
                };
                self.connect(value, id, Flow::Value);
            }
        }
    }

    /// A plan cuts a reference off at a computed index, so `x[each.key].id` reads `x`. If `x` has
    /// an instance with the key in scope, that one is taken to be meant.
    fn add_reference(&mut self, id: NodeId, scope: Scope<'a>, reference: &str) {
        let module = scope.module;
        let (first, rest) = address::split(reference);
        let (second, rest) = address::split(rest);
        match first.name {
            "each" | "count" | "path" | "terraform" | "self" => {}
            "var" => {
                let name = self.index.symbol(second.name);
                self.feed(Node::Input(module, name), id, Flow::Value);
            }
            "local" => {
                let local = self.unexported(module, &format!("local.{}", second.name));
                self.connect(local, id, Flow::Value);
            }
            "module" => {
                let name = self.index.symbol(second.name);
                let output = address::split(rest).0.name;
                let output = (!output.is_empty()).then(|| self.index.symbol(output));
                let instance = match second.key {
                    Some(_) => Some(self.index.instance(module, second)),
                    None => self.index.keyed_instance(module, name, scope.key),
                };
                let all = Node::Call(module, name, output);
                self.feed(
                    instance.map_or(all, |it| outputs_of(it, output)),
                    id,
                    Flow::Value,
                );
            }
            _ => {
                let resource = Resource::parse(reference);
                let attribute = resource.attribute.map(|name| self.index.symbol(name));
                let key = resource.key.map(|key| self.index.key(key)).or(scope.key);
                let instances = self.index.block_instances(module, resource.block);
                match (
                    key.and_then(|key| self.index.with_key(instances, key)),
                    instances,
                ) {
                    (_, []) => {}
                    (Some(change), _) => self.read_instance(id, change, attribute),
                    (None, &[change]) if resource.key.is_none() => {
                        self.read_instance(id, change, attribute)
                    }
                    (None, _) if resource.key.is_some() => {}
                    (None, _) => {
                        let block = self.index.symbol(resource.block);
                        self.feed(Node::Block(module, block, attribute), id, Flow::Value);
                    }
                }
            }
        }
    }

    pub(super) fn read_instance(&mut self, id: NodeId, from: ChangeId, attribute: Option<Symbol>) {
        let change = &self.index.changes[from];
        let unknown = || {
            let values = change.values();
            match attribute {
                Some(name) => values.attribute(&self.index.name(name)).has_unknown(),
                None => values.unknown.marks_any(),
            }
        };
        // An argument of a deferred read is known, and is listed in `after`.
        let known_argument = || {
            let listed = |name| {
                Json::new(change.diff.after)
                    .get(&self.index.name(name))
                    .is_some()
            };
            attribute.is_some_and(listed) && !unknown()
        };
        let (node, flow) = match (change.action, attribute) {
            (Action::NoOp, _) => return,
            (Action::Update, Some(name)) => (Node::Attribute(from, name), Flow::Value),
            (Action::Read, _) if !known_argument() => (Node::Change(from), Flow::Value),
            _ if unknown() => (Node::Change(from), Flow::Value),
            (action, _) if action.creates() => (Node::Change(from), Flow::Known),
            _ => (Node::Change(from), Flow::Order),
        };
        self.feed(node, id, flow);
    }
}

pub(super) fn outputs_of(module: ModuleId, output: Option<Symbol>) -> Node {
    output.map_or(Node::Outputs(module), |name| Node::Output(module, name))
}
