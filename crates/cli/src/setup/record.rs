//! Records the entries that `setup` has written, so that `doctor` can detect a missing one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use melbis_session::{get_home_directory, write_atomically};
use melbis_wire::health::CheckResult;
use melbis_wire::{Code, Refusal};
use serde::{Deserialize, Serialize};

use super::McpClient;
use super::document::Document;
use super::entry::{Entry, extract_command_line};

#[derive(PartialEq, Serialize, Deserialize)]
struct EntryRecord {
    #[serde(rename = "host")]
    client: McpClient,
    file: PathBuf,
    key: String,
    /// The directory argument of `--store` or `--demo`.
    store: String,
    /// The working directory of `setup`.
    #[serde(rename = "folder")]
    working_directory: PathBuf,
}

fn get_records_path() -> PathBuf {
    get_home_directory().join("hosts.json")
}

/// Treats a corrupt file as empty, since only `doctor` depends on the records.
fn load_records() -> Vec<EntryRecord> {
    serde_json::from_slice(&std::fs::read(get_records_path()).unwrap_or_default()).unwrap_or_default()
}

pub(super) fn save_record(client: McpClient, file: PathBuf, entry: &Entry) -> Result<()> {
    let (key, store) = (entry.key.clone(), entry.arguments[1].clone());
    let record = EntryRecord { client, file, key, store, working_directory: std::env::current_dir()? };
    let mut records = load_records();
    if !records.contains(&record) {
        records.retain(|existing| {
            existing.file != record.file || existing.key != record.key && existing.store != record.store
        });
        records.push(record);
        write_atomically(&get_records_path(), &serde_json::to_vec_pretty(&records)?)?;
    }
    Ok(())
}

/// Checks each entry recorded for the store in `store_directory`. Skips those of deleted projects.
pub(crate) fn check_entries(store_directory: &Path) -> Vec<CheckResult> {
    // A demo's store directory is a child of the directory in its entry.
    let is_for_store = |record: &EntryRecord| {
        store_directory.ancestors().take(2).any(|ancestor| ancestor == Path::new(&record.store))
    };
    let check_record = |record: EntryRecord| {
        let (title, EntryRecord { key, file, working_directory: setup_directory, .. }) =
            (record.client.get_display_name(), &record);
        let result = record.verify_entry().map_err(|error| {
            let (client, setup_directory) =
                (McpClient::format_names(&[record.client]), setup_directory.display());
            Refusal::new(
                Code::NoSettings,
                format!(
                    "{title}: {error:#}. Run `melbis-mcp setup {client}` again in {setup_directory}, with \
                     the same flags."
                ),
            )
        });
        CheckResult::from_result(
            "MCP client",
            result.map(|()| format!("{title} has `{key}` in {}", file.display())),
        )
    };
    load_records()
        .into_iter()
        .filter(|record| is_for_store(record) && record.working_directory.exists())
        .map(check_record)
        .collect()
}

impl EntryRecord {
    fn verify_entry(&self) -> Result<()> {
        let (key, file) = (&self.key, self.file.display());
        let document = Document::load_file(self.file.clone())?;
        let entry = document.get_value(&[self.client.get_servers_key(), key]);
        let command = extract_command_line(entry.with_context(|| format!("`{key}` is missing from {file}"))?);
        ensure!(command.contains(&self.store), "`{key}` in {file} is no longer for this store");
        ensure!(
            Path::new(&command[0]).is_file(),
            "`{key}` in {file} starts {}, which does not exist",
            command[0]
        );
        Ok(())
    }
}
