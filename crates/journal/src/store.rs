//! The read and write handles of a store, for one request.

use std::cell::RefCell;

use jiff::Timestamp;
use melbis_store_db::{Db, DbReader};
use melbis_store_site::{Config, Site, SiteWriter};
use melbis_wire::Secrets;

/// Read access to a store.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub db: &'a DbReader,
    pub site: &'a Site,
    pub config: &'a Config,
    /// The secrets of `config.json`.
    pub secrets: &'a Secrets,
    /// The start time of the request.
    pub now: Timestamp,
    pub warnings: &'a Warnings,
}

impl Store<'_> {
    /// Formats `now` as the store's tables store datetimes.
    pub fn format_store_time(&self) -> String {
        self.config.format_timestamp(self.now)
    }

    /// Adds a warning to the reply.
    pub fn add_warning(&self, warning: String) {
        self.warnings.0.borrow_mut().push(warning);
    }
}

/// Write access to a store. Nothing written through it is journalled.
#[derive(Clone, Copy)]
pub struct Writers<'a> {
    pub db: &'a Db,
    pub site: &'a SiteWriter,
}

/// The warnings of a request, in order.
#[derive(Default)]
pub struct Warnings(RefCell<Vec<String>>);

impl Warnings {
    /// Removes and returns all warnings.
    pub fn take_all(&self) -> Vec<String> {
        self.0.take()
    }
}
