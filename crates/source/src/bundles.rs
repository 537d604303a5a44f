//! Rebuilds bundles when their members change.

use std::collections::BTreeSet;

use melbis_journal::{Store, Transaction};
use melbis_store_site::{Bundle, Descriptor, PathKind, get_group_path};
use melbis_wire::{Refusal, StorePath};

use crate::php::SourcePhp;

#[derive(Default)]
pub(super) struct RebuildResult {
    /// One warning for each `{KEY}` that no `.psv` file defines.
    pub warnings: Vec<String>,
    pub failure: Option<Failure>,
    /// Whether any bundle has a new body, which browsers must fetch again.
    pub has_changed: bool,
}

/// A bundle that failed to build and keeps its previous body.
pub(super) struct Failure {
    pub refusal: Refusal,
    /// Whether one of this bundle's members was written.
    pub is_member_written: bool,
}

/// Rebuilds the bundles of each group in which `written_paths` has a member or a descriptor.
///
/// A built file that is itself in `written_paths` is skipped: an undo has just restored its exact content,
/// which needs no PHP.
pub(super) fn rebuild_bundles(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    written_paths: &[StorePath],
) -> Result<RebuildResult, Refusal> {
    let written_paths: BTreeSet<&StorePath> = written_paths.iter().collect();
    let mut groups = BTreeSet::new();
    for &path in &written_paths {
        let Some(group) =
            get_group_path(path).filter(|group| !groups.contains(group) && !written_paths.contains(group))
        else {
            continue;
        };
        let is_member = || {
            Descriptor::load_for_source(store.site, path, store.config.charsets)
                .is_ok_and(|descriptor| descriptor.is_some_and(|descriptor| descriptor.has_bundles()))
        };
        if PathKind::from_path(path) == PathKind::InGroup
            && Descriptor::is_descriptor_name(path.get_file_name())
            || is_member()
        {
            groups.insert(group);
        }
    }

    let (mut unknown_keys, mut failures) = (BTreeSet::new(), Vec::new());
    let mut has_changed = false;
    let mut record_failure = |path: &StorePath, is_member_written, refusal: Refusal| {
        let refusal = refusal.map_message(|message| format!("{} was not rebuilt: {message}", path.as_str()));
        failures.push(Failure { refusal, is_member_written });
    };
    for group in &groups {
        let bundles = Bundle::load_all(store.site, group, store.config.charsets);
        for bundle in bundles.map_err(|refusal| record_failure(group, true, refusal)).unwrap_or_default() {
            if written_paths.contains(&bundle.path) {
                continue;
            }
            let is_member_written = bundle.iter_sources().any(|source| written_paths.contains(source));
            match build_outdated_files(store, php, &bundle, is_member_written, &mut unknown_keys) {
                Ok(files) => {
                    has_changed |= files.iter().any(|(path, _)| **path == bundle.path);
                    files.iter().try_for_each(|(path, bytes)| transaction.write_derived_file(path, bytes))?
                }
                Err(refusal) => record_failure(&bundle.path, is_member_written, refusal),
            }
        }
    }
    let warnings = unknown_keys.into_iter().map(|(key, file)| format!("Unknown: {key} ({file})")).collect();
    Ok(RebuildResult {
        warnings,
        has_changed,
        failure: failures.into_iter().min_by_key(|failure| !failure.is_member_written),
    })
}

/// Returns the new content of the built file and of its report, omitting those that are up to date.
fn build_outdated_files<'a>(
    store: &Store,
    php: &dyn SourcePhp,
    bundle: &'a Bundle,
    is_member_written: bool,
    unknown_keys: &mut BTreeSet<(String, String)>,
) -> Result<Vec<(&'a StorePath, Vec<u8>)>, Refusal> {
    let members = bundle.read_members(store.site)?;
    let report = members.build_report();
    let is_report_current =
        store.site.read_if_present(&bundle.report_path)?.is_some_and(|text| report.matches_text(&text));
    let files: Vec<&str> = bundle.list_variable_sources().into_iter().map(StorePath::as_str).collect();
    let keys = match files.is_empty() {
        true => None,
        // Do not start the demo's PHP for a bundle that this write does not affect.
        false if !is_member_written && is_report_current && !php.is_running() => {
            return Ok(Vec::new());
        }
        false => Some(php.load_style_keys(files)?),
    };

    let body = members.build_content(keys.as_ref(), unknown_keys);
    let is_body_current =
        store.site.read_if_present(&bundle.path)?.is_some_and(|current_body| current_body == body);
    let mut outdated = Vec::new();
    if !is_body_current {
        outdated.push((&bundle.path, body));
    }
    if !is_body_current || !is_report_current {
        outdated.push((&bundle.report_path, report.to_text(&store.format_store_time()).into_bytes()));
    }
    Ok(outdated)
}
