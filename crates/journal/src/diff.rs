//! Formats changes as text: a unified diff for each file, and a line for each row.

use melbis_store_db::RowWrite;
use melbis_store_site::text::{Text, format_short_diff, is_binary};
use serde_json::{Map, Value};

use crate::Result;
use crate::entry::ChangeEntry;
use crate::file_image::{FileImage, NewContent};
use crate::row_image::RowImage;
use crate::schema_image::{decode_edit, describe_edit};
use crate::storage::{self, JournalRecord, RecordKind};
use crate::store::Store;

const MAX_BYTES: usize = 1 << 20;
/// The maximum rows displayed for consecutive writes of one kind to one table.
const MAX_ROWS: usize = 50;
const MAX_LINES: usize = 2_000;

pub fn format_diff(store: &Store, entries: &[ChangeEntry]) -> Result<String> {
    let mut text = String::new();
    for entry in entries {
        if entries.len() > 1 {
            text += &format!("# change {}\n", entry.id);
        }
        if let Some(report) = &entry.report {
            text += &format!(
                "It failed or was interrupted. All of it was rolled back, except:\n{report}\nIt had \
                 written:\n"
            );
        }
        let records = storage::load_records(store.db, entry.id)?;
        for group in records.chunk_by(|previous, next| {
            matches!(previous.kind, RecordKind::Rows(_))
                && (previous.kind, &previous.subject) == (next.kind, &next.subject)
        }) {
            text += &format_group(store, group)?;
            if text.len() > MAX_BYTES {
                // Truncate at a line boundary, so that no secret is split and left unmasked.
                text.truncate(text[..text.floor_char_boundary(MAX_BYTES)].rfind('\n').unwrap_or(0));
                return Ok(text + "\nThe rest is truncated.");
            }
        }
    }
    Ok(text)
}

fn format_group(store: &Store, group: &[JournalRecord]) -> Result<String> {
    let (db, record, subject) = (store.db, &group[0], &group[0].subject);
    Ok(match record.kind {
        RecordKind::Rows(write) => format_row_diff(store, write, group)?,
        RecordKind::Schema => {
            describe_edit(db, subject, &decode_edit(&record.load_image(db)?)?).join("\n") + "\n"
        }
        RecordKind::File => format_file_diff(store, subject, FileImage::from_bytes(&record.load_image(db)?)?),
        RecordKind::Derived => format!("rebuilt {subject}\n"),
        RecordKind::Directory if FileImage::from_bytes(&record.load_image(db)?)?.mode.is_some() => {
            format!("removed {subject}/\n")
        }
        RecordKind::Directory => format!("created {subject}/\n"),
        RecordKind::Rename => format!("renamed {}\n", subject.replace('\n', " to ")),
        RecordKind::Irreversible => format!("irreversible: {subject}\n"),
        RecordKind::TableLock => String::new(),
    })
}

fn format_file_diff(store: &Store, path: &str, image: FileImage) -> String {
    let verb = match (&image.before, &image.after) {
        (None, _) => "created",
        (_, NewContent::Absent) => "removed",
        _ => "replaced",
    };
    let before = image.before.unwrap_or_default();
    let after = match image.after {
        NewContent::Absent if !is_binary(&before) => Vec::new(),
        NewContent::Text(body) if !is_binary(&before) => body,
        _ => return format!("{verb} {path} (binary)\n"),
    };
    let [before, after] = [&before, &after]
        .map(|body| store.secrets.mask_text(Text::new(body, store.config.charsets).to_utf8().into_owned()));
    let hunks = format_short_diff(&before, &after, MAX_LINES);
    if verb == "replaced" {
        format!("--- {path}\n+++ {path}\n{hunks}")
    } else {
        format!("{verb} {path}\n{hunks}")
    }
}

fn format_row_diff(store: &Store, write: RowWrite, group: &[JournalRecord]) -> Result<String> {
    let db = store.db;
    let row_count: usize = group.iter().map(|record| record.row_count).sum();
    let mut text = format!(
        "{} {}: {row_count} row(s)\n",
        group[0].kind.as_str(),
        db.to_unprefixed_name(&group[0].subject)
    );
    let mut remaining_rows = MAX_ROWS;
    for record in group {
        if remaining_rows == 0 {
            break;
        }
        let image = RowImage::from_bytes(write, record.row_count, &record.load_image(db)?)?;
        for row in image.iter_rows().take(remaining_rows) {
            let preview = image.layout.preview_row(row, store.secrets);
            text += &format!(
                "  {} {}\n",
                image.layout.format_key(row, store.secrets),
                format_cells(&preview.before, &preview.after)
            );
        }
        remaining_rows = remaining_rows.saturating_sub(record.row_count);
    }
    if row_count > MAX_ROWS {
        text += &format!("  and {} more\n", row_count - MAX_ROWS);
    }
    Ok(text)
}

fn format_cells(before: &Map<String, Value>, after: &Map<String, Value>) -> String {
    let format_cell = |(name, value): (&String, &Value)| match after.get(name).filter(|_| !before.is_empty())
    {
        Some(new) => format!("{name}: {value} -> {new}"),
        None => format!("{name}: {value}"),
    };
    if before.is_empty() { after } else { before }.iter().map(format_cell).collect::<Vec<_>>().join(", ")
}
