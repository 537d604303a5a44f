//! Commands that modify the source.

use serde::{Deserialize, Serialize};

use super::{BundleSettings, Family, Manifest, State};
use crate::change::ChangeId;
use crate::{Digest, Refusal, StorePath};

/// The format of [`BODY_PART`](super::BODY_PART).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Body {
    /// UTF-8, to be converted to the file's encoding and line endings.
    Text,
    /// Bytes, to be written verbatim.
    Bytes,
}

/// The new content of a file. Absent fields are left unchanged.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Content {
    /// Present if the request carries a body.
    pub body: Option<Body>,
    /// Keys to merge into a module's manifest.
    pub manifest: Option<Manifest>,
    /// A static's new bundles.
    pub bundle: Option<BundleSettings>,
    /// Whether to increment `MELBIS_BUILD`, so that browsers fetch styles and scripts again.
    pub build: bool,
}

/// Creates a file, a directory or a template group that does not exist yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct Add {
    /// The kind of entry to create.
    pub family: Family,
    /// The path to create.
    pub path: StorePath,
    /// The initial content of a file.
    pub content: Content,
}

/// Writes the body to a file of the images tree.
#[derive(Debug, Serialize, Deserialize)]
pub struct Upload {
    /// The file.
    pub path: StorePath,
    /// Whether an existing file may be replaced.
    pub overwrite: bool,
}

/// Changes a file that exists.
#[derive(Debug, Serialize, Deserialize)]
pub struct Save {
    /// The file's kind.
    pub family: Family,
    /// The file.
    pub path: StorePath,
    /// What to change.
    pub content: Content,
    /// The digests from the caller's last read of the file.
    pub seen: ExpectedDigests,
}

/// The expected digests of a file, for optimistic locking. A write is refused if the data that it would
/// replace has changed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ExpectedDigests {
    /// [`State::body`].
    pub body: Option<Digest>,
    /// [`State::settings`].
    pub settings: Option<Digest>,
}

/// Applies replacements to any text files, in order and atomically.
#[derive(Debug, Serialize, Deserialize)]
pub struct Edit {
    /// The replacements.
    pub edits: Vec<Replacement>,
    /// As [`Content::build`].
    pub build: bool,
}

/// One literal replacement.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replacement {
    /// The file.
    pub path: StorePath,
    /// The text to find. Line endings need not match.
    pub old: String,
    /// The replacement text.
    pub new: String,
    /// Whether to replace every match. Otherwise there must be exactly one.
    pub all: bool,
    /// The expected [`State::body`].
    pub seen: Option<Digest>,
}

/// Renames or moves a file, a directory or a group, with its related files. Never overwrites.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rename {
    /// The kind of entry.
    pub family: Family,
    /// The current path.
    pub path: StorePath,
    /// The new path.
    pub new_path: StorePath,
}

/// Deletes a file, a directory or a group, with its related files.
#[derive(Debug, Serialize, Deserialize)]
pub struct Remove {
    /// The kind of entry.
    pub family: Family,
    /// The path.
    pub path: StorePath,
}

/// The result of a write.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WriteReply {
    /// The id of the change. `None` if nothing changed.
    pub change: Option<ChangeId>,
    /// The new digests of the text files that were saved, edited or added.
    pub states: Vec<(StorePath, State)>,
    /// Non-blocking warnings about includes and bundle keys: empty, or `Warning! …`.
    pub warning: String,
    /// The template directories of a new module.
    #[serde(rename = "folders")]
    pub directories: Vec<StorePath>,
    /// How many of the moved or removed files had a bundle descriptor.
    pub bundled: usize,
    /// Whether an upload replaced an existing file.
    pub replaced: bool,
    /// What an [`Edit`] changed, as a short unified diff.
    pub diff: String,
    /// The error of a failed bundle rebuild. The write itself was applied.
    pub unbuilt: Option<Refusal>,
    /// Whether `MELBIS_BUILD` was incremented: on request, or because a bundle changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_build_raised: bool,
}
