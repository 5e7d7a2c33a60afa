//! The inventory, the plan and the report as text for people.

mod notes;
mod page;
mod rows;

use std::fmt::{self, Display, Formatter};

use eks_teardown_core::Elapsed;

use self::notes::labelled;
use self::page::{Ink, Page};
use self::rows::{Lot, Rows, counted};
use crate::inventory::Presence;
use crate::plan::{Heading, Line, decide_all};
use crate::store::Head;
use crate::verdict::Decision;
use crate::{
    Cause, Entry, Fate, Inventory, Options, Outcome, Plan, Report, Resource, Scope, Step, Verdict,
};

/// A plan, a report or an inventory as text for people. `Display` gives it, with no final newline.
///
/// It leads with the counts and with what needs a decision, and never breaks a word or shortens an
/// id. The wording may change in any release; a program reads the getters or the JSON.
///
/// ```
/// # fn show(plan: &eks_teardown::Plan) {
/// println!("{}", plan.text().width(80).color(true));
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Text<'a> {
    of: Document<'a>,
    width: usize,
    verbose: bool,
    color: bool,
    state_file: bool,
}

#[derive(Clone, Copy, Debug)]
enum Document<'a> {
    Inventory(&'a Inventory),
    Plan(&'a Plan),
    Report(&'a Report),
}

macro_rules! documents {
    ($($name:ident),*) => {$(
        impl $name {
            /// Its text, to be fitted to a terminal. `Display` gives the same with the defaults.
            pub fn text(&self) -> Text<'_> {
                Text {
                    of: Document::$name(self),
                    width: usize::MAX,
                    verbose: false,
                    color: false,
                    state_file: false,
                }
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.text().fmt(f)
            }
        }
    )*};
}
documents!(Inventory, Plan, Report);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut page = Page::new(self.width, self.color);
        match self.of {
            Document::Inventory(it) => write_inventory(&mut page, it),
            Document::Plan(it) => self.write_plan(&mut page, it),
            Document::Report(it) => self.write_report(&mut page, it),
        }
        f.write_str(&page.finish())
    }
}

impl Text<'_> {
    /// Wraps prose at this many columns. The default is not to wrap. An id or a command that is
    /// wider stays whole.
    pub fn width(mut self, columns: usize) -> Self {
        self.width = columns;
        self
    }

    /// Gives every resource a line, with its evidence. By default, what merely goes with another is
    /// counted on that one's line.
    pub fn verbose(mut self, verbose: bool) -> Self {
        self.verbose = verbose;
        self
    }

    /// Colours it with ANSI escapes. The default is not to.
    pub fn color(mut self, color: bool) -> Self {
        self.color = color;
        self
    }

    /// Says that the inventory is kept in a file, so that advice for a later run can rely on it.
    pub fn state_file(mut self, kept: bool) -> Self {
        self.state_file = kept;
        self
    }

    /// What lets a later run find what only the live cluster pointed to.
    fn finder(&self) -> &'static str {
        match self.state_file {
            true => "the same --state",
            false => "--take ID",
        }
    }

    fn write_plan(&self, page: &mut Page, plan: &Plan) {
        let (heading, inventory) = (&plan.heading, &plan.inventory);
        let verb = match heading.scope {
            Scope::Destroy => "destroy",
            Scope::Sweep => "sweep",
            Scope::Prepare | Scope::PrepareNodes => "prepare",
        };
        page.say(page.ink(Ink::Bold, format!("Plan to {verb} {}", subject(inventory))));
        let lines = Vec::from_iter(plan.steps.iter().map(of_step));
        let counts = tally(
            &lines,
            &[
                (Lot::Goes, "to delete"),
                (Lot::Awaited, "to wait for"),
                (Lot::Kept, "kept"),
                (Lot::Remains, "that would remain"),
            ],
        );
        if inventory.is_blank() && heading.unseen.is_empty() {
            page.say(Page::plain("Nothing found."));
        } else {
            page.say(Page::plain(counts));
        }
        notes::obstacles(page, heading, &[]);

        let mut rows = Rows::new(inventory, &lines, self.verbose);
        rows.contents = true;
        let brief = !self.verbose;
        let left = rows.take(|row| {
            let unasked = row.line.cause == Some(Cause::NotSelected) && row.line.remedy.is_none();
            brief && heading.scope.is_prepare() && unasked
        });
        let released =
            rows.take(|row| brief && row.lot == Lot::Awaited && row.line.kind.is_released());
        rows.section(page, Lot::Remains, Ink::Red, "Would remain:");
        rows.kept(page);
        for (verdict, ink, title) in [
            (Verdict::Keep, Ink::Yellow, "Kept, in Kubernetes:"),
            (
                Verdict::Delete,
                Ink::Bold,
                "To delete first, in Kubernetes:",
            ),
        ] {
            let objects = plan.objects.iter().filter(|it| it.verdict == verdict);
            for (at, step) in objects.enumerate() {
                if at == 0 {
                    page.gap();
                    page.say(page.ink(ink, title));
                }
                page.row(2, &Page::plain(&step.object), &step.reason);
            }
        }
        rows.section(page, Lot::Goes, Ink::Bold, "To delete:");
        rows.section(page, Lot::Awaited, Ink::Bold, "To wait for:");

        page.gap();
        for (label, lines) in [
            ("Left to AWS to release:", released),
            ("Left for later:", left),
        ] {
            if !lines.is_empty() {
                labelled(page, Ink::Bold, label, counted(lines) + ".");
            }
        }
        notes::warnings(page, heading);
        if !heading.scope.is_prepare() && heading.refusals.is_empty() {
            self.write_outlook(page, plan, &lines);
        }
    }

    /// How things would stand after the run, which is the last that is read before the question.
    fn write_outlook(&self, page: &mut Page, plan: &Plan, lines: &[(Lot, &Line)]) {
        notes::billing(page, "Would still bill:", &plan.inventory, lines);
        let lives = plan.inventory.presence != Presence::Gone;
        if let Some(kinds) = notes::tied_to_its_life(lines).filter(|_| lives) {
            let later = self.finder();
            let advice = format!(
                "some of the kept {kinds} can be tied to the cluster only while it lives. \
                 A later run needs {later} to find them."
            );
            labelled(page, Ink::Yellow, "Decide now:", advice);
        }
        let standing = Vec::from_iter(plan.create_blockers().iter().filter(|it| !it.goes()));
        if !standing.is_empty() {
            let blockers = notes::blockers(page, &plan.inventory, &standing);
            let fails = page.ink(Ink::Red, "The next create would still fail");
            page.say(fails.and(blockers));
        }
        if let Some(unchecked) = notes::not_checked(&plan.heading) {
            page.say(Page::plain(unchecked));
        }
    }

    fn write_report(&self, page: &mut Page, report: &Report) {
        let (heading, inventory) = (&report.heading, &report.inventory);
        let ink = match report.outcome {
            Outcome::Clean | Outcome::CleanButSkipped => Ink::Green,
            Outcome::NothingFound => Ink::Yellow,
            Outcome::Remains | Outcome::Incomplete | Outcome::Refused => Ink::Red,
        };
        let title = page.ink(Ink::Bold, subject(inventory)).then(": ");
        let after = format!(", after {}", Elapsed(report.elapsed));
        page.say(title.and(page.ink(ink, report.outcome)).then(after));

        let all = Vec::from_iter(report.resources.iter().map(of_entry));
        let is_news = |(lot, line): &&(Lot, &Line)| match lot {
            // Everything is as the plan showed it.
            _ if report.outcome == Outcome::Refused => false,
            // `prepare` leaves nearly everything, so only what a tag keeps is news.
            Lot::Kept if heading.scope.is_prepare() => {
                (inventory.get(line.kind, &line.id)).is_some_and(Resource::is_vetoed)
            }
            _ => true,
        };
        let lines = Vec::from_iter(all.iter().filter(is_news).copied());
        // Where everything is gone, the line that says what is the count.
        if lines.iter().any(|(lot, _)| *lot != Lot::Goes) {
            let words = [
                (Lot::Goes, "gone"),
                (Lot::Kept, "kept"),
                (Lot::Remains, "remaining"),
                (Lot::Unknown, "unknown"),
            ];
            page.say(Page::plain(tally(&lines, &words)));
        }
        notes::obstacles(page, heading, &report.problems);

        let mut rows = Rows::new(inventory, &lines, self.verbose);
        let gone = rows.take(|row| !self.verbose && row.lot == Lot::Goes);
        rows.section(page, Lot::Remains, Ink::Red, "Remaining:");
        rows.section(page, Lot::Unknown, Ink::Red, "Unknown:");
        rows.kept(page);
        rows.section(page, Lot::Goes, Ink::Green, "Gone:");
        if !rows.rows.is_empty() || !heading.refusals.is_empty() {
            page.gap();
        }
        if !gone.is_empty() {
            labelled(page, Ink::Green, "Gone:", counted(gone));
        }
        match report.log_group_returns {
            0 => {}
            1 => page.say(Page::plain("A log group came back once.")),
            times => page.say(Page::plain(format!("A log group came back {times} times."))),
        }
        notes::warnings(page, heading);
        // Beside a newer cluster nothing is read, and what the inventory lists may be long gone.
        if !inventory.presence.is_foreign() {
            notes::billing(page, "Still billing:", inventory, &all);
        }
        let has_ended = inventory.presence == Presence::Gone;
        if let Some(kinds) = notes::tied_to_its_life(&lines).filter(|_| has_ended) {
            let advice = format!(
                "With the cluster gone, a later run needs {} to find some of the kept {kinds}.",
                self.finder()
            );
            page.say(Page::plain(advice));
        }
        if let Some(next) = &report.next {
            labelled(page, Ink::Bold, "Next:", next);
        }
        notes::next_create(page, report);
    }
}

fn write_inventory(page: &mut Page, inventory: &Inventory) {
    let title = format!(
        "Inventory of {}, at {:.0}",
        subject(inventory),
        inventory.scanned_at
    );
    page.say(page.ink(Ink::Bold, title));
    let found = |it: &Resource| Line::new(it, &Decision::wait(&it.state));
    let found = Vec::from_iter(inventory.resources().map(found));
    page.say(Page::plain(format_args!("{} found.", found.len())));
    let decisions = decide_all(inventory, &Options::default());
    let heading = Heading::new(Head::default(), inventory, Scope::Destroy, &decisions);
    notes::obstacles(page, &heading, &[]);
    let lines = Vec::from_iter(found.iter().map(|line| (Lot::Unknown, line)));
    Rows::new(inventory, &lines, true).section(page, Lot::Unknown, Ink::Bold, "Found:");
    page.gap();
    notes::warnings(page, &heading);
}

fn of_step(step: &Step) -> (Lot, &Line) {
    let lot = match step.verdict {
        Verdict::Delete => Lot::Goes,
        Verdict::Wait => Lot::Awaited,
        Verdict::Keep => Lot::Kept,
        Verdict::Remain => Lot::Remains,
    };
    (lot, &step.line)
}

fn of_entry(entry: &Entry) -> (Lot, &Line) {
    let lot = match entry.fate {
        Fate::Deleted => Lot::Goes,
        Fate::Kept => Lot::Kept,
        Fate::Remaining => Lot::Remains,
        Fate::Unknown => Lot::Unknown,
    };
    (lot, &entry.line)
}

/// Such as `12 to delete, 3 kept.` Only the first count is given when it is zero.
fn tally(lines: &[(Lot, &Line)], words: &[(Lot, &str)]) -> String {
    let counts = words.iter().enumerate().filter_map(|(at, (lot, words))| {
        let count = lines.iter().filter(|(it, _)| it == lot).count();
        (at == 0 || count > 0).then(|| format!("{count} {words}"))
    });
    Vec::from_iter(counts).join(", ") + "."
}

fn subject(inventory: &Inventory) -> String {
    let (account, region) = (&inventory.account, &inventory.region);
    format!("{} in account {account}, {region}", inventory.cluster)
}
