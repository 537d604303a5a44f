//! The record of a schema edit, and the computation of its inverse.

use melbis_store_db::{Cell, Db, DbReader, ObjectKind, SchemaEdit, SchemaObject, Table, TableLock, cells};
use melbis_wire::{Code, Refusal};

use crate::Result;
use crate::codec::{self, Reader};

const KINDS: [ObjectKind; 3] = [ObjectKind::Table, ObjectKind::Column, ObjectKind::Index];
const DATA_CONFLICT: &str = "contains data that was written since";

pub fn encode_edit(edit: &SchemaEdit) -> Vec<u8> {
    let mut image = Vec::new();
    for objects in [&edit.dropped, &edit.added] {
        codec::encode_cells(&mut image, cells![objects.len()]);
        for SchemaObject { kind, name, columns, definition } in objects {
            codec::encode_cells(
                &mut image,
                cells![format_kind(*kind), name, columns.len(), definition.len()],
            );
            codec::encode_cells(
                &mut image,
                &Vec::from_iter(columns.iter().chain(definition).map(Cell::from)),
            );
        }
    }
    image
}

pub fn decode_edit(image: &[u8]) -> Result<SchemaEdit> {
    let mut reader = Reader(image);
    let mut read_objects =
        || (0..reader.read_value::<usize>()?).map(|_| read_object(&mut reader)).collect::<Result<_>>();
    Ok(SchemaEdit { dropped: read_objects()?, added: read_objects()? })
}

fn read_object(reader: &mut Reader) -> Result<SchemaObject> {
    let (kind_name, name): (String, _) = (reader.read_value()?, reader.read_value()?);
    let kind = KINDS
        .into_iter()
        .find(|kind| format_kind(*kind) == kind_name)
        .ok_or_else(codec::build_corruption_error)?;
    let (column_count, definition_count) = (reader.read_value()?, reader.read_value()?);
    Ok(SchemaObject {
        kind,
        name,
        columns: reader.read_values(column_count)?,
        definition: reader.read_values(definition_count)?,
    })
}

fn format_kind(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Table => "table",
        ObjectKind::Column => "column",
        ObjectKind::Index => "index",
    }
}

/// Formats `object` of the table `prefixed_name` as `table brand` or `column brand.note`.
pub fn describe_object(db: &DbReader, prefixed_name: &str, object: &SchemaObject) -> String {
    let (kind, table) = (format_kind(object.kind), db.to_unprefixed_name(prefixed_name));
    if object.kind == ObjectKind::Table {
        format!("{kind} {table}")
    } else {
        format!("{kind} {table}.{}", object.name)
    }
}

/// Returns a line for each object of `edit`, such as `create index brand.name (name, pos)`.
pub fn describe_edit(db: &DbReader, prefixed_name: &str, edit: &SchemaEdit) -> Vec<String> {
    let describe = |verb, object: &SchemaObject| {
        let columns = if object.columns.is_empty() {
            String::new()
        } else {
            format!(" ({})", object.columns.join(", "))
        };
        format!("{verb} {}{columns}", describe_object(db, prefixed_name, object))
    };
    let drops = edit.dropped.iter().map(|object| describe("drop", object));
    drops.chain(edit.added.iter().map(|object| describe("create", object))).collect()
}

/// Returns the edit that reverts `edit` of the table `prefixed_name`, and the conflicts that it omits. An object
/// that is already in its previous state is skipped, so `edit` need not have been applied.
pub fn compute_inverse(
    db: &DbReader,
    prefixed_name: &str,
    edit: &SchemaEdit,
) -> Result<(SchemaEdit, Vec<String>)> {
    let (mut inverse, mut conflicts) = (SchemaEdit::default(), Vec::new());
    let Some(table) = db.describe_table(prefixed_name)? else {
        for object in &edit.dropped {
            match object.kind {
                ObjectKind::Table => inverse.added.push(object.clone()),
                _ => conflicts.push(format!(
                    "the table of {} has been dropped since",
                    describe_object(db, prefixed_name, object)
                )),
            }
        }
        return Ok((inverse, conflicts));
    };
    let mut add_conflict = |object: &SchemaObject, reason: &str| {
        conflicts.push(format!("{} {reason}", describe_object(db, prefixed_name, object)));
    };
    let mut remaining = Vec::new();
    // Indexes come first, because one that remains prevents dropping its columns.
    for current in db.list_schema_objects(&table)?.into_iter().rev() {
        let added = find_object(&edit.added, &current).filter(|_| !edit.dropped.contains(&current));
        match added.map(|added| find_drop_conflict(db, &table, added, &current, &remaining)).transpose()? {
            Some(None) => inverse.dropped.insert(0, current),
            Some(Some(reason)) => {
                add_conflict(&current, &reason);
                remaining.push(current);
            }
            None => remaining.push(current),
        }
    }
    for object in &edit.dropped {
        match find_object(&remaining, object) {
            None => inverse.added.push(object.clone()),
            Some(current) if current == object => {}
            Some(_) => add_conflict(object, "exists again, with another definition"),
        }
    }
    Ok((inverse, conflicts))
}

fn find_object<'a>(objects: &'a [SchemaObject], other: &SchemaObject) -> Option<&'a SchemaObject> {
    objects.iter().find(|object| object.has_identity(other.kind, &other.name))
}

/// Returns why `current`, which a change created as `added`, cannot be dropped.
fn find_drop_conflict(
    db: &DbReader,
    table: &Table,
    added: &SchemaObject,
    current: &SchemaObject,
    remaining: &[SchemaObject],
) -> Result<Option<String>> {
    let fold_columns =
        |index: &SchemaObject| Vec::from_iter(index.columns.iter().map(|name| name.to_lowercase()));
    let dependent_index = remaining.iter().find(|index| index.columns.contains(&current.name));
    Ok(match (current.kind, dependent_index) {
        (ObjectKind::Index, _) if fold_columns(added) != fold_columns(current) => {
            Some("has been redefined since".into())
        }
        (ObjectKind::Table, _) if table.is_view() || table.has_triggers => {
            Some("is now a view, or has triggers".into())
        }
        (ObjectKind::Column, Some(index)) => Some(format!("is used by the index {}", index.name)),
        _ => db.has_data(table, current)?.then(|| DATA_CONFLICT.into()),
    })
}

/// Applies the result of [`compute_inverse`]. Fails with `CONFLICT` if the database rejects it, or if data has
/// been written since it was computed.
pub fn apply_inverse(db: &Db, prefixed_name: &str, inverse: &SchemaEdit) -> Result<()> {
    let may_lose_data = inverse.dropped.iter().any(|object| object.kind != ObjectKind::Index);
    let table = db.describe_table(prefixed_name)?.filter(|_| may_lose_data);
    let locks = Vec::from_iter(table.iter().map(|table| TableLock::for_write(&table.name)));
    let result = db.with_tables_locked(&locks, || {
        for object in &inverse.dropped {
            if let Some(table) = &table
                && db.has_data(table, object)?
            {
                let description = describe_object(db, prefixed_name, object);
                return Err(Refusal::new(Code::Conflict, format!("{description} {DATA_CONFLICT}")));
            }
        }
        db.apply_schema_edit(prefixed_name, inverse)
    });
    result.map_err(|refusal| match refusal.code {
        // For example, a unique index over values that have been duplicated since.
        Code::SqlError => {
            let description = describe_edit(db, prefixed_name, inverse).join(", ");
            Refusal::new(
                Code::Conflict,
                format!("the database rejected `{description}`: {}", refusal.message),
            )
        }
        _ => refusal,
    })
}
