//! The plan checker, through its public API.

mod build;
mod damage;
mod deletions;
mod input;
mod real_plans;
mod replacements;
mod report;
mod secrets;
mod tracing;
