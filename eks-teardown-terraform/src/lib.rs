#![doc = include_str!("../README.md")]

mod address;
mod chain;
mod checker;
mod config;
mod diff;
mod error;
mod finding;
mod input;
mod json;
mod nesting;
mod plan;
mod report;
mod rule;
mod rules;
mod secrets;
mod state;
mod trace;
mod words;

pub use chain::{Chain, Step, StepKind};
pub use checker::Checker;
pub use error::{Error, ErrorKind};
pub use finding::Finding;
pub use report::{Gap, Report};
pub use rule::{ParseRuleError, Rule, Severity};
