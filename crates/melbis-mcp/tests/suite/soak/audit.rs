//! Verifies the store's state after the soak test against the results that the agents received.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use melbis_store_db::{Db, cells};

use super::stock;
use super::worker::{Log, Outcome, Write};
use super::writes::{self, COUNTERS_PER_OWNER, SHARED_OWNER, WriteKind};
use crate::support::hosted::Apache;
use crate::support::*;

/// What the soak test must leave unchanged.
pub struct InitialState {
    site: BTreeMap<PathBuf, Option<Vec<u8>>>,
    table_names: Vec<String>,
}

impl InitialState {
    pub fn from_store(store: &Store) -> Self {
        Self { site: store.snapshot_site(), table_names: store.open_db().list_table_names().unwrap() }
    }
}

pub fn check_invariants(store: &Store, logs: &[Log], orders: &[stock::Order], initial_state: &InitialState) {
    wait_until("the engines have exited", || store.find_engines().is_empty());
    // Like any request, this one rolls back an interrupted write.
    store.start_agent();
    let db = store.open_db();
    let (applied_writes, change_count) = check_markers(store, logs);
    check_counters(&db, &applied_writes);
    let partial_rollback_count = check_journal(&db, logs, change_count);
    let delivery_count =
        applied_writes.iter().filter(|write| matches!(write.kind, WriteKind::Delivery { .. })).count();
    stock::check_stock(&db, orders, delivery_count, partial_rollback_count);
    check_locks(store, &db);
    assert_eq!(db.list_table_names().unwrap(), initial_state.table_names, "a copy was left behind");
    assert_eq!(Vec::from_iter(store.snapshot_site().keys()), Vec::from_iter(initial_state.site.keys()));
    check_temporary_files(store);
    check_growth(&db, logs);
    let unexpected_refusals = Vec::from_iter(logs.iter().flat_map(|log| &log.unexpected_refusals));
    assert!(
        unexpected_refusals.is_empty(),
        "{} unexpected refusals: {:#?}",
        unexpected_refusals.len(),
        BTreeSet::from_iter(&unexpected_refusals)
    );
    assert!(logs.iter().all(|log| log.iter_outcomes().next().is_some()), "an agent made no write");
}

/// Returns the writes that are applied and not undone, and the expected number of journal changes.
fn check_markers<'a>(store: &Store, logs: &'a [Log]) -> (Vec<&'a Write>, usize) {
    let (mut marker_counts, mut applied_writes, mut change_count) =
        (writes::count_markers(store), Vec::new(), 0);
    for write in logs.iter().flat_map(|log| &log.writes) {
        let occurrences = marker_counts.remove(&write.marker).unwrap_or_default();
        let is_applied =
            occurrences == write.kind.get_marker_locations().iter().map(|location| (*location, 1)).collect();
        assert!(is_applied || occurrences.is_empty(), "{write:?} is partial or duplicated: {occurrences:?}");
        let matches_outcome = match (write.outcome, write.undo) {
            (Outcome::Refused, _) | (_, Some(Outcome::Acknowledged(_))) => !is_applied,
            (Outcome::Unknown, _) | (_, Some(Outcome::Unknown)) => true,
            (Outcome::Acknowledged(_), _) => is_applied,
        };
        assert!(matches_outcome, "{write:?} does not match the store, which has {occurrences:?}");
        if is_applied {
            applied_writes.push(write);
            change_count += 1;
        } else if write.undo.is_some() {
            change_count += 2;
        }
    }
    assert!(marker_counts.is_empty(), "no agent wrote the markers {marker_counts:?}");
    (applied_writes, change_count)
}

fn check_counters(db: &Db, applied_writes: &[&Write]) {
    for owner in 0..=SHARED_OWNER {
        for (column, kind) in
            [("n", WriteKind::Pool { owner }), ("upsert_count", WriteKind::Upsert { owner })]
        {
            let increment_count = applied_writes.iter().filter(|write| write.kind == kind).count();
            let sql = format!("SELECT {column} FROM ms_soak_counter WHERE owner = ?");
            let counters: Vec<usize> = db.query_rows(&sql, cells![owner]).unwrap();
            assert_eq!(counters, [increment_count; COUNTERS_PER_OWNER], "the counters of {kind:?}");
        }
    }
}

/// Returns the number of deliveries whose rollback kept the stock of a product that had been ordered since.
fn check_journal(db: &Db, logs: &[Log], change_count: usize) -> usize {
    let reports: Vec<String> =
        db.query_rows("SELECT COALESCE(report, '') FROM ms_mcp_change WHERE state <> 'done'", &[]).unwrap();
    let is_stock_conflict = |line: &str| line.starts_with("soak_stock id=") && line.contains(" how is now ");
    assert!(
        reports.iter().all(|report| !report.is_empty() && report.lines().all(is_stock_conflict)),
        "{reports:#?}"
    );
    let mut change_ids = BTreeSet::from_iter(
        db.query_rows::<u64>("SELECT id FROM ms_mcp_change WHERE state = 'done'", &[]).unwrap(),
    );
    assert_eq!(change_ids.len(), change_count);
    for change_id in logs.iter().flat_map(Log::iter_change_ids) {
        assert!(change_ids.remove(&change_id), "change {change_id} is not listed, or was acknowledged twice");
    }
    assert_eq!(count_rows(db, "ms_mcp_state WHERE open_change IS NOT NULL"), 0);
    assert_eq!(count_rows(db, "ms_mcp_part WHERE change_id NOT IN (SELECT id FROM ms_mcp_change)"), 0);
    reports.len()
}

fn check_locks(store: &Store, db: &Db) {
    assert_eq!(db.list_oper_blocks().unwrap(), []);
    // Named locks, table locks and temporary tables end with their connection. Only `db` may remain.
    store.hosting().wait_for_connection_count(1);
    for table in db.list_table_names().unwrap() {
        let check_results: Vec<(String, String, String, String)> =
            db.query_rows(&format!("CHECK TABLE {table}"), &[]).unwrap();
        assert!(check_results.iter().all(|(.., status)| status == "OK"), "{check_results:?}");
    }
}

/// A killed engine leaves the directory of its PHP task behind. A sign-in removes it once it is stale.
fn check_temporary_files(store: &Store) {
    let apaches = &store.hosting().web.apaches;
    let list_leftovers = || apaches.iter().flat_map(Apache::list_temp_files);
    eprintln!("Temporary directories of killed engines: {}", list_leftovers().count());
    list_leftovers().for_each(|path| set_file_age(&path, 2));
    // nginx balances the Apaches round-robin.
    let mut agent = store.start_server("admin");
    for _ in 0..2 * apaches.len() {
        agent.call_ok("session_connect", json!({"topic": "test", "continue": true}));
    }
    assert_eq!(list_leftovers().next(), None);
}

/// The engine's tables grow by a bounded number of rows per call, until retention prunes them.
fn check_growth(db: &Db, logs: &[Log]) {
    let call_count: usize = logs.iter().map(|log| log.call_count).sum();
    let tables = ["nonce", "call", "log", "change", "part"];
    let row_counts = tables.map(|table| (table, count_rows(db, &format!("ms_mcp_{table}"))));
    eprintln!("Rows in the engine's tables: {row_counts:?}");
    assert!(row_counts.iter().all(|(_, row_count)| *row_count < 2 * call_count));
}

fn count_rows(db: &Db, from_clause: &str) -> usize {
    db.query_first(&format!("SELECT COUNT(*) FROM {from_clause}"), &[]).unwrap().unwrap()
}
