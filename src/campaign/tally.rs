//! The sum of many seeds: what went wrong, and how often each thing really occurred.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Trial;
use super::oracle::{Excuse, Rule, Violation};

/// What a count is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Excused,
    Flow,
    Command,
    Ending,
    Guard,
    Rerun,
    Fault,
    Successor,
    Option,
    Cluster,
    Kubernetes,
    Bystander,
    Kept,
    Obstacle,
    Write,
}

type Label = (Topic, Cow<'static, str>);

/// What occurred in one seed.
#[derive(Debug, Default)]
pub(super) struct Counts(BTreeMap<Label, u64>);

impl Counts {
    pub(super) fn add(&mut self, topic: Topic, label: impl Into<Cow<'static, str>>) {
        self.add_many(topic, label, 1);
    }

    pub(super) fn add_many(
        &mut self,
        topic: Topic,
        label: impl Into<Cow<'static, str>>,
        times: u64,
    ) {
        if times > 0 {
            *self.0.entry((topic, label.into())).or_default() += times;
        }
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|(_, label)| label.as_ref())
    }
}

/// The sum of many seeds. `Display` gives it as Markdown tables.
#[derive(Debug, Default)]
pub struct Tally {
    seeds: u64,
    calls: u64,
    /// In how many seeds each thing occurred, and how often in all.
    counts: BTreeMap<Label, (u64, u64)>,
    excused: BTreeMap<Excuse, u64>,
    failures: BTreeMap<u64, Vec<Violation>>,
}

impl Tally {
    /// Adds one seed.
    pub fn add(&mut self, trial: Trial) {
        self.seeds += 1;
        self.calls += trial.calls.len() as u64;
        for (label, times) in trial.findings.counts.0 {
            let count = self.counts.entry(label).or_default();
            *count = (count.0 + 1, count.1 + times);
        }
        for excuse in BTreeSet::from_iter(trial.findings.excuses) {
            *self.excused.entry(excuse).or_default() += 1;
        }
        if !trial.findings.violations.is_empty() {
            self.failures.insert(trial.seed, trial.findings.violations);
        }
    }

    /// In how many seeds this occurred, by the first two columns of the second table.
    pub fn seeds_with(&self, topic: &str, label: &str) -> u64 {
        let found = self
            .counts
            .iter()
            .find(|((about, what), _)| format!("{about:?}") == topic && what == label);
        found.map_or(0, |(_, (seeds, _))| *seeds)
    }

    /// The violations, grouped by likeness: a paragraph for each group, with its seeds.
    pub fn failures(&self) -> Vec<String> {
        let mut groups: BTreeMap<_, (&Violation, Vec<u64>)> = BTreeMap::new();
        for (seed, violations) in &self.failures {
            // What follows the first is most often its consequence.
            let first = &violations[0];
            groups
                .entry((first.rule, &first.pattern))
                .or_insert((first, Vec::new()))
                .1
                .push(*seed);
        }
        let describe = |(first, seeds): (&Violation, Vec<u64>)| {
            format!(
                "{} seeds, first {:?}: {first}",
                seeds.len(),
                &seeds[..seeds.len().min(12)]
            )
        };
        groups.into_values().map(describe).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| Simulated: {} seeds, {} calls | Seeds |\n|---|--:|",
            self.seeds, self.calls
        )?;
        for rule in Rule::ALL {
            let broken = self
                .failures
                .values()
                .filter(|all| all.iter().any(|it| it.rule == rule));
            writeln!(f, "| Violation: {rule} | {} |", broken.count())?;
        }
        for excuse in Excuse::ALL {
            writeln!(
                f,
                "| Counted apart: {excuse} | {} |",
                self.excused.get(&excuse).unwrap_or(&0)
            )?;
        }
        writeln!(
            f,
            "\n| Topic | What occurred | Seeds | Times |\n|---|---|--:|--:|"
        )?;
        for ((topic, label), (seeds, times)) in &self.counts {
            writeln!(f, "| {topic:?} | {label} | {seeds} | {times} |")?;
        }
        Ok(())
    }
}
