//! Tests a guess across a local against the dependencies that the state records.
//!
//! Terraform records all that a resource depends on, through locals too, and brings the record up
//! to date when it refreshes. The record does not say which attribute needs what.

use std::{
    borrow::Cow,
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use super::{
    flow::{LinkId, Origin, Verdicts},
    graph::Graph,
    index::{ChangeId, ModuleId},
};
use crate::{
    address::{self, Resource},
    config,
    json::{Json, Raw},
    plan::{Action, Change, Plan},
};

pub(super) struct Records<'a> {
    plan: &'a Plan<'a>,
    by_address: OnceCell<HashMap<&'a str, Raw<'a>>>,
}

impl<'a> Records<'a> {
    pub(super) fn new(plan: &'a Plan<'a>) -> Self {
        Self {
            plan,
            by_address: OnceCell::new(),
        }
    }

    fn raw(&self, change: &Change<'_>) -> Raw<'a> {
        let by_address = self.by_address.get_or_init(|| {
            let resources = self.plan.prior_state.values.resources();
            let recorded = resources.filter(|resource| !resource.depends_on.is_null());
            recorded
                .map(|resource| (&*resource.address, resource.depends_on))
                .collect()
        });
        by_address
            .get(&*change.address)
            .copied()
            .unwrap_or_default()
    }

    /// The blocks that a resource depends on, with module paths and without keys.
    pub(super) fn of(&self, change: &Change<'_>) -> Vec<Cow<'a, str>> {
        Json::new(self.raw(change)).strings().collect()
    }

    pub(super) fn judge<'j>(
        &'j self,
        graph: &'j Graph<'a>,
        verdicts: &'j Verdicts,
    ) -> Judge<'j, 'a> {
        Judge {
            records: self,
            graph,
            verdicts,
            blocks: OnceCell::new(),
            refuted: HashMap::new(),
            reads: HashMap::new(),
        }
    }
}

/// What is true of some instance of a block.
#[derive(Clone, Copy, Default)]
struct Facts {
    deferred_read: bool,
    new: bool,
    really_unknown: bool,
}

pub(super) struct Judge<'j, 'a> {
    records: &'j Records<'a>,
    graph: &'j Graph<'a>,
    verdicts: &'j Verdicts,
    blocks: OnceCell<HashMap<String, Facts>>,
    /// Instances of one block have the same record, and so the same answers.
    refuted: HashMap<(&'a str, &'a str, ModuleId), bool>,
    reads: HashMap<(&'a str, ModuleId), Option<LinkId>>,
}

impl Judge<'_, '_> {
    fn facts(&self, block: &str) -> Facts {
        let blocks = self.blocks.get_or_init(|| {
            let mut blocks = HashMap::<_, Facts>::new();
            let changes = self.graph.index.changes.iter().enumerate();
            for (id, change) in changes.filter(|&(id, _)| self.graph.included[id]) {
                let origin = self.verdicts.origins[id];
                let facts = blocks
                    .entry(address::without_keys(&change.address))
                    .or_default();
                facts.deferred_read |=
                    change.action == Action::Read && self.verdicts.deferred[id].is_some();
                facts.new |= origin == Origin::New && change.action != Action::Update;
                facts.really_unknown |=
                    origin != Origin::Steady && change.diff.after_unknown.may_mark();
            }
            blocks
        });
        blocks.get(block).copied().unwrap_or_default()
    }

    /// Whether the record shows a better cause than a deferred read for a local of `module`.
    pub(super) fn refutes(&mut self, change: ChangeId, module: ModuleId) -> bool {
        let change = &self.graph.index.changes[change];
        let record = self.records.raw(change);
        if record.is_null() {
            return false;
        }
        let key = (record.text(), change.resource().block, module);
        if let Some(&known) = self.refuted.get(&key) {
            return known;
        }
        let record = self.records.of(change);
        let refuted = if record.iter().any(|block| self.facts(block).deferred_read) {
            // A new resource that no visible expression accounts for must come in through a local.
            let path = address::without_keys(&self.graph.index.modules[module].prefix);
            let shown = OnceCell::new();
            record.iter().any(|block| {
                self.facts(block).new
                    && address::split_path(block).0 == path
                    && !shown
                        .get_or_init(|| self.shown(change, &record))
                        .contains(&**block)
            })
        } else {
            record.iter().any(|block| self.facts(block).really_unknown)
        };
        self.refuted.insert(key, refuted);
        refuted
    }

    /// The blocks that the resource, its dependencies and the module calls around them name.
    fn shown(&self, change: &Change<'_>, record: &[Cow<'_, str>]) -> HashSet<String> {
        let mut shown = HashSet::new();
        let mut add = |path: &str, sources: [Raw<'_>; 3]| {
            for reference in sources.into_iter().flat_map(config::references) {
                shown.insert(format!("{path}{}", Resource::parse(&reference).block));
            }
        };
        let own = address::without_keys(&change.address);
        let mut calls = HashSet::new();
        for block in record.iter().map(|block| &**block).chain([&*own]) {
            let (mut config, mut rest) = (self.graph.index.modules[0].config, block);
            let up_to = |rest: &str| &block[..block.len() - rest.len()];
            while let Some((segment, after)) = address::split_module(rest) {
                let call = config.and_then(|config| config.call(segment.name));
                if let Some(call) = call.filter(|_| calls.insert(up_to(after))) {
                    add(
                        up_to(rest),
                        [
                            call.expressions.raw(),
                            call.for_each_expression,
                            call.depends_on,
                        ],
                    );
                }
                (config, rest) = (call.map(|call| &call.module), after);
            }
            if let Some(found) = config.and_then(|config| config.block(rest)) {
                add(
                    up_to(rest),
                    [
                        found.expressions,
                        found.for_each_expression,
                        found.depends_on,
                    ],
                );
            }
        }
        shown
    }

    /// The chain of a deferred read in `module` that the resource is recorded to depend on. Of
    /// several, the one furthest downstream, as a record also lists what that one depends on.
    pub(super) fn likely_read(&mut self, change: ChangeId, module: ModuleId) -> Option<LinkId> {
        let (index, verdicts) = (&self.graph.index, self.verdicts);
        let record = self.records.raw(&index.changes[change]);
        *self
            .reads
            .entry((record.text(), module))
            .or_insert_with(|| {
                let path = address::without_keys(&index.modules[module].prefix);
                let record = self.records.of(&index.changes[change]);
                let blocks = record.iter().filter_map(|block| block.strip_prefix(&*path));
                let reads = blocks.filter(|block| block.starts_with("data."));
                let links = reads.filter_map(|block| {
                    let mut instances = index.block_instances(module, block).iter();
                    instances.find_map(|&id| {
                        verdicts.deferred[id].filter(|_| verdicts.guessed_in(id).is_none())
                    })
                });
                links.max_by_key(|&link| verdicts.link(link).length)
            })
    }
}
