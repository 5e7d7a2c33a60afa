//! The resources of a plan or a report, one to a line.

use std::collections::BTreeMap;

use super::page::{Ink, Page, Span};
use crate::plan::Line;
use crate::{Cause, Inventory, Kind, Remedy};

/// How a resource fares, as far as the layout cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lot {
    Goes,
    Awaited,
    Kept,
    Remains,
    Unknown,
}

pub(super) struct Row<'a> {
    pub(super) lot: Lot,
    pub(super) line: &'a Line,
    /// What merely shares its lot, and has no line of its own.
    with: Vec<&'a Line>,
}

/// Such as `1 cluster, 3 volumes (120 GiB)`.
pub(super) fn counted<'a>(lines: impl IntoIterator<Item = &'a Line>) -> String {
    let mut kinds: BTreeMap<Kind, (usize, u64)> = BTreeMap::new();
    for line in lines {
        let (count, size) = kinds.entry(line.kind).or_default();
        *count += 1;
        *size += u64::from(line.size_gib.unwrap_or(0));
    }
    let words = kinds.iter().map(|(kind, (count, size))| match size {
        0 => kind.counted(*count),
        _ => format!("{} ({size} GiB)", kind.counted(*count)),
    });
    Vec::from_iter(words).join(", ")
}

pub(super) struct Rows<'a> {
    pub(super) rows: Vec<Row<'a>>,
    pub(super) verbose: bool,
    /// Whether a stack's line says what it holds.
    pub(super) contents: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn new(inventory: &Inventory, lines: &[(Lot, &'a Line)], verbose: bool) -> Self {
        let place = |(at, (_, line)): (usize, &(Lot, &'a Line))| ((line.kind, &*line.id), at);
        let places = BTreeMap::from_iter(lines.iter().enumerate().map(place));
        let owner = |(lot, line): &(Lot, &Line)| {
            let resource = inventory.get(line.kind, &line.id)?;
            let top = inventory.owners(resource).last()?;
            let at = *places.get(&(top.kind(), top.id()))?;
            let follows = match (lines[at].0, lot) {
                // What AWS releases is counted once, for the whole plan.
                (Lot::Goes | Lot::Awaited, Lot::Awaited) => !line.kind.is_released(),
                (Lot::Kept, Lot::Kept) => true,
                (Lot::Remains, Lot::Remains) => matches!(line.cause, None | Some(Cause::InUse)),
                _ => false,
            };
            // In an edited inventory, owners can form a loop.
            let is_top = inventory.owners(top).next().is_none();
            (follows && is_top && !verbose && !resource.is_vetoed()).then_some(at)
        };
        let owners = Vec::from_iter(lines.iter().map(owner));
        let mut rows = Vec::from_iter(lines.iter().map(|&(lot, line)| Row {
            lot,
            line,
            with: Vec::new(),
        }));
        for (owner, (_, line)) in owners.iter().zip(lines) {
            if let Some(at) = owner {
                rows[*at].with.push(line);
            }
        }
        let alone = rows.into_iter().zip(owners).filter(|it| it.1.is_none());
        Self {
            rows: alone.map(|(row, _)| row).collect(),
            verbose,
            contents: false,
        }
    }

    /// Takes out the rows that `test` accepts, and gives their lines with all that goes with them.
    pub(super) fn take(&mut self, test: impl Fn(&Row<'a>) -> bool) -> Vec<&'a Line> {
        let taken = self.rows.extract_if(.., |row| test(row));
        taken
            .flat_map(|row| [row.line].into_iter().chain(row.with))
            .collect()
    }

    /// Lists the rows of one lot, if there are any.
    pub(super) fn section(&self, page: &mut Page, lot: Lot, ink: Ink, title: &str) {
        let rows = Vec::from_iter(self.rows.iter().filter(|row| row.lot == lot));
        self.list(page, &rows, page.ink(ink, title));
    }

    fn list(&self, page: &mut Page, rows: &[&Row<'_>], title: Span) {
        if rows.is_empty() {
            return;
        }
        page.gap();
        page.say(title);
        let column = rows.iter().map(|row| row.line.kind.name().len()).max();
        for row in rows {
            // Every log group has the same word on how it goes.
            let usual = row.lot == Lot::Goes && row.line.kind.spec().returns && !self.verbose;
            let why = if usual { "" } else { &row.line.reason };
            self.row(page, (2, column.unwrap_or(0)), row, why);
        }
    }

    /// What is kept: first under the flag that would take it, then what no flag takes.
    pub(super) fn kept(&self, page: &mut Page) {
        let mut by_flag: Vec<(String, Vec<&Row<'_>>)> = Vec::new();
        let mut others = Vec::new();
        for row in self.rows.iter().filter(|row| row.lot == Lot::Kept) {
            let flag = match &row.line.remedy {
                Some(Remedy::Take(_)) => "--take ID, if it is the cluster's".to_owned(),
                Some(remedy) => remedy.flag(),
                None => {
                    others.push(row);
                    continue;
                }
            };
            match by_flag.iter_mut().find(|(it, _)| *it == flag) {
                Some((_, rows)) => rows.push(row),
                None => by_flag.push((flag, vec![row])),
            }
        }
        if !by_flag.is_empty() {
            page.gap();
            page.say(page.ink(Ink::Yellow, "Kept, under the flag that takes it:"));
        }
        for (flag, rows) in by_flag {
            page.row(2, &page.ink(Ink::Cyan, flag), "");
            let column = rows.iter().map(|row| row.line.kind.name().len()).max();
            for row in rows {
                let why = match row.line.remedy {
                    Some(Remedy::Include(_) | Remedy::DeleteVpc(_)) if !self.verbose => "",
                    _ => &row.line.detail,
                };
                self.row(page, (4, column.unwrap_or(0)), row, why);
            }
        }
        self.list(page, &others, page.ink(Ink::Yellow, "Kept:"));
    }

    fn row(&self, page: &mut Page, (indent, column): (usize, usize), row: &Row<'_>, why: &str) {
        let line = row.line;
        let mut text = match line.remedy {
            // The flag above it gives the kind.
            Some(Remedy::Include(kind)) if kind == line.kind && !self.verbose => {
                Page::plain(&line.id)
            }
            _ => Page::plain(format_args!("{:column$}  {}", line.kind, line.id)),
        };
        if let Some(size) = line.size_gib {
            text = text.then(format_args!(" ({size} GiB)"));
        }
        let mut name = (!line.id.contains(&line.name)).then(|| format!("({})", line.name));
        let with_name = (name.as_ref()).map(|name| text.clone().then(format_args!(" {name}")));
        if let Some(with_name) = with_name.filter(|it| page.fits(indent, it)) {
            (text, name) = (with_name, None);
        }
        let holds = self.contents && line.kind == Kind::MAKER;
        let needs_evidence = line.cause == Some(Cause::Unattributed)
            || (row.lot == Lot::Remains && line.reason.is_empty());
        let with = format!("with {}", counted(row.with.iter().copied()));
        let notes = [
            (self.verbose || holds || needs_evidence, &*line.evidence),
            (true, why),
            (!row.with.is_empty() && !holds, &with),
        ];
        let notes = notes.iter().filter(|(shown, it)| *shown && !it.is_empty());
        let note = Vec::from_iter(notes.map(|(_, it)| *it)).join("; ");
        let note = format!("{} {note}", name.unwrap_or_default());
        page.row(indent, &text, note.trim());
    }
}
