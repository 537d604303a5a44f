//! The handler of each command, by family.

mod change;
mod db;
mod event;
mod files;
mod health;
mod memory;
mod repo;
mod session;
mod shop;
mod source;
mod tool;

use crate::handler::Route;

pub(crate) const ROUTE_GROUPS: &[&[Route]] = &[
    session::ROUTES,
    memory::ROUTES,
    health::ROUTES,
    change::ROUTES,
    source::ROUTES,
    db::ROUTES,
    files::ROUTES,
    repo::ROUTES,
    shop::ROUTES,
    tool::ROUTES,
];
