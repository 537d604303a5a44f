//! `engine_files_*`: the images and documents of products, brands and sections.

use std::path::{Path, PathBuf};

use melbis_session::write_atomically;
use melbis_wire::files::{self, DeliveryStatus, ElementFile, FileSelector, NewFile};
use melbis_wire::frame::{MAX_REQUEST_BYTES, Parts, build_too_large_error};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::pool::format_timestamp;
use crate::arguments::{coerce_value, deserialize_arguments};
use crate::local::InlineOrFile;
use crate::prelude::*;
use crate::schema::describe_type;

/// Bounds the time for which one request locks a table, even if the files are small.
const MAX_BATCH_FILES: usize = 250;
/// A larger list is saved to a file, and the result has its first [`PREVIEW_FILE_COUNT`] rows.
const MAX_INLINE_BYTES: usize = 16_000;
const PREVIEW_FILE_COUNT: usize = 10;

/// Attach local files to elements. Repeating a call adds nothing twice.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    files: Option<Vec<Attachment>>,
    /// Local JSON file with the list
    files_source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Attachment {
    entity: String,
    elem_id: u32,
    file: String,
    kind_key: Option<String>,
    real_name: Option<String>,
}

impl Attachment {
    fn resolve_file(self, call: &Call) -> Result<((NewFile, PathBuf), u64), Refusal> {
        let (path, size) = LocalFiles::new(call).resolve_input(&self.file)?;
        if size >= MAX_REQUEST_BYTES as u64 {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("{}: {}", self.file, build_too_large_error(MAX_REQUEST_BYTES).message),
            ));
        }
        let file = NewFile::from_source_path(
            self.entity,
            self.elem_id,
            Path::new(&self.file),
            self.kind_key,
            self.real_name,
        );
        Ok(((file, path), size))
    }
}

impl Tool for Add {
    const NAME: &str = "engine_files_add";
    const ACCESS: Access = Access::from_command::<files::Add>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let list = load_file_list(call, self.files, self.files_source)?;
        let resolved = list.into_iter().map(|file| file.resolve_file(call)).collect::<Result<Vec<_>, _>>()?;
        let total_count = resolved.len();
        let (mut added, mut changes, mut existing_count) = (Vec::new(), Vec::new(), 0);
        for batch in split_into_batches(call, resolved) {
            let reply = upload_batch(call, batch).await.map_err(|refusal| match added.len() {
                0 => refusal,
                added_count => refusal.map_message(|message| {
                    format!(
                        "{message} Added before this: the first {added_count} of {total_count} files, as \
                         changes {changes:?}. Repeat the whole call once this is fixed: nothing is added \
                         twice."
                    )
                }),
            })?;
            added.extend(reply.files);
            changes.extend(reply.change);
            existing_count += reply.duplicate_count;
            call.progress.report_progress(added.len() as u64, Some(total_count as u64));
        }
        let mut summary = json!({"added": total_count - existing_count, "already_there": existing_count});
        match changes.as_slice() {
            [_, _, ..] => summary["changes"] = json!(changes),
            change_ids => summary["change"] = json!(change_ids.first()),
        }
        let columns = ["entity", "elem_id", "id", "kind_key", "real_name", "path", "size", "pos"];
        Ok(build_list_output(call, summary, to_columnar_json(&columns, added.iter().map(format_file_row))))
    }
}

async fn upload_batch(call: &Call, batch: Vec<(NewFile, PathBuf)>) -> Result<files::AddReply, Refusal> {
    let contents = batch
        .iter()
        .map(|(_, path)| LocalFiles::new(call).read_bytes(path))
        .collect::<Result<Vec<_>, _>>()?;
    let command = files::Add { files: batch.into_iter().map(|(file, _)| file).collect() };
    call.exchange_streams(
        &command,
        &contents.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        &mut Parts::default(),
    )
    .await
}

/// Download element files to the store directory: one by `id`, or all of `elem_id`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    files: Option<Vec<Selection>>,
    files_source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Selection {
    entity: String,
    id: Option<u32>,
    elem_id: Option<u32>,
}

impl Tool for Load {
    const NAME: &str = "engine_files_load";
    const ACCESS: Access = Access::from_command::<files::Load>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let list = load_file_list(call, self.files, self.files_source)?;
        let selectors =
            list.into_iter().map(|Selection { entity, id, elem_id }| FileSelector { entity, id, elem_id });
        let mut deliveries =
            download_batch(call, selectors.collect(), call.get_session().max_file_size).await?;
        let total_count = deliveries.len() as u64;
        let skipped: Vec<_> =
            deliveries.extract_if(.., |(_, state)| *state == DeliveryStatus::Skipped).collect();
        let by_id = |file: ElementFile| {
            (FileSelector { entity: file.entity, id: Some(file.id), elem_id: None }, file.size)
        };
        for batch in split_into_batches(call, skipped.into_iter().map(|(file, _)| by_id(file)).collect()) {
            call.progress.report_progress(deliveries.len() as u64, Some(total_count));
            deliveries.extend(download_batch(call, batch, u64::MAX).await?);
        }
        let sent_count = deliveries.iter().filter(|(_, state)| *state == DeliveryStatus::Ok).count();
        let directory = &call.get_session().store.directory;
        let summary = json!({"folder": directory, "total": deliveries.len(), "sent": sent_count});
        let rows = deliveries.iter().map(|(file, state)| {
            let mut row = format_file_row(file);
            row["state"] = json!(state);
            row
        });
        let columns = ["entity", "id", "elem_id", "kind_key", "real_name", "pos", "size", "path", "state"];
        Ok(build_list_output(call, summary, to_columnar_json(&columns, rows)))
    }
}

async fn download_batch(
    call: &Call,
    files: Vec<FileSelector>,
    max_bytes: u64,
) -> Result<Vec<(ElementFile, DeliveryStatus)>, Refusal> {
    let (mut contents, local_files) = (Parts::default(), LocalFiles::new(call));
    let deliveries =
        call.exchange_streams(&files::Load { files, budget: max_bytes }, &[], &mut contents).await?;
    for (stream_id, (file, _)) in
        (0..).zip(&deliveries).filter(|(_, (_, state))| *state == DeliveryStatus::Ok)
    {
        // The path comes from the store, and must not address other files in the store directory.
        let path = file.path.as_ref().filter(|path| path.as_str().starts_with("files/"));
        let path =
            path.ok_or_else(|| Refusal::new(Code::NotEngine, "the store sent a file from outside files/."))?;
        local_files.write_file(path.as_str(), &contents.take_part(stream_id))?;
    }
    Ok(deliveries)
}

/// Detach element files, and stop serving them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remove {
    files: Option<Vec<FileId>>,
    files_source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FileId {
    entity: String,
    id: u32,
}

impl Tool for Remove {
    const NAME: &str = "engine_files_remove";
    const ACCESS: Access = Access::from_command::<files::Remove>();

    async fn handle_call(self, call: &Call) -> Result<ToolOutput, Refusal> {
        let list = load_file_list(call, self.files, self.files_source)?;
        let files = list.into_iter().map(|file| (file.entity, file.id)).collect();
        Ok(ToolOutput::from_data(&call.send_command(&files::Remove { files }).await?))
    }
}

/// Returns `files`, or parses `source`: one JSON array, or JSON Lines as a `select` step writes.
fn load_file_list<T: DeserializeOwned + JsonSchema>(
    call: &Call,
    files: Option<Vec<T>>,
    source: Option<String>,
) -> Result<Vec<T>, Refusal> {
    let list = match InlineOrFile::from_arguments("files", files.filter(|files| !files.is_empty()), source)? {
        Some(InlineOrFile::Inline(list)) => list,
        Some(InlineOrFile::File(path)) => {
            let text = LocalFiles::new(call).read_arguments(&path)?;
            let values =
                serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Value>, _>>();
            let mut values = values.map_err(|error| {
                Refusal::new(Code::LocalFile, format!("{path} is not valid JSON: {error}."))
            })?;
            let list =
                values.pop_if(|last| last.is_array()).filter(|_| values.is_empty()).unwrap_or(values.into());
            deserialize_arguments(coerce_value(list, &describe_type::<Vec<T>>().schema).unwrap_or_default())?
        }
        None => Vec::new(),
    };
    if list.is_empty() {
        return Err(Refusal::new(
            Code::BadArgument,
            "files is required: a list with one object for each file.",
        ));
    }
    Ok(list)
}

/// Splits `sized_items` into batches of at most `MaxFileSize` bytes. A larger file is a batch of its own.
fn split_into_batches<T>(call: &Call, sized_items: Vec<(T, u64)>) -> Vec<Vec<T>> {
    let max_bytes = call.get_session().max_file_size.min(MAX_REQUEST_BYTES as u64 / 2);
    let (mut batches, mut batch_bytes) = (Vec::<Vec<T>>::new(), 0);
    for (item, size) in sized_items {
        batch_bytes += size;
        match batches.last_mut() {
            Some(batch) if batch_bytes <= max_bytes && batch.len() < MAX_BATCH_FILES => batch.push(item),
            _ => {
                batch_bytes = size;
                batches.push(vec![item]);
            }
        }
    }
    batches
}

/// `path` is relative to the site root, so that it is also the URL path.
fn format_file_row(file: &ElementFile) -> Value {
    let mut row = json!(file);
    row["path"] = json!(file.path.as_ref().map(|path| path.as_str()));
    row
}

fn build_list_output(call: &Call, mut summary: Value, mut table: Value) -> ToolOutput {
    let serialized = table.to_string();
    let file =
        call.get_session().directory.join("answers").join(format!("{}.files.json", format_timestamp()));
    if serialized.len() > MAX_INLINE_BYTES && write_atomically(&file, serialized.as_bytes()).is_ok() {
        summary["all_files"] = json!(file);
        table["rows"].as_array_mut().into_iter().for_each(|rows| rows.truncate(PREVIEW_FILE_COUNT));
    }
    summary["files"] = table;
    ToolOutput::from_data(&summary)
}
