//! The steps shared by all writes of source files.

use melbis_journal::{Store, Transaction};
use melbis_store_site::syntax::{self, SyntaxCheck};
use melbis_store_site::{
    Descriptor, MAX_TEXT_BYTES, Manifest, Module, Outline, PathKind, Text, check_includes,
};
use melbis_wire::source::{self as wire, Body, BundleSettings, Content, WriteReply};
use melbis_wire::{Code, Refusal, StorePath};

use crate::file::{self, Settings};
use crate::php::SourcePhp;
use crate::probe::SiteProbe;
use crate::{bundles, guards, history};

/// A file's new body, validated but not yet written.
pub(super) struct PendingWrite {
    pub path: StorePath,
    /// `None` for a new file.
    pub before: Option<Vec<u8>>,
    pub body: Vec<u8>,
    outline: Outline,
}

impl PendingWrite {
    pub fn new(
        store: &Store,
        path: StorePath,
        before: Option<Vec<u8>>,
        body: Vec<u8>,
    ) -> Result<Self, Refusal> {
        // A new file may be empty, although an empty file is not valid JSON.
        if before.is_none() && body.is_empty() {
            return Ok(Self { path, before, body, outline: Outline::default() });
        }
        let SyntaxCheck { outline, existing_error } =
            syntax::check_syntax(&path, &body, before.as_deref(), store.config.charsets, store.secrets)?;
        if let Some(syntax_error) = existing_error {
            store.add_warning(format!("The file had a syntax error before, and still has: {syntax_error}."));
        }
        Ok(Self { path, before, body, outline })
    }

    /// Uses `upload` as the body, or `before` if `body_format` is `None`.
    pub fn from_request(
        store: &Store,
        path: StorePath,
        before: Option<Vec<u8>>,
        body_format: Option<Body>,
        upload: Vec<u8>,
    ) -> Result<Self, Refusal> {
        let old = before.as_deref().unwrap_or_default();
        let body = match body_format {
            None => old.to_vec(),
            Some(Body::Bytes) => upload,
            Some(Body::Text) => {
                let new = String::from_utf8(upload)
                    .map_err(|_| Refusal::new(Code::BadRequest, "a text body must be UTF-8."))?;
                let old = Text::from_file(&path, old, store.config.charsets)?;
                guards::check_not_truncated(old, &new)?;
                old.encode_new_content(&new)?
            }
        };
        Self::new(store, path, before, body)
    }

    fn is_changed(&self) -> bool {
        self.before.as_ref() != Some(&self.body)
    }
}

/// What happens to a write if a bundle that contains the written file fails to build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BundleFailurePolicy {
    /// The write is committed, and the reply explains why the bundle is stale.
    KeepWrite,
    RollBack,
}

/// One write of source files, from the `.htaccess` baseline to the reply.
pub(super) struct SourceWrite<'a> {
    php: &'a dyn SourcePhp,
    probe: Option<SiteProbe>,
    pending_writes: Vec<PendingWrite>,
}

impl<'a> SourceWrite<'a> {
    /// Begins a write that changes no file's body. `target` is the destination path.
    pub fn begin_for_path(php: &'a dyn SourcePhp, target: &StorePath) -> Result<Self, Refusal> {
        Ok(Self {
            php,
            probe: SiteProbe::capture_baseline(php, [target].into_iter())?,
            pending_writes: Vec::new(),
        })
    }

    /// Begins a write, and writes those of `pending_writes` that change their file.
    pub fn write_files(
        transaction: &mut Transaction,
        php: &'a dyn SourcePhp,
        pending_writes: Vec<PendingWrite>,
    ) -> Result<Self, Refusal> {
        let changed_writes = || pending_writes.iter().filter(|pending_write| pending_write.is_changed());
        let probe =
            SiteProbe::capture_baseline(php, changed_writes().map(|pending_write| &pending_write.path))?;
        for PendingWrite { path, before, body, .. } in changed_writes() {
            match before {
                Some(_) => transaction.write_file(path, body)?,
                None => transaction.create_file(path, body)?,
            }
        }
        Ok(Self { php, probe, pending_writes })
    }

    /// Probes the site, rebuilds bundles and records versions in the same change, described by `summary`.
    pub fn finish_write(
        self,
        store: &Store,
        transaction: &mut Transaction,
        summary: &str,
        should_increment_build: bool,
        failure_policy: BundleFailurePolicy,
    ) -> Result<WriteReply, Refusal> {
        let Self { php, probe, pending_writes } = self;
        probe.map(|probe| probe.check_for_regressions(php)).transpose()?;
        let mut written_paths = transaction.touched_files();
        written_paths.extend(pending_writes.iter().map(|pending_write| pending_write.path.clone()));
        let rebuild_result = bundles::rebuild_bundles(store, transaction, php, &written_paths)?;
        let bundle_error = match rebuild_result.failure {
            Some(failure) if failure.is_member_written && failure_policy == BundleFailurePolicy::RollBack => {
                let refusal = failure.refusal;
                return Err(refusal.map_message(|message| format!("nothing was written, as {message}")));
            }
            failure => failure.map(|failure| failure.refusal),
        };

        let (mut states, mut warnings) = (Vec::new(), rebuild_result.warnings);
        for PendingWrite { path, body, outline, .. } in &pending_writes {
            let settings = Settings::load_or_none(store, path);
            if let (PathKind::Module(module), Settings::Manifest(manifest)) =
                (PathKind::from_path(path), &settings)
            {
                let include_warnings =
                    check_includes(store.site, store.config.charsets, module, manifest, outline)?.into_iter();
                warnings.extend(include_warnings.map(|warning| {
                    if pending_writes.len() > 1 { format!("{warning} (in {})", module.0) } else { warning }
                }));
            }
            states.push((path.clone(), settings.compute_state(body)));
        }
        let is_build_incremented = (should_increment_build || rebuild_result.has_changed)
            && match increment_build_number(transaction) {
                Err(refusal) if !should_increment_build => {
                    store.add_warning(format!(
                        "Browsers may keep the old bundle, as MELBIS_BUILD was not incremented: {refusal}"
                    ));
                    false
                }
                result => result.map(|()| true)?,
            };
        // Last, because the history is not rolled back.
        for pending_write in pending_writes.iter().filter(|pending_write| {
            pending_write.is_changed() && (pending_write.before.is_some() || !pending_write.body.is_empty())
        }) {
            history::record_version(store, transaction, &pending_write.path, &pending_write.body);
        }
        let warning =
            if warnings.is_empty() { String::new() } else { format!("Warning! {};", warnings.join("; ")) };
        Ok(WriteReply {
            change: transaction.set_summary(summary),
            states,
            warning,
            unbuilt: bundle_error,
            is_build_raised: is_build_incremented,
            ..WriteReply::default()
        })
    }
}

/// Writes the manifest or the bundle settings in `content` for the file at `path`.
pub(super) fn write_settings(
    store: &Store,
    transaction: &mut Transaction,
    path: &StorePath,
    content: &Content,
) -> Result<(), Refusal> {
    let build_unsupported_error =
        |setting| Refusal::new(Code::BadArgument, format!("{} cannot have {setting}.", path.as_str()));
    if let Some(keys) = &content.manifest {
        let PathKind::Module(module) = PathKind::from_path(path) else {
            return Err(build_unsupported_error("a manifest: only the modules in units/ do"));
        };
        merge_manifest(store, transaction, module, keys)?;
    }
    match (&content.bundle, Descriptor::get_path(path)) {
        (Some(bundling), Some(file)) => write_descriptor(store, transaction, path, &file, bundling),
        (Some(bundling), None) if *bundling != BundleSettings::default() => {
            Err(build_unsupported_error("bundles: only the statics of a template group do"))
        }
        _ => Ok(()),
    }
}

/// Merges `keys` into the manifest of `module`. A missing or invalid manifest is recreated.
pub(super) fn merge_manifest(
    store: &Store,
    transaction: &mut Transaction,
    module: Module,
    keys: &wire::Manifest,
) -> Result<(), Refusal> {
    let before = Manifest::load_for_module(store.site, module, store.config.charsets).ok();
    let mut manifest = before.clone().unwrap_or_default();
    manifest.merge_fields(keys)?;
    let is_new = |library: &Module| {
        !before.iter().flat_map(Manifest::iter_includes).any(|included| included == *library)
    };
    for library in manifest.iter_includes().filter(is_new) {
        file::require_module(store, library)?;
    }
    match before.as_ref() == Some(&manifest) {
        true => Ok(()),
        false => transaction.write_file(&module.get_manifest_path()?, &manifest.to_bytes()),
    }
}

fn write_descriptor(
    store: &Store,
    transaction: &mut Transaction,
    source: &StorePath,
    file: &StorePath,
    bundling: &BundleSettings,
) -> Result<(), Refusal> {
    let descriptor = Some(Descriptor::parse(bundling)?).filter(|descriptor| !descriptor.is_empty());
    if Descriptor::load_for_source(store.site, source, store.config.charsets)
        .is_ok_and(|before| before == descriptor)
    {
        return Ok(());
    }
    match descriptor {
        Some(descriptor) => transaction.write_file(file, &descriptor.to_bytes(source)),
        None => transaction.remove_file(file),
    }
}

/// Completes an undo that restored `written_paths`, in the same change. `outdated` lists the built files
/// that it could not restore. A failure here does not revert the undo, which may repair the storefront.
pub fn finish_undo(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    written_paths: &[StorePath],
    outdated: &[StorePath],
) -> Result<(), Refusal> {
    let restored: Vec<_> = written_paths.iter().filter(|path| !outdated.contains(path)).cloned().collect();
    if let Some(failure) = bundles::rebuild_bundles(store, transaction, php, &restored)?.failure {
        store.add_warning(format!("Undone, but {}", failure.refusal.message));
    }
    // Browsers may have cached the reverted files under the current build number.
    let is_cached_by_browsers = |path: &StorePath| PathKind::from_path(path).can_be_bundled();
    if written_paths.iter().any(is_cached_by_browsers)
        && let Err(refusal) = increment_build_number(transaction)
    {
        store.add_warning(format!("Undone, but MELBIS_BUILD was not incremented: {}", refusal.message));
    }
    for path in written_paths.iter().filter(|path| PathKind::from_path(path).has_versions()) {
        if let Ok(Some(body)) = store.site.read_up_to(path, MAX_TEXT_BYTES) {
            history::record_restored_version(store, transaction, path, &body);
        }
    }
    Ok(())
}

fn increment_build_number(transaction: &mut Transaction) -> Result<(), Refusal> {
    let reason = "browsers cache files by build number, so no number may be reused";
    transaction.write_unjournaled(reason, |writers| writers.site.increment_build_number())
}
