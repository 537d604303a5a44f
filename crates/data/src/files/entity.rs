//! An entity (a type of element that has files) and the rows of its `files_<entity>` table.

use std::collections::HashSet;
use std::ops::Range;

use melbis_journal::{Store, Transaction};
use melbis_store_db::{Cell, cells, quote_identifier};
use melbis_wire::files::{ElementFile, NewFile};
use melbis_wire::{Code, Refusal, StorePath};

pub const DEFAULT_KIND: &str = "kBase";

pub struct Entity {
    /// The table of the elements that own the files.
    pub name: String,
    /// The table of the files.
    pub table: String,
    /// For a draft entity, the user who owns the drafts.
    pub draft_user_id: Option<u32>,
}

impl Entity {
    /// Loads an entity that all users share, such as `store`.
    pub fn load_shared(store: &Store, name: &str) -> Result<Self, Refusal> {
        let entity = Self { name: name.into(), table: format!("files_{name}"), draft_user_id: None };
        if store.db.get_last_id(&entity.table)?.is_some() {
            entity.check_table_exists(store)
        } else {
            Err(entity.build_not_found_error(store)?)
        }
    }

    /// Loads a shared entity, or a draft entity of `user_id`, such as `u_store`.
    pub fn load_shared_or_draft(store: &Store, name: &str, user_id: u32) -> Result<Self, Refusal> {
        match name.strip_prefix("u_") {
            Some(base) => {
                Self { name: name.into(), table: format!("u_files_{base}"), draft_user_id: Some(user_id) }
                    .check_table_exists(store)
            }
            None => Self::load_shared(store, name),
        }
    }

    fn check_table_exists(self, store: &Store) -> Result<Self, Refusal> {
        let prefixed_name = store.db.to_prefixed_name(&self.table);
        if store.db.describe_table(&prefixed_name)?.is_some_and(|table| table.name == prefixed_name) {
            Ok(self)
        } else {
            Err(self.build_not_found_error(store)?)
        }
    }

    fn build_not_found_error(&self, store: &Store) -> Result<Refusal, Refusal> {
        let tables = store.db.list_table_names()?;
        let entity_names: Vec<_> = tables
            .iter()
            .filter_map(|prefixed_name| store.db.to_unprefixed_name(prefixed_name).strip_prefix("files_"))
            .collect();
        Ok(Refusal::new(
            Code::NotFound,
            format!(
                "[{:.100}] is not an entity with files. Valid entities: {}.",
                self.name,
                entity_names.join(", ")
            ),
        ))
    }

    /// Returns `FROM … WHERE …` for `table`. The caller must append one more condition.
    fn format_from_clause(&self, store: &Store, table: &str) -> String {
        let user_filter =
            self.draft_user_id.map_or(String::new(), |user_id| format!(" user_id = {user_id} AND"));
        format!("FROM {} WHERE{user_filter}", quote_identifier(&store.db.to_prefixed_name(table)))
    }

    /// Loads the files whose `column` is in `ids`, sorted by element, position and id.
    pub fn load_files(
        &self,
        store: &Store,
        column: &str,
        ids: impl IntoIterator<Item = u32>,
    ) -> Result<Vec<ElementFile>, Refusal> {
        let query = format!(
            "SELECT id, COALESCE(elem_id, 0), kind_key, real_name, file_size, pos, upload_time, file_name {} {column} IN",
            self.format_from_clause(store, &self.table)
        );
        let build_file = |(id, elem_id, kind_key, real_name, size, pos, time, name): (
            _,
            _,
            _,
            _,
            _,
            _,
            String,
            String,
        )| {
            let (entity, path) = (self.name.clone(), build_file_path(&time, &name).ok());
            ElementFile { entity, elem_id, id, kind_key, real_name, path, size, pos }
        };
        let ids: HashSet<u32> = ids.into_iter().collect();
        let mut files: Vec<_> =
            store.db.query_rows_by_ids(&query, ids)?.into_iter().map(build_file).collect();
        files.sort_by_key(|file| (file.elem_id, file.pos, file.id));
        Ok(files)
    }

    /// Fails if the element or the kind of one of `files` does not exist.
    pub fn check_new_files(&self, store: &Store, files: &[&NewFile]) -> Result<(), Refusal> {
        let name = &self.name;
        let query = format!("SELECT id {} id IN", self.format_from_clause(store, name));
        let owner_ids: Vec<u32> =
            store.db.query_rows_by_ids(&query, files.iter().map(|file| file.elem_id))?;
        let code = format!("FILES_{}", name.strip_prefix("u_").unwrap_or(name).to_uppercase());
        let kinds: Vec<String> = store.db.query_rows(
            "SELECT key_name FROM {DBNICK}_key_value WHERE key_code = ? ORDER BY pos, id",
            cells![code],
        )?;
        for file in files {
            if !owner_ids.contains(&file.elem_id) {
                return Err(Refusal::new(
                    Code::NotFound,
                    format!("there is no {name} with id {}.", file.elem_id),
                ));
            }
            let kind = file.kind_key.as_deref().unwrap_or(DEFAULT_KIND);
            if !kinds.is_empty() && !kinds.iter().any(|known| known == kind) {
                let kinds = kinds.join(", ");
                return Err(Refusal::new(
                    Code::BadArgument,
                    format!("files of {name} have no kind [{kind:.100}]. Use one of {kinds}."),
                ));
            }
        }
        Ok(())
    }

    pub fn allocate_ids(&self, transaction: &mut Transaction, count: u64) -> Result<Range<u64>, Refusal> {
        match self.draft_user_id {
            Some(user_id) => transaction.allocate_user_ids(&self.table, user_id, count),
            None => transaction.allocate_ids(&self.table, count),
        }
    }

    /// Deletes the rows with `ids`, and returns how many existed.
    pub fn delete_files(
        &self,
        store: &Store,
        transaction: &mut Transaction,
        ids: impl IntoIterator<Item = u32>,
    ) -> Result<u64, Refusal> {
        let build_key =
            |id: u32| self.draft_user_id.into_iter().chain([id]).map(Cell::from).collect::<Vec<_>>();
        let existing = self.load_files(store, "id", ids)?;
        Ok(transaction
            .delete_rows(&self.table, existing.iter().map(|file| build_key(file.id)))?
            .affected_rows)
    }
}

/// Builds a file's path. The directory is not stored; every reader derives it from `upload_time`.
pub fn build_file_path(upload_time: &str, file_name: &str) -> Result<StorePath, Refusal> {
    let time: jiff::civil::DateTime = upload_time.parse().map_err(Refusal::from_internal_error)?;
    StorePath::parse(&time.strftime("files/%Y/%m_%d/%H_%M").to_string())?.join_name(file_name)
}
