//! The two writes to restricted paths, neither of which can be undone: the build number and the disk caches.

use std::collections::{BTreeMap, HashSet};
use std::io;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use melbis_wire::Refusal;
use serde_json::value::RawValue;

use super::{Mode, SiteWriter, ignore_not_found, map_io_error};
use crate::config::{FILE_NAME, build_config_error};
use crate::text::strip_bom;

/// A file-based cache of the storefront.
#[derive(Clone, Copy, Debug)]
pub enum DiskCache {
    Basic,
    Trick,
}

impl SiteWriter {
    /// Increments `MELBIS_BUILD` and preserves every other byte of `config.json`.
    pub fn increment_build_number(&self) -> Result<(), Refusal> {
        let updated_config = replace_build_number(&self.dir.read(FILE_NAME).map_err(build_config_error)?)?;
        let write = || {
            // If `config.json` is a symlink, replace its target.
            let canonical_path = self.dir.canonicalize(FILE_NAME)?;
            let directory = self.dir.open_dir(
                std::path::Path::new(".").join(canonical_path.parent().unwrap_or(&canonical_path)),
            )?;
            let name = canonical_path.file_name().unwrap_or_default().to_string_lossy();
            self.replace_in_directory(
                &directory,
                &name,
                &updated_config[..],
                Mode::from_metadata(&self.dir.metadata(&canonical_path)?),
            )
        };
        write().map_err(map_io_error("write", FILE_NAME))
    }

    /// Deletes the files of `cache`, except those whose name or ancestor directory's name is in
    /// `excluded_modules`.
    ///
    /// The vendor's naming scheme is undocumented, so every file not clearly excluded is deleted.
    pub fn clear_cache(&self, cache: DiskCache, excluded_modules: &HashSet<String>) -> Result<(), Refusal> {
        let path = match cache {
            DiskCache::Basic => "core/cache",
            DiskCache::Trick => "core/trick",
        };
        let Some(directory) = self.open_components(path.split('/'), path)? else { return Ok(()) };
        delete_files(&directory, excluded_modules).map_err(map_io_error("empty", path))
    }
}

/// Preserves directories, because a page that is being rendered may be about to write to one.
fn delete_files(directory: &Dir, excluded_modules: &HashSet<String>) -> io::Result<()> {
    for item in directory.entries()? {
        let item = item?;
        let name = item.file_name();
        let name = name.to_string_lossy();
        if name == ".melbis"
            || name.ends_with(".webp")
            || name.split('.').next().is_some_and(|stem| excluded_modules.contains(stem))
        {
            continue;
        }
        if !item.file_type()?.is_dir() {
            ignore_not_found(item.remove_file())?;
        } else if let Some(subdirectory) = ignore_not_found(directory.open_dir_nofollow(item.file_name()))? {
            delete_files(&subdirectory, excluded_modules)?;
        }
    }
    Ok(())
}

fn replace_build_number(config: &[u8]) -> Result<Vec<u8>, Refusal> {
    let keys: BTreeMap<String, &RawValue> = serde_json::from_slice(strip_bom(config))
        .map_err(|_| build_config_error("it is not a JSON object"))?;
    let build = keys.get("MELBIS_BUILD").ok_or_else(|| build_config_error("it has no MELBIS_BUILD"))?.get();
    let digits = build.trim_matches(['"', ' ']);
    let next_build = digits.parse::<u64>().ok().and_then(|build| build.checked_add(1));
    let next_build =
        next_build.ok_or_else(|| build_config_error("MELBIS_BUILD is not a non-negative integer"))?;
    // `digits` borrows from `config`, so the pointer difference is its offset.
    let start = digits.as_ptr().addr() - config.as_ptr().addr();
    Ok([&config[..start], next_build.to_string().as_bytes(), &config[start + digits.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn increment_changes_only_build_digits() {
        let format_config = |build| {
            format!("\u{feff}{{\"A\":\"\\\"MELBIS_BUILD\\\": 1/\",\r\n \"MELBIS_BUILD\" : {build} }}\r\n")
        };
        for (before, after) in [("\"9\"", "\"10\""), ("9", "10")] {
            assert_eq!(
                replace_build_number(format_config(before).as_bytes()).unwrap(),
                format_config(after).as_bytes()
            );
        }
    }
}
