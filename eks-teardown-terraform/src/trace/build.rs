//! Adds each node's sources to the graph, from the plan's configuration and its changes.

use std::collections::HashMap;

use super::{
    graph::{Flow, Forcing, Graph, Node, NodeId, Scope, Source},
    index::{ChangeId, ModuleId, Symbol},
};
use crate::{
    address::{self, Resource},
    config,
    diff::Delta,
    json::{Json, Raw},
    plan::{Action, Change},
};

/// Whether a replacement is forced by unknown values and by nothing else.
pub(super) fn forced_by_unknowns(change: &Change<'_>) -> bool {
    if !change.action.replaces() || change.reason.demand().is_some() {
        return false;
    }
    let (paths, values) = (Json::new(change.diff.replace_paths), change.values());
    let unknown = |path: &Json<'_>| {
        let value = values.at(path);
        let new_member = path.items().len() > 1 && value.before.is_none();
        value.has_unknown() && !new_member && value.delta() == Delta::Unknown
    };
    paths.items().len() > 0 && paths.items().all(unknown)
}

/// The created resources by type and name, for the data sources that look them up.
type Created<'a> = HashMap<(&'a str, String), ChangeId>;

impl<'a> Graph<'a> {
    /// Works from a list and not by recursion, since a chain can be as long as the plan.
    pub(super) fn build(&mut self) {
        let created = self.created();
        while let Some((id, for_each)) = self.pending.pop() {
            match self.nodes[id] {
                Node::Change(change) => self.add_change(change, &created),
                Node::Attribute(change, name) => self.add_attribute(id, change, name),
                Node::Block(module, block, attribute) => {
                    let block = self.index.name(block);
                    for change in self.index.block_instances(module, &block).to_vec() {
                        self.read_instance(id, change, attribute);
                    }
                }
                Node::Expression(module, source, key) => {
                    self.add_expression(
                        id,
                        Scope {
                            module,
                            key,
                            for_each,
                        },
                        source.0,
                    );
                }
                Node::Dependencies(module, list) => self.add_dependencies(id, module, list.0),
                Node::Input(module, name) => {
                    let name = self.index.name(name);
                    let call = self.index.modules[module].call;
                    if let Some(input) = call.and_then(|call| call.expressions.get(&name)) {
                        self.feed_from_caller(id, module, input.raw(), Flow::Value);
                    }
                }
                Node::Output(module, name) => self.add_output(id, module, name),
                Node::Outputs(module) => self.feed_outputs(id, module, Flow::Value),
                Node::Call(parent, name, output) => {
                    for module in self.index.call_instances(parent, name) {
                        self.feed(outputs_of(module, output), id, Flow::Value);
                    }
                }
                Node::Contents(module) => self.add_contents(id, module),
                Node::CallContents(parent, name) => {
                    for module in self.index.call_instances(parent, name) {
                        self.feed(Node::Contents(module), id, Flow::Order);
                    }
                }
                Node::Enclosing(module) => {
                    if let Some(parent) = self.index.modules[module].parent {
                        self.feed(Node::ModuleWait(module), id, Flow::Order);
                        self.feed(Node::Enclosing(parent), id, Flow::Order);
                    }
                }
                Node::ModuleWait(module) => {
                    let module = &self.index.modules[module];
                    if let (Some(parent), Some(call)) = (module.parent, module.call) {
                        self.wait_for(id, parent, call.depends_on);
                    }
                }
                Node::Unexported(module, _) => self.feed(Node::Reachable(module), id, Flow::Guess),
                Node::Reachable(module) => self.add_reachable(id, module),
            }
        }
        self.seal();
    }

    fn created(&self) -> Created<'a> {
        let changes = self.index.changes;
        let reads = changes
            .iter()
            .filter(|change| change.action == Action::Read);
        let read: std::collections::HashSet<_> = reads.map(|read| read.resource().kind).collect();
        let created = changes
            .iter()
            .enumerate()
            .filter(|(_, change)| change.action.creates());
        let named = created.filter_map(|(id, change)| {
            let kind = change.managed_kind().filter(|kind| read.contains(kind))?;
            Some(((kind, planned_name(change)?), id))
        });
        named.collect()
    }

    fn scope_of(&self, change: ChangeId) -> (Scope<'a>, Option<&'a config::Block<'a>>) {
        let (module, key) = self.index.places[change];
        let block = self.index.block_of(change);
        let for_each = block
            .map(|block| block.for_each_expression)
            .unwrap_or_default();
        (
            Scope {
                module,
                key,
                for_each,
            },
            block,
        )
    }

    fn unexported(&mut self, module: ModuleId, name: &str) -> NodeId {
        let name = self.index.symbol(name);
        self.node(Node::Unexported(module, name))
    }

    /// The node that gives a top-level argument its value.
    pub(super) fn argument(&mut self, change: ChangeId, name: &str) -> NodeId {
        let (scope, block) = self.scope_of(change);
        let expressions = Json::new(block.map(|block| block.expressions).unwrap_or_default());
        match expressions.get(name) {
            Some(expression) => self.expression(scope, expression.raw()),
            None => self.unexported(scope.module, self.index.changes[change].resource().block),
        }
    }

    fn add_change(&mut self, id: ChangeId, created: &Created<'a>) {
        let change = &self.index.changes[id];
        let explained = match change.action {
            Action::Read => return self.add_read(id, created),
            Action::Update => self.add_update(id),
            _ => forced_by_unknowns(change) && self.add_replacement(id),
        };
        if !explained {
            self.real.push(id);
        }
    }

    fn add_replacement(&mut self, id: ChangeId) -> bool {
        let change = &self.index.changes[id];
        let (scope, block) = self.scope_of(id);
        let expressions = Json::new(block.map(|block| block.expressions).unwrap_or_default());
        let values = change.values();
        let mut forcing = Vec::with_capacity(1);
        for (path, steps) in Json::new(change.diff.replace_paths).items().enumerate() {
            let value = match config::expression_at(&expressions, steps) {
                Some(expression) => self.expression(scope, expression),
                None if block.is_none()
                    || in_dynamic_block(&expressions, &values.before, steps) =>
                {
                    self.unexported(scope.module, change.resource().block)
                }
                // Nobody sets it: the provider computes it anew because of the other paths.
                None => continue,
            };
            self.connect(value, id, Flow::Value);
            forcing.push(Forcing { path, value });
        }
        let explained = !forcing.is_empty();
        self.suspects.extend(explained.then_some((id, forcing)));
        explained
    }

    /// Returns whether the update is made of unknown arguments alone.
    fn add_update(&mut self, id: ChangeId) -> bool {
        let (scope, block) = self.scope_of(id);
        let expressions = Json::new(block.map(|block| block.expressions).unwrap_or_default());
        let mut explained = false;
        let mut changed = false;
        for (name, delta) in self.index.changes[id].values().deltas() {
            changed |= delta == Delta::Changed;
            if let (Delta::Unknown, Some(expression)) = (delta, expressions.get(name)) {
                let value = self.expression(scope, expression.raw());
                self.connect(value, id, Flow::Value);
                explained = true;
            }
        }
        explained && !changed
    }

    fn add_attribute(&mut self, id: NodeId, change: ChangeId, name: Symbol) {
        let name = self.index.name(name);
        let values = self.index.changes[change].values();
        let (scope, block) = self.scope_of(change);
        let expressions = Json::new(block.map(|block| block.expressions).unwrap_or_default());
        let flow = match (values.attribute(&name).delta(), expressions.get(&name)) {
            (Delta::Same, _) => Flow::Order,
            (Delta::Unknown, Some(expression)) => {
                let value = self.expression(scope, expression.raw());
                self.connect(value, id, Flow::Value);
                Flow::Order
            }
            _ => Flow::Value,
        };
        self.feed(Node::Change(change), id, flow);
    }

    fn add_read(&mut self, id: ChangeId, created: &Created<'a>) {
        let change = &self.index.changes[id];
        let kind = change.resource().kind;
        let (scope, block) = self.scope_of(id);
        if self.index.modules[scope.module].parent.is_some() {
            self.feed(Node::Enclosing(scope.module), id, Flow::Order);
        }
        // A data source that looks up a new resource gives that resource's values, however it is
        // told which one.
        let name = if created.is_empty() {
            None
        } else {
            planned_name(change)
        };
        if let Some(&found) = name.and_then(|name| created.get(&(kind, name))) {
            self.feed(Node::Change(found), id, Flow::Known);
        }
        let Some(block) = block else { return };
        for source in [
            block.expressions,
            block.for_each_expression,
            block.count_expression,
        ] {
            if !source.is_null() {
                let value = self.expression(scope, source);
                let is_argument = Source(source) == Source(block.expressions);
                self.connect(
                    value,
                    id,
                    if is_argument {
                        Flow::Value
                    } else {
                        Flow::Order
                    },
                );
            }
        }
        self.wait_for(id, scope.module, block.depends_on);
        for dependency in Json::new(block.depends_on).strings() {
            let resource = Resource::parse(&dependency);
            let lists_them = matches!(kind.strip_prefix(resource.kind), Some("" | "s"));
            if lists_them && !dependency.starts_with("data.") && planned_name(change).is_none() {
                let block = self.index.symbol(resource.block);
                self.feed(Node::Block(scope.module, block, None), id, Flow::Known);
            }
        }
    }

    fn wait_for(&mut self, id: NodeId, module: ModuleId, list: Raw<'a>) {
        if !list.is_null() {
            self.feed(Node::Dependencies(module, Source(list)), id, Flow::Order);
        }
    }

    fn add_dependencies(&mut self, id: NodeId, module: ModuleId, list: Raw<'a>) {
        for dependency in Json::new(list).strings() {
            if let Some((call, _)) = address::split_module(&dependency) {
                let name = self.index.symbol(call.name);
                self.feed(Node::CallContents(module, name), id, Flow::Order);
            } else {
                self.add_reference(id, Scope::of(module), &dependency);
            }
        }
    }

    fn add_expression(&mut self, id: NodeId, scope: Scope<'a>, source: Raw<'a>) {
        for reference in config::references(source) {
            if !reference.starts_with("each.value") {
                self.add_reference(id, scope, &reference);
            } else if !scope.for_each.is_null() {
                // `for_each = aws_iam_role.all` pairs instances by key. A long expression is a
                // literal map, which does not, and would be read again for each instance.
                let key = scope.key.filter(|_| scope.for_each.text().len() < 1024);
                self.feed(
                    Node::Expression(scope.module, Source(scope.for_each), key),
                    id,
                    Flow::Value,
                );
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

    fn read_instance(&mut self, id: NodeId, from: ChangeId, attribute: Option<Symbol>) {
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

    fn feed_from_caller(&mut self, id: NodeId, module: ModuleId, source: Raw<'a>, flow: Flow) {
        let module = &self.index.modules[module];
        if let (Some(parent), Some(call)) = (module.parent, module.call) {
            let scope = Scope {
                module: parent,
                key: module.key,
                for_each: call.for_each_expression,
            };
            let value = self.expression(scope, source);
            self.connect(value, id, flow);
        }
    }

    fn add_output(&mut self, id: NodeId, module: ModuleId, name: Symbol) {
        let config = self.index.modules[module].config;
        let Some(output) = config.and_then(|config| config.outputs.get(&self.index.name(name)))
        else {
            return;
        };
        let output = Json::new(output.raw());
        if let Some(expression) = output.get("expression") {
            self.add_expression(id, Scope::of(module), expression.raw());
        }
        if let Some(list) = output.get("depends_on") {
            self.wait_for(id, module, list.raw());
        }
    }

    fn feed_outputs(&mut self, id: NodeId, module: ModuleId, flow: Flow) {
        let config = self.index.modules[module].config;
        for (name, _) in config.iter().flat_map(|config| config.outputs.fields()) {
            let name = self.index.symbol(name);
            self.feed(Node::Output(module, name), id, flow);
        }
    }

    fn feed_changes_and_inputs(&mut self, id: NodeId, module: ModuleId, flow: Flow) {
        for change in self.index.modules[module].changes.clone() {
            self.feed(Node::Change(change), id, flow);
        }
        let call = self.index.modules[module].call;
        for (name, _) in call.iter().flat_map(|call| call.expressions.fields()) {
            let name = self.index.symbol(name);
            self.feed(Node::Input(module, name), id, flow);
        }
    }

    /// To depend on a module is to depend on all that it depends on.
    fn add_contents(&mut self, id: NodeId, module: ModuleId) {
        self.feed_changes_and_inputs(id, module, Flow::Order);
        self.feed(Node::ModuleWait(module), id, Flow::Order);
        for child in self.index.modules[module].children.clone() {
            self.feed(Node::Contents(child), id, Flow::Order);
        }
    }

    fn add_reachable(&mut self, id: NodeId, module: ModuleId) {
        self.feed_changes_and_inputs(id, module, Flow::Guess);
        let config = self.index.modules[module].config;
        for (name, _) in config.iter().flat_map(|config| &config.module_calls) {
            let name = self.index.symbol(name);
            for child in self.index.call_instances(module, name) {
                self.feed_outputs(id, child, Flow::Guess);
            }
        }
    }
}

fn outputs_of<'a>(module: ModuleId, output: Option<Symbol>) -> Node<'a> {
    output.map_or(Node::Outputs(module), |name| Node::Output(module, name))
}

fn planned_name(change: &Change<'_>) -> Option<String> {
    change.values().attribute("name").new_text().map(Into::into)
}

/// Whether the first step of `path` that has no expression holds nested blocks, or is one.
fn in_dynamic_block(expressions: &Json<'_>, before: &Json<'_>, path: &Json<'_>) -> bool {
    let (mut expression, mut value) = (expressions, Some(before));
    for step in path.items() {
        value = value.and_then(|value| value.at(step));
        match expression.at(step) {
            Some(next) => expression = next,
            None if expression.is_array() => return true,
            None => {
                return value.is_some_and(|it| it.is_array() && it.items().all(Json::is_object));
            }
        }
    }
    false
}
