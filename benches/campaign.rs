//! The safety campaign. `docs/safety.md` describes it and holds its figures.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use eks_teardown_recipes::campaign::{self, Cycles, Flushes, Remover, Trial};

/// Tears down random simulated accounts under random faults. Exits with 1 on a violation.
#[derive(Parser)]
struct Arguments {
    /// How many seeds to play [default: 500, or none with --cycles]
    #[arg(long)]
    seeds: Option<u64>,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many to play at once
    #[arg(long, default_value = "1")]
    threads: NonZeroUsize,
    /// Replay one seed, with its call log
    #[arg(long, conflicts_with_all = ["seeds", "from", "cycles"])]
    seed: Option<u64>,
    /// How many cycles of create, destroy and create [default: 20, or none with --seeds]
    #[arg(long)]
    cycles: Option<u64>,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    // `cargo test --benches` runs this too, with a test harness's arguments.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let arguments = Arguments::parse();
    let passed = match (arguments.seed, arguments.seeds, arguments.cycles) {
        (Some(seed), ..) => {
            let trial = Trial::replay(seed);
            println!("{trial}");
            trial.violations().is_empty()
        }
        (None, None, None) => seeds(&arguments, 500) & cycles(20),
        (None, count, rounds) => {
            count.is_none_or(|count| seeds(&arguments, count)) & rounds.is_none_or(cycles)
        }
    };
    ExitCode::from(u8::from(!passed))
}

fn seeds(arguments: &Arguments, count: u64) -> bool {
    let (began, seeds) = (
        Instant::now(),
        arguments.from..arguments.from.saturating_add(count),
    );
    let tally = campaign::run(seeds.clone(), arguments.threads.get());
    println!("{tally}");
    let failures = tally.failures();
    failures.iter().for_each(|failure| eprintln!("{failure}\n"));
    eprintln!(
        "Seeds {seeds:?} took {:.1?}. `--seed S` replays one.",
        began.elapsed()
    );
    failures.is_empty()
}

fn cycles(count: u64) -> bool {
    println!("{}", Cycles::HEADING);
    let mut passed = true;
    for remover in [Remover::Teardown, Remover::TerraformAlone] {
        for flushes in [Flushes::InsideWindow, Flushes::BeyondWindow] {
            match Cycles::run(count, remover, flushes) {
                Ok(cycles) => {
                    println!("{cycles}");
                    passed &= remover != Remover::Teardown || cycles.violations() == 0;
                }
                Err(error) => {
                    eprintln!("{remover:?}, {flushes:?}: {error}");
                    passed = false;
                }
            }
        }
    }
    passed
}
