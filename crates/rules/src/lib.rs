//! The texts that an agent reads before it works: the rules of each tool family, the recipes, and the
//! acceptance codes of the rules.
//!
//! It refers to tools only by name and has no MCP or store logic.

mod acceptance;
mod library;
mod recipe;

pub use acceptance::Acceptance;
pub use library::{INSTRUCTIONS, Library, Rules, TemplateVariables};
pub use recipe::RECIPES;
