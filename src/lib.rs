//! What the recipes, benchmarks and whole-product tests share.

pub mod campaign;
pub mod recipe;
