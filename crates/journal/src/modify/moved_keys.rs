//! Rejects a statement that changes the id of a row that others refer to. The schema has no foreign keys.

use melbis_sql::WriteTarget;
use melbis_store_db::{Cell, DbReader, RowWrite, quote_identifier};
use melbis_wire::db::Relation;

use super::table_diff::TableDiff;
use crate::Result;
use crate::layout::build_irreversible_error;
use crate::references::ListRelations;
use crate::row_image::RowImage;

pub fn check_moved_keys(
    db: &DbReader,
    operation: RowWrite,
    target: &WriteTarget,
    diff: &TableDiff,
    list_relations: ListRelations,
) -> Result<()> {
    if diff.key != ["id"]
        || !target.assigned_columns.contains(&diff.key[0])
        || diff.count_rows(RowWrite::Delete) == 0
    {
        return Ok(());
    }
    // After `id = id + 1`, most ids still exist, with the values of other rows.
    let is_moved =
        |write| write == RowWrite::Delete || (write, operation) == (RowWrite::Update, RowWrite::Update);
    let mut ids = Vec::new();
    for (write, images) in diff.parts.iter().filter(|(write, _)| is_moved(*write)) {
        for image in images.iter_records() {
            let image = image?;
            ids.extend(
                RowImage::from_bytes(*write, image.row_count, &image.bytes)?
                    .iter_rows()
                    .map(|row| row.key[0].clone()),
            );
        }
    }
    let name = db.to_unprefixed_name(&target.table.name);
    for Relation { table, key, .. } in list_relations(&[name])? {
        let [quoted_table, column] = [&db.to_prefixed_name(&table), &key].map(|name| quote_identifier(name));
        let query = format!("SELECT DISTINCT {column} FROM {quoted_table} WHERE {column} IN");
        if let Some(id) = db.query_rows_by_ids::<Cell>(&query, ids.iter().cloned())?.first() {
            let reason = format!(
                "it changes the key id of {name} {}, which {table}.{key} refers to",
                db.format_literal(id)
            );
            return Err(build_irreversible_error(
                &reason,
                "Insert the new row, update the references, and delete the old row",
            ));
        }
    }
    Ok(())
}
