//! `engine_*`: direct access to the storefront's source, the database and the journal.

mod change;
mod data;
mod source;

pub(crate) use self::source::record_body;
use crate::definition::ToolEntry;

pub const TOOLS: &[&[ToolEntry]] = &[source::TOOLS, data::TOOLS, change::TOOLS];
