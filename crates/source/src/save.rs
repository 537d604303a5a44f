//! Replaces the body or the settings of an existing file.

use melbis_journal::{Store, Transaction};
use melbis_store_site::PathKind;
use melbis_wire::source::{Family, Save, WriteReply};
use melbis_wire::{Code, Digest, Hint, Refusal};

use crate::file::{self, Settings};
use crate::guards;
use crate::php::SourcePhp;
use crate::write::{BundleFailurePolicy, PendingWrite, SourceWrite, write_settings};

/// Saves the file of `command`, unless it has changed since the caller read it. `upload` is its new body.
pub fn save_file(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    upload: Vec<u8>,
    command: Save,
) -> Result<WriteReply, Refusal> {
    let Save { family, path, content, seen: expected_state } = command;
    store.site.check_path_allowed(&path)?;
    if !PathKind::require_family(family, &path)?.has_versions() {
        return Err(Refusal::new(Code::BadRequest, "only PHP files, templates and statics are saved."));
    }
    guards::check_writable(store, &path)?;
    if file::get_entry_kind(store, &path)?.is_none() {
        return Err(Refusal::new(
            Code::NotFound,
            format!("there is no file {}, and a save does not create one. Add it first.", path.as_str()),
        )
        .with_hint(Hint::ListFiles));
    }

    let before = store.site.read_file(&path)?;
    if content.body.is_some() {
        guards::check_unchanged(path.as_str(), expected_state.body, || Digest::from_content(&before))?;
    }
    if content.manifest.is_some() || content.bundle.is_some() {
        let settings = if family == Family::Php { "the manifest" } else { "the list of bundles" };
        let subject = format!("{settings} of {}", path.as_str());
        guards::check_unchanged(&subject, expected_state.settings, || {
            Settings::load_or_none(store, &path).compute_digest()
        })?;
    }
    let pending_write = PendingWrite::from_request(store, path.clone(), Some(before), content.body, upload)?;
    write_settings(store, transaction, &path, &content)?;
    SourceWrite::write_files(transaction, php, vec![pending_write])?.finish_write(
        store,
        transaction,
        &format!("save {}", path.as_str()),
        content.build,
        BundleFailurePolicy::KeepWrite,
    )
}
