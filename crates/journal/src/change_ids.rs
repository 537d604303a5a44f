//! Allocates change ids. The highest is also stored outside the database, so that restoring a backup cannot
//! give a new change an id that a client remembers for another.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use melbis_store_site::Site;
use melbis_wire::change::ChangeId;

const FILE_NAME: &str = "last-change";

/// Returns an id above `last_id`, the database's highest, and above every id allocated on `site`. Requires
/// the writer lock.
pub fn allocate_change_id(site: &Site, last_id: ChangeId) -> ChangeId {
    let Some(path) = site.private_directory().map(|directory| directory.join(FILE_NAME)) else {
        return last_id + 1;
    };
    let id = last_id.max(read_high_water_mark(&path).unwrap_or_default()) + 1;
    // A read-only directory must not block writes to the store.
    if let Err(error) = write_high_water_mark(&path, id) {
        tracing::warn!(%error, "the last change id was not saved, so a database restore can reuse ids");
    }
    id
}

/// Parses 32 bits, so that a corrupt file cannot exhaust the ids.
fn read_high_water_mark(path: &Path) -> Option<ChangeId> {
    fs::read_to_string(path).ok()?.trim().parse::<u32>().ok().map(ChangeId::from)
}

/// Overwrites in place, so that a crash cannot leave the file empty.
fn write_high_water_mark(path: &Path, id: ChangeId) -> io::Result<()> {
    let (mut file, line) =
        (File::options().write(true).create(true).truncate(false).open(path)?, format!("{id}\n"));
    file.write_all(line.as_bytes())?;
    file.set_len(line.len() as u64)
}
