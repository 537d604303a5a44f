//! `tool_*`: the owner's AI tools.

mod export;
mod list;
mod pool;
mod run;
mod step;
mod tables;

use crate::prelude::*;

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::new::<list::List>(),
    ToolEntry::new::<run::Run>(),
    ToolEntry::new::<pool::Pool>(),
    ToolEntry::new::<export::Export>(),
];
