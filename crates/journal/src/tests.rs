//! Transactions on a SQLite file and a temporary directory.

use std::cell::RefCell;
use std::fs;

use jiff::Timestamp;
use melbis_store_db::Db;
use melbis_store_site::{Config, Site, SiteWriter};
use melbis_wire::{Cell, Code, Outcome, Refusal, Secrets, StorePath, TablePrefix};
use tempfile::TempDir;

use super::*;

const INITIAL_ROWS: [(u32, u32, u32); 2] = [(1, 10, 5), (2, 20, 5)];

struct Fixture {
    db: Db,
    site: SiteWriter,
    config: Config,
    secrets: Secrets,
    warnings: Warnings,
    directory: TempDir,
}

/// The rows of `ms_item`, and the files `a.txt` and `new/b.txt`.
type State = (Vec<(u32, u32, u32)>, [Option<String>; 2]);

fn build_author() -> Author {
    Author { user_id: 1, topic: "".into(), call_id: "call".into(), command: "test", permission: None }
}

impl Fixture {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("a.txt"), "old").unwrap();
        let db = Db::open_sqlite(&directory.path().join("store.sqlite"), TablePrefix::DEFAULT).unwrap();
        for definition in [
            "item (id INT NOT NULL, price INT NOT NULL, quantity INT NOT NULL, PRIMARY KEY (id))",
            "user (id INT NOT NULL, login VARCHAR(20))",
            "oper_block (table_name VARCHAR(64), oper_id INT, user_id INT, from_time DATETIME, successful INT)",
        ] {
            db.create_table(&format!("CREATE TABLE ms_{definition}")).unwrap();
        }
        db.execute_sql("INSERT INTO ms_item VALUES (1, 10, 5), (2, 20, 5)", &[]).unwrap();
        let site = SiteWriter::new(Site::open(directory.path()).unwrap().with_sync_disabled());
        let (secrets, warnings) = Default::default();
        Self { db, site, config: Config::parse(b"{}").unwrap(), secrets, warnings, directory }
    }

    fn open_journal<'a>(&'a self, observers: &'a [&'a dyn Observer]) -> Journal<'a> {
        let Self { db, site, config, secrets, warnings, .. } = self;
        let store = Store { db, site, config, secrets, now: Timestamp::now(), warnings };
        Journal::new(store, Writers { db, site }, observers)
    }

    fn begin_transaction<'a>(&'a self, observers: &'a [&'a dyn Observer]) -> Transaction<'a> {
        self.open_journal(observers).begin_transaction(build_author()).unwrap()
    }

    fn list_changes(&self) -> Vec<ChangeEntry> {
        find_entries(&self.db, None, "1 = 1", &[], 10).unwrap()
    }

    fn undo_latest_change(&self, skip_conflicts: bool) -> Result<UndoResult> {
        let mut transaction = self.begin_transaction(&[]);
        let result = transaction.undo_changes(&self.list_changes()[..1], skip_conflicts, &|_| Ok(Vec::new()));
        transaction.commit(|| result.as_ref().map(drop).map_err(Clone::clone)).and(result)
    }

    fn read_state(&self) -> State {
        let rows = self.db.query_rows("SELECT id, price, quantity FROM ms_item ORDER BY id", &[]).unwrap();
        (rows, ["a.txt", "new/b.txt"].map(|name| fs::read_to_string(self.directory.path().join(name)).ok()))
    }
}

fn get_initial_state() -> State {
    (INITIAL_ROWS.into(), [Some("old".into()), None])
}

fn get_written_state() -> State {
    (vec![(1, 11, 5), (3, 30, 0)], [Some("new".into()), Some("b".into())])
}

fn write_rows_and_files(transaction: &mut Transaction) {
    transaction.lock_tables(&["item"]).unwrap();
    transaction.update_rows("item", &["id", "price"], [[1, 11].map(Cell::from)]).unwrap();
    transaction.delete_rows("item", [[Cell::from(2)]]).unwrap();
    transaction.insert_rows("item", &["id", "price", "quantity"], [[3, 30, 0].map(Cell::from)]).unwrap();
    transaction.write_file(&StorePath::parse("a.txt").unwrap(), b"new").unwrap();
    transaction.create_file(&StorePath::parse("new/b.txt").unwrap(), b"b").unwrap();
}

/// Logs its calls, and rejects the commit if `is_rejecting` is set.
#[derive(Default)]
struct LoggingObserver {
    is_rejecting: bool,
    calls: RefCell<Vec<String>>,
}

impl Observer for LoggingObserver {
    fn before_commit(&self, written: &WriteSet) -> Result<()> {
        self.calls.borrow_mut().push(format!("before {:?} {}", written.tables, written.files.len()));
        if self.is_rejecting { Err(Refusal::new(Code::AccessDenied, "rejected.")) } else { Ok(()) }
    }

    fn after_writes(&self, written: &WriteSet, _writers: Writers) {
        self.calls.borrow_mut().push(format!("after {:?} {}", written.tables, written.files.len()));
    }
}

#[test]
fn rollback_recovery_and_undo_restore_the_same_state() {
    let reverts: [fn(&Fixture, Transaction); 3] = [
        |_, transaction| assert_eq!(transaction.roll_back(), Outcome::NotApplied),
        |fixture, transaction| {
            // A crash ends the connection, and its lock, without a rollback.
            drop(transaction);
            fixture.db.reset_session().unwrap();
            fixture.open_journal(&[]).recover_after_crash().unwrap();
        },
        |fixture, transaction| {
            transaction.commit(|| Ok(())).unwrap();
            assert_eq!(fixture.undo_latest_change(false).unwrap().undone_ids, [1]);
        },
    ];
    for revert in reverts {
        let fixture = Fixture::new();
        let mut transaction = fixture.begin_transaction(&[]);
        write_rows_and_files(&mut transaction);
        assert_eq!(fixture.read_state(), get_written_state());
        revert(&fixture, transaction);
        assert_eq!(fixture.read_state(), get_initial_state());
        assert!(!fixture.directory.path().join("new").exists());
        assert_eq!(fixture.db.list_oper_blocks().unwrap(), []);
    }
}

#[test]
fn rollback_preserves_and_reports_a_concurrent_write() {
    let fixture = Fixture::new();
    let mut transaction = fixture.begin_transaction(&[]);
    write_rows_and_files(&mut transaction);
    fixture.db.execute_sql("UPDATE ms_item SET price = 99, quantity = 4 WHERE id = 1", &[]).unwrap();
    transaction.roll_back();
    assert_eq!(fixture.read_state().0, [(1, 99, 4), (2, 20, 5)]);
    assert_eq!(
        fixture.warnings.take_all(),
        [r#"Not rolled back: item id=1 price is now "99"; the change wrote "11"."#]
    );
}

#[test]
fn undo_rejects_a_conflict_unless_it_is_skipped_and_can_be_undone() {
    let fixture = Fixture::new();
    let mut transaction = fixture.begin_transaction(&[]);
    write_rows_and_files(&mut transaction);
    transaction.commit(|| Ok(())).unwrap();
    fs::write(fixture.directory.path().join("a.txt"), "other").unwrap();
    let conflicting_state = fixture.read_state();

    assert_eq!(fixture.undo_latest_change(false).err().map(|refusal| refusal.code), Some(Code::Conflict));
    assert_eq!(fixture.read_state(), conflicting_state);
    assert_eq!(fixture.undo_latest_change(true).unwrap().conflicts.count(), 1);
    assert_eq!(fixture.read_state(), (INITIAL_ROWS.into(), [Some("other".into()), None]));
    fixture.undo_latest_change(false).unwrap();
    assert_eq!(fixture.read_state(), conflicting_state);
}

#[test]
fn observer_sees_the_commit_and_can_turn_it_into_a_rollback() {
    for (is_rejecting, expected_state) in [(false, get_written_state()), (true, get_initial_state())] {
        let (fixture, observer) = (Fixture::new(), LoggingObserver { is_rejecting, ..Default::default() });
        let observers: [&dyn Observer; 1] = [&observer];
        let mut transaction = fixture.begin_transaction(&observers);
        write_rows_and_files(&mut transaction);
        assert_eq!(transaction.commit(|| Ok(())).is_err(), is_rejecting);
        assert_eq!(observer.calls.take(), [r#"before {"item"} 3"#, r#"after {"item"} 3"#]);
        assert_eq!(fixture.read_state(), expected_state);
        assert_eq!(fixture.list_changes().len(), usize::from(!is_rejecting));
    }
}

#[test]
fn panic_during_commit_rolls_back() {
    let fixture = Fixture::new();
    let mut transaction = fixture.begin_transaction(&[]);
    write_rows_and_files(&mut transaction);
    let refusal = transaction.commit(|| panic!("in the database transaction")).unwrap_err();
    assert_eq!((refusal.code, refusal.outcome), (Code::Error, Outcome::NotApplied));
    assert_eq!(fixture.read_state(), get_initial_state());
}

#[test]
fn failed_rollback_is_pending_until_the_next_transaction() {
    let fixture = Fixture::new();
    let mut transaction = fixture.begin_transaction(&[]);
    transaction.update_rows("item", &["id", "price"], [[1, 11].map(Cell::from)]).unwrap();
    fixture.db.execute_sql("ALTER TABLE ms_mcp_part RENAME TO unavailable", &[]).unwrap();
    assert_eq!(transaction.roll_back(), Outcome::RollbackPending);
    fixture.db.execute_sql("ALTER TABLE unavailable RENAME TO ms_mcp_part", &[]).unwrap();
    assert_eq!(fixture.read_state().0[0], (1, 11, 5));
    fixture.begin_transaction(&[]).commit(|| Ok(())).unwrap();
    assert_eq!(fixture.read_state(), get_initial_state());
}

#[test]
fn dry_run_previews_without_writing_or_notifying() {
    let (fixture, observer) = (Fixture::new(), LoggingObserver::default());
    let observers: [&dyn Observer; 1] = [&observer];
    let mut transaction = fixture.open_journal(&observers).begin_dry_run(build_author());
    write_rows_and_files(&mut transaction);
    let actions = Vec::from_iter(transaction.previews().into_iter().map(|preview| preview.action));
    assert_eq!(actions, ["update", "delete", "insert"]);
    transaction.commit(|| Ok(())).unwrap();
    assert_eq!(fixture.read_state(), get_initial_state());
    assert!(observer.calls.take().is_empty() && fixture.list_changes().is_empty());
}
