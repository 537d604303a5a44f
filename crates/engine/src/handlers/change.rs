//! The journal's commands.

mod list;
mod undo;
mod visibility;

use melbis_wire::change::{List, Undo};

use crate::handler::Route;

pub(crate) const ROUTES: &[Route] = &[Route::from_read::<List>(), Route::from_write::<Undo>()];
