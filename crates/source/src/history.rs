//! The version history in `user_file_version`, shared with the vendor's Workbench. Undo deletes no version.

use melbis_journal::{Store, Transaction, Writers};
use melbis_store_db::{Cell, Db, cells, format_placeholders};
use melbis_store_site::text::is_binary;
use melbis_store_site::{Bundle, MAX_TEXT_BYTES, PathKind, Text};
use melbis_wire::source::Version;
use melbis_wire::{Code, Hint, Refusal, StorePath};

/// The Workbench's default.
const MAX_VERSIONS_PER_FILE: usize = 100;
const MAX_PATH_CHARS: usize = 255;
const VERSIONS_JOIN: &str = "{DBNICK}_user_file_version v LEFT JOIN {DBNICK}_user u ON u.id = v.user_id";

/// Adds `body` as a version if `path` is versioned. An error becomes a warning, since the write is complete.
pub(super) fn record_version(store: &Store, transaction: &mut Transaction, path: &StorePath, body: &[u8]) {
    let (stored_path, text) = (path.to_string(), Text::new(body, store.config.charsets).to_utf8());
    let is_within_limits = stored_path.chars().count() <= MAX_PATH_CHARS && text.len() <= MAX_TEXT_BYTES;
    if !PathKind::from_path(path).has_versions() || !is_within_limits || is_binary(body) {
        return;
    }
    let insert =
        "INSERT INTO {DBNICK}_user_file_version (user_id, path, content, version) VALUES (?, ?, ?, ?)";
    let row = cells![transaction.author().user_id, stored_path, text.into_owned(), store.format_store_time()];
    let result = transaction.write_unjournaled("undo deletes no version", |Writers { db, .. }| {
        db.execute_sql(insert, row).and_then(|_| prune_versions(db, path))
    });
    if let Err(refusal) = result {
        store.add_warning(format!("No version of {} was recorded. {refusal}", path.as_str()));
    }
}

/// Records `body` as the latest version of a file that has a history and was just restored.
pub(super) fn record_restored_version(
    store: &Store,
    transaction: &mut Transaction,
    path: &StorePath,
    body: &[u8],
) {
    let load_latest_content = || {
        let id = list_versions(store, path).ok()?.first()?.id;
        store
            .db
            .query_first::<String>("SELECT content FROM {DBNICK}_user_file_version WHERE id = ?", cells![id])
            .ok()?
    };
    let is_outdated =
        |latest_content: String| latest_content != Text::new(body, store.config.charsets).to_utf8();
    if Bundle::get_report_path(path).is_none() && load_latest_content().is_some_and(is_outdated) {
        record_version(store, transaction, path, body);
    }
}

fn prune_versions(db: &Db, path: &StorePath) -> Result<(), Refusal> {
    // Sort by id: the timestamp is stored after the content, so reading it is slow.
    let sql = "SELECT id, path FROM {DBNICK}_user_file_version WHERE path IN (?, ?) ORDER BY id DESC";
    let path_variants = get_path_variants(path);
    let rows = db.query_rows::<(u64, String)>(sql, &path_variants.clone().map(Cell::from))?;
    let exact_matches = rows.into_iter().filter(|(_, stored_path)| path_variants.contains(stored_path));
    let excess_ids: Vec<Cell> = exact_matches.skip(MAX_VERSIONS_PER_FILE).map(|(id, _)| id.into()).collect();
    for ids in excess_ids.chunks(500) {
        db.execute_sql(
            &format!(
                "DELETE FROM {{DBNICK}}_user_file_version WHERE id IN ({})",
                format_placeholders(ids.len())
            ),
            ids,
        )?;
    }
    Ok(())
}

/// Returns the version `id`, its path and its content.
pub fn load_version(store: &Store, id: u64) -> Result<(Version, StorePath, String), Refusal> {
    let sql = format!(
        "SELECT v.version, COALESCE(u.name, ''), v.path, v.content FROM {VERSIONS_JOIN} WHERE v.id = ?"
    );
    let (time, user, path, content): (_, _, String, _) =
        store.db.query_first(&sql, cells![id])?.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("there is no version {id}; it may have been pruned."))
                .with_hint(Hint::ListVersions)
        })?;
    let path = StorePath::parse(&path)?;
    store.site.check_path_allowed(&path)?;
    Ok((Version { id, time, user }, path, content))
}

/// Returns the versions of `path`, newest first.
pub fn list_versions(store: &Store, path: &StorePath) -> Result<Vec<Version>, Refusal> {
    let sql = format!(
        "SELECT v.id, v.version, COALESCE(u.name, ''), v.path FROM {VERSIONS_JOIN} WHERE v.path IN (?, ?) \
         ORDER BY v.version DESC, v.id DESC"
    );
    let path_variants = get_path_variants(path);
    let rows =
        store.db.query_rows::<(u64, String, String, String)>(&sql, &path_variants.clone().map(Cell::from))?;
    let exact_matches = rows.into_iter().filter(|(.., stored_path)| path_variants.contains(stored_path));
    Ok(exact_matches.map(|(id, time, user, _)| Version { id, time, user }).collect())
}

/// The vendor's path format is undocumented, so both forms are accepted. The column is case-insensitive
/// and the file system is not, so callers compare the returned rows with these variants again.
fn get_path_variants(path: &StorePath) -> [String; 2] {
    [path.to_string(), path.as_str().to_owned()]
}
