//! Finds the rows that an undo would leave referencing a row that it deletes.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use melbis_store_db::{Cell, FromCell, RowWrite, quote_identifier, quote_identifiers};
use melbis_wire::change::ChangeId;
use melbis_wire::db::Relation;

use crate::Result;
use crate::conflicts::Conflicts;
use crate::row_image::{Layout, RowImage, encode_key};
use crate::storage::{self, JournalRecord, RecordKind};
use crate::store::Store;

/// The column that every relation references.
const ID_COLUMN: &str = "id";

/// Returns the existing direct relations of some tables. All names are unprefixed.
pub type ListRelations<'a> = &'a dyn Fn(&[&str]) -> Result<Vec<Relation>>;

/// Rows, each as its prefixed table name and its encoded key.
pub type RowSet = HashSet<(String, Vec<u8>)>;

/// The relations whose parent rows an undo deletes.
pub struct ReferenceChecker<'a> {
    store: Store<'a>,
    newest_first: &'a [JournalRecord],
    relations: Vec<Relation>,
    /// The existing ids that the undo deletes, by unprefixed table name.
    deleted_ids: IndexMap<String, Vec<u64>>,
    /// Likewise, for a redo of a deletion. The original may have left references, so they are only a warning.
    redeleted_ids: IndexMap<String, Vec<u64>>,
}

/// A row that references a parent row.
struct Reference<'a> {
    relation: &'a Relation,
    parent_id: u64,
    /// The prefixed table name and the encoded key of the referencing row.
    row: (String, Vec<u8>),
    formatted_key: String,
}

/// What an undo does to the referencing column of one row.
enum CellOutcome {
    RowDeleted,
    /// The row is deleted, and its predecessor with this value is inserted.
    Replaced(Option<u64>),
    /// It becomes `restored`, unless it has been modified since the newest change wrote `written`.
    Restored {
        written: Option<u64>,
        restored: Option<u64>,
    },
}

impl<'a> ReferenceChecker<'a> {
    /// A failure of `list_relations` is only a warning, because an undo is how a broken runtime is repaired.
    pub fn load(
        store: Store<'a>,
        newest_first: &'a [JournalRecord],
        list_relations: ListRelations,
    ) -> Result<Self> {
        let inserts = newest_first.iter().filter(|record| record.kind == RecordKind::Rows(RowWrite::Insert));
        let tables =
            IndexSet::<_>::from_iter(inserts.map(|record| store.db.to_unprefixed_name(&record.subject)));
        let mut checker = Self {
            store,
            newest_first,
            relations: Vec::new(),
            deleted_ids: IndexMap::new(),
            redeleted_ids: IndexMap::new(),
        };
        if !tables.is_empty() {
            match list_relations(&Vec::from_iter(tables)) {
                Ok(relations) => checker.relations = relations,
                Err(refusal) => store.add_warning(format!(
                    "References to the rows that the undo deletes were not checked. {refusal}"
                )),
            }
        }
        for table in IndexSet::<_>::from_iter(checker.relations.iter().map(|relation| relation.main.clone()))
        {
            let (mut deleted_ids, mut redeleted_ids) = (Vec::new(), Vec::new());
            let inserted_ids = Vec::from_iter(checker.list_inserted_ids(&table)?);
            for group in inserted_ids.chunk_by(|previous, next| previous.1 == next.1) {
                let is_redo = storage::is_inverse_change(store.db, group[0].1)?;
                if is_redo { &mut redeleted_ids } else { &mut deleted_ids }
                    .extend(group.iter().map(|(id, _)| *id));
            }
            checker.deleted_ids.insert(table.clone(), checker.filter_existing_ids(&table, &deleted_ids)?);
            checker.redeleted_ids.insert(table.clone(), checker.filter_existing_ids(&table, &redeleted_ids)?);
        }
        Ok(checker)
    }

    /// Whether the undo deletes a row that others can reference.
    pub fn has_deleted_parents(&self) -> bool {
        self.deleted_ids.values().any(|ids| !ids.is_empty())
    }

    /// Before the undo: reports each reference that it would leave dangling, and returns the referenced rows.
    /// `conflicting_rows` are the inserted rows that it keeps for another reason.
    pub fn find_referenced_rows(
        &self,
        conflicting_rows: &RowSet,
        conflicts: &mut Conflicts,
    ) -> Result<RowSet> {
        let (mut dangling, mut in_deleted_rows) = (Vec::new(), Vec::new());
        for relation in &self.relations {
            let references = self.find_references(relation, &self.deleted_ids[&relation.main])?;
            let outcomes =
                if references.is_empty() { HashMap::new() } else { self.predict_outcomes(relation)? };
            for reference in references {
                let parent_id = Some(reference.parent_id);
                match outcomes.get(&reference.row.1) {
                    Some(CellOutcome::RowDeleted) => in_deleted_rows.push(reference),
                    Some(CellOutcome::Replaced(restored)) if *restored != parent_id => {
                        in_deleted_rows.push(reference)
                    }
                    Some(CellOutcome::Restored { written, restored })
                        if *written == parent_id && *restored != parent_id => {}
                    _ => dangling.push(reference),
                }
            }
        }
        // A row that stays keeps its own references, and therefore their parents.
        let mut referenced_rows = RowSet::new();
        loop {
            dangling.extend(in_deleted_rows.extract_if(.., |reference| {
                conflicting_rows.contains(&reference.row) || referenced_rows.contains(&reference.row)
            }));
            if dangling.is_empty() {
                return Ok(referenced_rows);
            }
            for reference in dangling.drain(..) {
                conflicts.add_conflict(|| reference.format_conflict("is"));
                let table = self.store.db.to_prefixed_name(&reference.relation.main);
                referenced_rows.insert((table, encode_key(&[reference.parent_id.into()])));
            }
        }
    }

    /// After the undo: reports each dangling reference, which another connection may have written meanwhile.
    pub fn report_dangling_references(&self, conflicts: &mut Conflicts) -> Result<()> {
        let mut warnings = Conflicts::default();
        self.collect_dangling_references(&self.redeleted_ids, &mut warnings)?;
        if warnings.count() > 0 {
            self.store
                .add_warning(format!("The redo repeats a deletion:\n{}", warnings.to_lines().join("\n")));
        }
        self.collect_dangling_references(&self.deleted_ids, conflicts)
    }

    fn collect_dangling_references(
        &self,
        ids_by_table: &IndexMap<String, Vec<u64>>,
        conflicts: &mut Conflicts,
    ) -> Result<()> {
        for (table, ids) in ids_by_table {
            let kept_ids = HashSet::<_>::from_iter(self.filter_existing_ids(table, ids)?);
            let deleted_ids = Vec::from_iter(ids.iter().copied().filter(|id| !kept_ids.contains(id)));
            for relation in self.relations.iter().filter(|relation| relation.main == *table) {
                for reference in self.find_references(relation, &deleted_ids)? {
                    conflicts.add_conflict(|| reference.format_conflict("is deleted by the undo, but still"));
                }
            }
        }
        Ok(())
    }

    /// Passes the row images of `table` to `visit`, newest first.
    fn visit_images(&self, table: &str, mut visit: impl FnMut(ChangeId, &RowImage)) -> Result<()> {
        let (db, prefixed_name) = (self.store.db, self.store.db.to_prefixed_name(table));
        for record in self.newest_first.iter().filter(|record| record.subject == prefixed_name) {
            if let RecordKind::Rows(write) = record.kind {
                visit(
                    record.change_id,
                    &RowImage::from_bytes(write, record.row_count, &record.load_image(db)?)?,
                );
            }
        }
        Ok(())
    }

    /// Returns the ids that did not exist before the oldest change, each with the change that inserted it.
    fn list_inserted_ids(&self, table: &str) -> Result<IndexMap<u64, ChangeId>> {
        let mut ids = IndexMap::new();
        self.visit_images(table, |change_id, image| {
            let rows = image.iter_rows().filter(|_| image.layout.key == [ID_COLUMN]);
            for id in rows.filter_map(|row| parse_id(&row.key[0])) {
                match image.layout.write {
                    RowWrite::Insert => ids.insert(id, change_id),
                    RowWrite::Delete => ids.swap_remove(&id),
                    RowWrite::Update => continue,
                };
            }
        })?;
        Ok(ids)
    }

    fn filter_existing_ids(&self, table: &str, ids: &[u64]) -> Result<Vec<u64>> {
        let db = self.store.db;
        if !db.has_column(table, ID_COLUMN)? {
            return Ok(Vec::new());
        }
        let name = quote_identifier(&db.to_prefixed_name(table));
        db.query_rows_by_ids(
            &format!("SELECT {ID_COLUMN} FROM {name} WHERE {ID_COLUMN} IN"),
            ids.iter().copied(),
        )
    }

    /// Returns the outcome for each row of the dependent table whose reference the undo writes, by encoded key.
    fn predict_outcomes(&self, relation: &Relation) -> Result<HashMap<Vec<u8>, CellOutcome>> {
        let mut outcomes = HashMap::new();
        self.visit_images(&relation.table, |_, image| {
            let Layout { write, key, columns, .. } = &image.layout;
            let find_index = |names: &[String]| names.iter().position(|name| *name == relation.key);
            let (key_index, column_index) = (find_index(key), find_index(columns));
            for row in image.iter_rows() {
                let read_id = |cells: &[Cell]| {
                    let in_key = key_index.map(|index| &row.key[index]);
                    in_key.or_else(|| cells.get(column_index?)).and_then(parse_id)
                };
                let (written, restored) = (read_id(row.after), read_id(row.before));
                let row_key = encode_key(row.key);
                let outcome = match (write, outcomes.get(&row_key)) {
                    (RowWrite::Insert, _) => CellOutcome::RowDeleted,
                    (RowWrite::Update, _) if written == restored => continue,
                    (_, Some(&CellOutcome::Restored { written, .. })) => {
                        CellOutcome::Restored { written, restored }
                    }
                    (_, Some(_)) => CellOutcome::Replaced(restored),
                    (_, None) => CellOutcome::Restored { written, restored },
                };
                outcomes.insert(row_key, outcome);
            }
        })?;
        Ok(outcomes)
    }

    fn find_references<'r>(&self, relation: &'r Relation, parent_ids: &[u64]) -> Result<Vec<Reference<'r>>> {
        let db = self.store.db;
        let table = db.describe_table(&db.to_prefixed_name(&relation.table))?;
        let Some(table) = table.filter(|table| table.find_column(&relation.key).is_some()) else {
            return Ok(Vec::new());
        };
        let key = table.find_row_key().unwrap_or_default();
        let query = format!(
            "SELECT {} FROM {} WHERE {} IN",
            quote_identifiers([&relation.key].into_iter().chain(key)),
            quote_identifier(&table.name),
            quote_identifier(&relation.key)
        );
        let layout = Layout { write: RowWrite::Delete, key: key.to_vec(), columns: Vec::new() };
        let rows: Vec<Vec<Cell>> = db.query_rows_by_ids(&query, parent_ids.iter().copied())?;
        let to_reference = |cells: &Vec<Cell>| {
            Some(Reference {
                relation,
                parent_id: parse_id(&cells[0])?,
                row: (table.name.clone(), encode_key(&cells[1..])),
                formatted_key: layout.format_key(layout.split_row(&cells[1..]), self.store.secrets),
            })
        };
        Ok(rows.iter().filter_map(to_reference).collect())
    }
}

impl Reference<'_> {
    fn format_conflict(&self, predicate: &str) -> String {
        let (Self { parent_id, formatted_key, .. }, Relation { main, table, key, .. }) =
            (self, self.relation);
        format!("{main} id={parent_id} {predicate} referenced by {table} {formatted_key} ({key})")
    }
}

fn parse_id(cell: &Cell) -> Option<u64> {
    u64::from_cell(cell.clone())
}
