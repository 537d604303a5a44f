//! Renames the file of a deleted row to a name that cannot be requested, because `files/` is public.

use std::collections::HashSet;

use melbis_journal::{Store, Transaction};
use melbis_store_db::{RowWrite, quote_identifier};
use melbis_wire::{Nonce, Refusal, StorePath};

use super::entity;

/// Apache denies names that start with `.ht`, and the random suffix covers any other server.
const REMOVED_PREFIX: &str = ".ht-removed-";
const PATH_COLUMNS: [&str; 2] = ["upload_time", "file_name"];

/// Renames the files of the `files_*` rows that the open change deleted. The rename is journalled, so undo reverts it.
pub fn unpublish_deleted_files(store: &Store, transaction: &mut Transaction) -> Result<(), Refusal> {
    for table in transaction.dirty_tables().iter().filter(|table| table.starts_with("files_")) {
        let deleted: Vec<(Option<String>, Option<String>)> =
            transaction.read_written_rows(table, Some(RowWrite::Delete), &PATH_COLUMNS)?;
        let paths = Vec::from_iter(deleted.iter().filter_map(build_path));
        let referenced = find_referenced_paths(store, table, &paths)?;
        for path in &paths {
            let report_public =
                |cause: &str| store.add_warning(format!("{} stays public: {cause}", path.as_str()));
            match (path.get_parent(), store.site.get_entry(path)) {
                _ if referenced.contains(path) => report_public("another row or a draft refers to it."),
                (Some(directory), Ok(Some(_))) => {
                    let name = format!("{REMOVED_PREFIX}{}", Nonce::new_random().as_str());
                    transaction.rename_path(path, &directory.join_name(&name)?)?;
                }
                // `files/` may be a symlink, which the engine does not follow. The row can still be deleted.
                (_, Err(refusal)) => report_public(&refusal.message),
                _ => {}
            }
        }
    }
    Ok(())
}

fn build_path((upload_time, file_name): &(Option<String>, Option<String>)) -> Option<StorePath> {
    entity::build_file_path(upload_time.as_ref()?, file_name.as_ref()?).ok()
}

/// Returns the subset of `paths` that a row of `table` or of its draft table still references.
fn find_referenced_paths(
    store: &Store,
    table: &str,
    paths: &[StorePath],
) -> Result<HashSet<StorePath>, Refusal> {
    let mut referenced = HashSet::new();
    for name in [table.to_owned(), format!("u_{table}")].map(|name| store.db.to_prefixed_name(&name)) {
        if store.db.describe_table(&name)?.is_some() {
            let query = format!(
                "SELECT {} FROM {} WHERE file_name IN",
                PATH_COLUMNS.join(", "),
                quote_identifier(&name)
            );
            referenced.extend(
                store
                    .db
                    .query_rows_by_ids(&query, paths.iter().map(StorePath::get_file_name))?
                    .iter()
                    .filter_map(build_path),
            );
        }
    }
    Ok(referenced)
}
