//! Finds a plan's changes by module instance, block and key.

use std::{collections::HashMap, rc::Rc};

use crate::{
    address::{self, Resource, Segment},
    config::{self, Block, Call},
    plan::{Action, Change, Plan},
};

pub(super) type ChangeId = usize;
pub(super) type ModuleId = usize;
const ROOT: ModuleId = 0;

/// A name or a key, by number. References are parsed from text that does not outlive them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Symbol(u32);

/// One instance of a module.
pub(super) struct Module<'a> {
    pub(super) parent: Option<ModuleId>,
    /// Its address with a trailing dot, or nothing for the root.
    pub(super) prefix: String,
    pub(super) key: Option<Symbol>,
    pub(super) call: Option<&'a Call<'a>>,
    pub(super) config: Option<&'a config::Module<'a>>,
    /// The changes other than no-ops.
    pub(super) changes: Vec<ChangeId>,
    pub(super) children: Vec<ModuleId>,
}

pub(super) struct Index<'a> {
    pub(super) changes: &'a [Change<'a>],
    pub(super) modules: Vec<Module<'a>>,
    /// Each change's module and key.
    pub(super) places: Vec<(ModuleId, Option<Symbol>)>,
    /// The changes by block and key. Deposed objects are left out, as nothing can refer to them.
    by_block: Vec<ChangeId>,
    /// Each block's number, and where each number's changes start in `by_block`.
    blocks: HashMap<(ModuleId, &'a str), u32>,
    starts: Vec<u32>,
    calls: HashMap<(ModuleId, Symbol), Vec<ModuleId>>,
    instances: HashMap<(ModuleId, Symbol, Option<Symbol>), ModuleId>,
    symbols: HashMap<Rc<str>, Symbol>,
    names: Vec<Rc<str>>,
}

impl<'a> Index<'a> {
    pub(super) fn new(plan: &'a Plan<'a>) -> Self {
        let root = Module {
            parent: None,
            prefix: String::new(),
            key: None,
            call: None,
            config: plan.configuration.as_ref().map(|it| &it.root_module),
            changes: Vec::new(),
            children: Vec::new(),
        };
        let mut index = Self {
            changes: plan.changes(),
            modules: vec![root],
            places: Vec::with_capacity(plan.changes().len()),
            by_block: Vec::new(),
            blocks: HashMap::with_capacity(plan.changes().len()),
            starts: Vec::new(),
            calls: HashMap::new(),
            instances: HashMap::new(),
            symbols: HashMap::new(),
            names: Vec::new(),
        };
        let mut last = ("", ROOT);
        let mut sorted = Vec::with_capacity(plan.changes().len());
        for (id, change) in plan.changes().iter().enumerate() {
            let (path, rest) = change.split_address();
            if path != last.0 {
                last = (path, index.module_at(path));
            }
            let (module, resource) = (last.1, Resource::parse(rest));
            let key = resource.key.map(|key| index.key(key));
            index.places.push((module, key));
            if change.action != Action::NoOp {
                index.modules[module].changes.push(id);
            }
            if change.deposed.is_none() {
                let next = index.blocks.len() as u32;
                let block = *index.blocks.entry((module, resource.block)).or_insert(next);
                sorted.push((block, key.map(|key| key.0), id));
            }
        }
        sorted.sort();
        index.blocks.shrink_to_fit();
        index.starts.push(0);
        for block in sorted.chunk_by(|left, right| left.0 == right.0) {
            index.by_block.extend(block.iter().map(|&(_, _, id)| id));
            index.starts.push(index.by_block.len() as u32);
        }
        index
    }

    /// Keeps only what words a chain: addresses, names, and the data sources by block.
    pub(super) fn shrink(&mut self) {
        (self.places, self.calls, self.instances, self.symbols) = Default::default();
        for module in &mut self.modules {
            (module.changes, module.children) = Default::default();
        }
        self.blocks
            .retain(|(_, block), _| block.starts_with("data."));
        self.blocks.shrink_to_fit();
    }

    fn module_at(&mut self, mut path: &str) -> ModuleId {
        let mut module = ROOT;
        // A configuration cannot be nested this deep, and each level copies the address so far.
        for _ in 0..64 {
            let Some((segment, rest)) = address::split_module(path) else {
                break;
            };
            module = self.instance(module, segment);
            path = rest;
        }
        module
    }

    /// The instance of a module call. It is added if new: a module may have no resources.
    pub(super) fn instance(&mut self, parent: ModuleId, segment: Segment<'_>) -> ModuleId {
        let name = self.symbol(segment.name);
        let key = segment.key.map(|key| self.key(key));
        if let Some(known) = self.keyed_instance(parent, name, key) {
            return known;
        }
        let id = self.modules.len();
        let outer = &mut self.modules[parent];
        outer.children.push(id);
        let call = outer.config.and_then(|config| config.call(segment.name));
        let brackets = segment
            .key
            .map(|key| format!("[{key}]"))
            .unwrap_or_default();
        let prefix = format!("{}module.{}{brackets}.", outer.prefix, segment.name);
        self.modules.push(Module {
            parent: Some(parent),
            prefix,
            key,
            call,
            config: call.map(|call| &call.module),
            changes: Vec::new(),
            children: Vec::new(),
        });
        self.instances.insert((parent, name, key), id);
        self.calls.entry((parent, name)).or_default().push(id);
        id
    }

    pub(super) fn keyed_instance(
        &self,
        parent: ModuleId,
        name: Symbol,
        key: Option<Symbol>,
    ) -> Option<ModuleId> {
        self.instances.get(&(parent, name, key)).copied()
    }

    /// Every instance of a module call, or one that stands for them if none has a resource.
    pub(super) fn call_instances(&mut self, parent: ModuleId, name: Symbol) -> Vec<ModuleId> {
        if let Some(known) = self.calls.get(&(parent, name)) {
            return known.clone();
        }
        let name = self.name(name);
        vec![self.instance(
            parent,
            Segment {
                name: &name,
                key: None,
            },
        )]
    }

    pub(super) fn block_instances(&self, module: ModuleId, block: &str) -> &[ChangeId] {
        let blocks: &HashMap<(ModuleId, &str), u32> = &self.blocks;
        blocks.get(&(module, block)).map_or(&[], |&number| {
            let number = number as usize;
            &self.by_block[self.starts[number] as usize..self.starts[number + 1] as usize]
        })
    }

    pub(super) fn with_key(&self, instances: &[ChangeId], key: Symbol) -> Option<ChangeId> {
        let found =
            instances.binary_search_by_key(&Some(key.0), |&id| self.places[id].1.map(|key| key.0));
        found.ok().map(|position| instances[position])
    }

    pub(super) fn block_of(&self, change: ChangeId) -> Option<&'a Block<'a>> {
        let config = self.modules[self.places[change].0].config?;
        config.block(self.changes[change].resource().block)
    }

    pub(super) fn key(&mut self, quoted: &str) -> Symbol {
        self.symbol(&address::unquote(quoted))
    }

    pub(super) fn symbol(&mut self, name: &str) -> Symbol {
        if let Some(&known) = self.symbols.get(name) {
            return known;
        }
        // The size limit on the input keeps every count far below 2^32.
        let symbol = Symbol(self.names.len() as u32);
        let name = Rc::<str>::from(name);
        self.names.push(name.clone());
        self.symbols.insert(name, symbol);
        symbol
    }

    pub(super) fn name(&self, symbol: Symbol) -> Rc<str> {
        self.names[symbol.0 as usize].clone()
    }
}
