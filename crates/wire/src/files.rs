//! Element files: the images and documents of products, brands, sections and other entities.

use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::StorePath;
use crate::change::ChangeId;
use crate::command::commands;

commands! {
    Add "files.add" Add needs FilesAdd -> AddReply;
    Load "files.load" Read needs FilesLoad -> Vec<(ElementFile, DeliveryStatus)>;
    Remove "files.remove" Destroy needs FilesRemove -> RemoveReply;
}

/// A file to attach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewFile {
    /// The owner's table, such as `store`.
    pub entity: String,
    /// The owner's id.
    pub elem_id: u32,
    /// The file's group among the owner's files. `kBase` if absent.
    pub kind_key: Option<String>,
    /// The display name.
    pub real_name: String,
    /// The extension of the source file.
    pub extension: String,
}

impl NewFile {
    /// Describes the local file `source`. An empty `kind_key` or `real_name` counts as absent.
    pub fn from_source_path(
        entity: String,
        elem_id: u32,
        source: &Path,
        kind_key: Option<String>,
        real_name: Option<String>,
    ) -> Self {
        let to_text = |name: Option<&OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
        Self {
            entity,
            elem_id,
            kind_key: kind_key.filter(|kind| !kind.is_empty()),
            real_name: real_name
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| to_text(source.file_name())),
            extension: to_text(source.extension()),
        }
    }
}

/// An attached file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ElementFile {
    /// The owner's table.
    pub entity: String,
    /// The owner's id.
    pub elem_id: u32,
    /// The file's id among those of its entity.
    pub id: u32,
    /// Its group.
    pub kind_key: String,
    /// The display name.
    pub real_name: String,
    /// The file's path. `None` if the row has no valid file name.
    pub path: Option<StorePath>,
    /// The size in bytes.
    pub size: u64,
    /// The position among the owner's files.
    pub pos: u32,
}

/// Attaches files atomically. Part `n` is the content of file `n`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Add {
    /// The files.
    pub files: Vec<NewFile>,
}

/// The result of [`Add`].
#[derive(Debug, Serialize, Deserialize)]
pub struct AddReply {
    /// One entry per requested file, in order.
    pub files: Vec<ElementFile>,
    /// How many of them were already attached, with the same group, name and content.
    #[serde(rename = "already_there")]
    pub duplicate_count: usize,
    /// The id of the change. `None` if no file was new.
    pub change: Option<ChangeId>,
}

/// Selects files of one entity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSelector {
    /// The owner's table.
    pub entity: String,
    /// The file with this id.
    pub id: Option<u32>,
    /// The files of this owner.
    pub elem_id: Option<u32>,
}

/// Lists files and sends their content. Part `n` is the content of file `n` of the reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct Load {
    /// The files.
    pub files: Vec<FileSelector>,
    /// The maximum number of bytes to send. The first file is sent regardless of its size.
    pub budget: u64,
}

/// Whether the content of a file was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeliveryStatus {
    /// The content was sent.
    Ok,
    /// The row exists, but the file does not.
    Missing,
    /// The content would exceed [`Load::budget`].
    Skipped,
}

/// Deletes the rows of files. The files remain on the store's disk.
#[derive(Debug, Serialize, Deserialize)]
pub struct Remove {
    /// The entity and id of each.
    pub files: Vec<(String, u32)>,
}

/// The result of [`Remove`].
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveReply {
    /// The number of rows deleted.
    pub removed: u64,
    /// The id of the change. `None` if no row was deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeId>,
}
