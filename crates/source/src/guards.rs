//! Rejects writes that would break the shop, overwrite concurrent changes or lock out the agent.

use melbis_journal::Store;
use melbis_store_site::text::{self, PAGE_BYTES};
use melbis_store_site::{Module, PathKind, Text};
use melbis_wire::source::Window;
use melbis_wire::{Code, Digest, Hint, Refusal, StorePath};

use crate::file;

/// Rejects writing, creating or moving a marker file or a built bundle.
pub(super) fn check_writable(store: &Store, path: &StorePath) -> Result<(), Refusal> {
    check_not_a_marker(path)?;
    match file::find_bundle_report(store, path)? {
        None => Ok(()),
        Some(_) => Err(Refusal::new(
            Code::BadArgument,
            format!(
                "{} is built from other files, and the next build would undo this. Change its members.",
                path.as_str()
            ),
        )
        .with_hint(Hint::ListBundleMembers)),
    }
}

fn check_not_a_marker(path: &StorePath) -> Result<(), Refusal> {
    let purpose = match path.fold_first_component().as_str() {
        "ADMIN.HERE" => "whether the store needs a licence",
        "SHOP.LOCK" => "whether anyone, this agent too, can use the store",
        _ => return Ok(()),
    };
    Err(Refusal::new(
        Code::AccessDenied,
        format!("{} controls {purpose}. Only the owner sets it.", path.as_str()),
    ))
}

/// Rejects renaming or removing a path that the shop requires.
pub(super) fn check_removable(store: &Store, path: &StorePath) -> Result<(), Refusal> {
    check_not_a_marker(path)?;
    let role = match PathKind::from_path(path) {
        PathKind::Group if path.get_file_name().eq_ignore_ascii_case(&store.config.template) => {
            "is the store's default template group"
        }
        PathKind::Module(module) if module.0.eq_ignore_ascii_case(Module::BOOTSTRAP.0) => {
            "is loaded by every page"
        }
        _ if path.fold_first_component() == "INDEX.PHP" => "is the storefront's entry point",
        _ if is_root_htaccess(path) => "denies visitors access to config.json and the sources",
        _ => return Ok(()),
    };
    Err(Refusal::new(
        Code::AccessDenied,
        format!("{} {role}, so it is neither renamed nor removed.", path.as_str()),
    ))
}

pub(super) fn check_unchanged(
    subject: &str,
    expected_digest: Option<Digest>,
    compute_digest: impl FnOnce() -> Digest,
) -> Result<(), Refusal> {
    match expected_digest {
        Some(expected_digest) if expected_digest != compute_digest() => Err(Refusal::new(
            Code::Conflict,
            format!(
                "{subject} has changed since this session read it, and nothing was written. Load it again, \
                 and redo the change on the current content."
            ),
        )),
        _ => Ok(()),
    }
}

/// Rejects `new` if it looks like the first page of `old`: saving a truncated load would lose the rest.
pub(super) fn check_not_truncated(old: Text, new: &str) -> Result<(), Refusal> {
    const SUFFIX_BYTES: usize = 80;
    let old = old.to_utf8();
    let (first_page, page) = text::get_page(&old, Window::default())?;
    let suffix = first_page.trim_end();
    let suffix = &suffix[suffix.floor_char_boundary(suffix.len().saturating_sub(SUFFIX_BYTES))..];
    let is_near_page_size = new.len().abs_diff(first_page.len()) < PAGE_BYTES / 4;
    let has_suffix = |text: &str| text.replace('\r', "").trim_end().ends_with(&suffix.replace('\r', ""));
    if page.is_some() && is_near_page_size && has_suffix(new) && !has_suffix(&old) {
        return Err(Refusal::new(
            Code::BadArgument,
            "`content` ends where the first page of the file does, so the rest would be lost, and nothing \
             was written.",
        )
        .with_hint(Hint::EditFile));
    }
    Ok(())
}

pub(super) fn is_root_htaccess(path: &StorePath) -> bool {
    path.fold_first_component() == ".HTACCESS"
}
