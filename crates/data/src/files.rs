//! Element files: a row in `files_<entity>`, and a file under `files/` on the site.

mod entity;
mod unpublish;

use std::collections::HashMap;

use indexmap::IndexMap;
use melbis_journal::{Store, Transaction};
use melbis_store_db::{Cell, cells};
use melbis_wire::files::{Add, AddReply, ElementFile, NewFile, Remove, RemoveReply};
use melbis_wire::{Code, Refusal};

use self::entity::DEFAULT_KIND;
pub use self::entity::Entity;
pub(crate) use self::unpublish::unpublish_deleted_files;
use crate::tables::validate_row;

pub const MAX_FILES_PER_REQUEST: usize = 1_000;
/// `files/` is public, so any other extension is stripped: the site or a browser might execute the file.
const SAFE_EXTENSIONS: &str = "jpg jpeg png gif webp avif bmp ico tif tiff heic pdf txt csv rtf doc docx xls xlsx \
    ppt pptx odt ods odp epub djvu zip rar 7z gz tar mp3 wav ogg flac m4a aac mp4 webm mov avi mkv m4v ttf otf woff \
    woff2 psd ai eps cdr dwg dxf stl";
const COLUMNS: [&str; 11] = [
    "id",
    "elem_id",
    "kind_key",
    "file_name",
    "file_size",
    "upload_time",
    "upload_ok",
    "real_name",
    "format_xml",
    "pos",
    "user_id",
];

/// Attaches `files` to elements of `entity`, each after the existing files of its element.
pub fn attach_files(
    store: &Store,
    transaction: &mut Transaction,
    entity: &Entity,
    files: &[(&NewFile, &[u8])],
) -> Result<Vec<ElementFile>, Refusal> {
    entity.check_new_files(store, &files.iter().map(|(file, _)| *file).collect::<Vec<_>>())?;
    let existing = entity.load_files(store, "elem_id", files.iter().map(|(file, _)| file.elem_id))?;
    let mut last_pos: HashMap<_, _> = existing.iter().map(|file| (file.elem_id, file.pos)).collect();
    let now = store.format_store_time();
    let user_id = entity.draft_user_id.map_or(transaction.author().user_id, u64::from);
    let columns = &COLUMNS[..COLUMNS.len() - usize::from(entity.draft_user_id.is_none())];
    let (mut attached, mut rows) = (Vec::new(), Vec::new());
    for (&(file, bytes), id) in files.iter().zip(entity.allocate_ids(transaction, files.len() as u64)?) {
        let id = u32::try_from(id).map_err(Refusal::from_internal_error)?;
        let name = format!("{}_{user_id}_{id}{}", entity.table, get_safe_suffix(&file.extension));
        let pos = *last_pos.entry(file.elem_id).and_modify(|pos| *pos += 1).or_insert(1);
        let (kind, real_name, size) = (get_kind_key(file), file.real_name.trim(), bytes.len() as u64);
        let row: &[Cell] = cells![id, file.elem_id, kind, &name, size, &now, 1, real_name, "", pos, user_id];
        rows.push(validate_row(store.db, &entity.table, columns, row)?);
        let (entity, path) = (entity.name.clone(), Some(entity::build_file_path(&now, &name)?));
        let (elem_id, kind_key, real_name) = (file.elem_id, kind.into(), real_name.into());
        attached.push(ElementFile { entity, elem_id, id, kind_key, real_name, path, size, pos });
    }
    if let Some((file, _)) = files
        .iter()
        .find(|(file, _)| !file.extension.is_empty() && get_safe_suffix(&file.extension).is_empty())
    {
        store.add_warning(format!(
            "A .{:.16} file is stored without its extension, because a browser or the site might run it. It \
             downloads, but does not render in a page.",
            file.extension
        ));
    }
    // The files are written first, because inserting the row makes a file visible.
    for (path, (_, bytes)) in attached.iter().flat_map(|file| &file.path).zip(files) {
        transaction.create_file(path, bytes)?;
    }
    transaction.insert_rows(&entity.table, columns, rows)?;
    Ok(attached)
}

fn get_kind_key(file: &NewFile) -> &str {
    file.kind_key.as_deref().unwrap_or(DEFAULT_KIND)
}

fn get_safe_suffix(extension: &str) -> String {
    let safe = SAFE_EXTENSIONS.split_ascii_whitespace().find(|safe| safe.eq_ignore_ascii_case(extension));
    safe.map_or(String::new(), |safe| format!(".{safe}"))
}

/// Groups `items` by entity, and locks each entity's files table until the request ends.
fn lock_entity_tables<'a, T>(
    store: &Store,
    transaction: &mut Transaction,
    items: impl Iterator<Item = (&'a str, T)>,
) -> Result<Vec<(Entity, Vec<T>)>, Refusal> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    items.for_each(|(name, item)| groups.entry(name).or_default().push(item));
    let groups = groups.into_iter().map(|(name, items)| Ok((Entity::load_shared(store, name)?, items)));
    let groups = groups.collect::<Result<Vec<_>, Refusal>>()?;
    transaction.lock_tables(&groups.iter().map(|(entity, _)| entity.table.as_str()).collect::<Vec<_>>())?;
    Ok(groups)
}

/// Attaches the files of `command`, except those that are attached already. `take_upload` returns each content.
pub fn add_files(
    store: &Store,
    transaction: &mut Transaction,
    take_upload: impl Fn(u32) -> Vec<u8>,
    command: Add,
) -> Result<AddReply, Refusal> {
    if command.files.len() > MAX_FILES_PER_REQUEST {
        return Err(Refusal::new(
            Code::TooLarge,
            format!(
                "files has {} entries; the maximum is {MAX_FILES_PER_REQUEST} files. Send several requests.",
                command.files.len()
            ),
        ));
    }
    let contents: Vec<_> = (0..command.files.len() as u32).map(take_upload).collect();
    let uploads: Vec<_> = command.files.iter().zip(contents.iter().map(Vec::as_slice)).collect();
    let find_first_equal =
        |index: usize| uploads.iter().position(|other| *other == uploads[index]).unwrap_or(index);
    let distinct = (0..uploads.len()).filter(|&index| find_first_equal(index) == index);
    let (mut stored_files, mut added_count) = (HashMap::new(), 0);
    for (entity, indexes) in lock_entity_tables(
        store,
        transaction,
        distinct.map(|index| (uploads[index].0.entity.as_str(), index)),
    )? {
        let existing =
            entity.load_files(store, "elem_id", indexes.iter().map(|&index| uploads[index].0.elem_id))?;
        let mut new_indexes = Vec::new();
        for index in indexes {
            match existing.iter().find(|file| is_duplicate(store, file, uploads[index])) {
                Some(duplicate) => drop(stored_files.insert(index, duplicate.clone())),
                None => new_indexes.push(index),
            }
        }
        if !new_indexes.is_empty() {
            added_count += new_indexes.len();
            let attached = attach_files(
                store,
                transaction,
                &entity,
                &new_indexes.iter().map(|&index| uploads[index]).collect::<Vec<_>>(),
            )?;
            stored_files.extend(new_indexes.into_iter().zip(attached));
        }
    }
    Ok(AddReply {
        files: (0..uploads.len()).map(|index| stored_files[&find_first_equal(index)].clone()).collect(),
        duplicate_count: uploads.len() - added_count,
        change: transaction.set_summary(format!("attached {added_count} file(s)")),
    })
}

fn is_duplicate(store: &Store, stored: &ElementFile, (file, bytes): (&NewFile, &[u8])) -> bool {
    (stored.elem_id, stored.size) == (file.elem_id, bytes.len() as u64)
        && (stored.kind_key.as_str(), stored.real_name.as_str())
            == (get_kind_key(file), file.real_name.trim())
        && stored
            .path
            .as_ref()
            .is_some_and(|path| store.site.read_file(path).is_ok_and(|stored| stored == bytes))
}

/// Deletes the rows of `command`, and makes their files inaccessible.
pub fn remove_files(
    store: &Store,
    transaction: &mut Transaction,
    command: Remove,
) -> Result<RemoveReply, Refusal> {
    let mut removed_count = 0;
    for (entity, ids) in lock_entity_tables(
        store,
        transaction,
        command.files.iter().map(|(entity, id)| (entity.as_str(), *id)),
    )? {
        removed_count += entity.delete_files(store, transaction, ids)?;
    }
    unpublish_deleted_files(store, transaction)?;
    Ok(RemoveReply {
        removed: removed_count,
        change: transaction.set_summary(format!("detached {removed_count} file(s)")),
    })
}
