//! Renames, moves and removes source files together with their manifests, templates and descriptors.

use melbis_journal::{Store, Transaction};
use melbis_store_site::{Descriptor, EntryKind, Module, PathKind, build_path_exists_error};
use melbis_wire::source::{Family, Remove, Rename, WriteReply};
use melbis_wire::{Code, Refusal, StorePath};

use crate::php::SourcePhp;
use crate::write::{BundleFailurePolicy, SourceWrite};
use crate::{add, file, guards};

/// Checks that `path` exists and may be moved or removed, and returns its kind.
fn check_movable<'a>(store: &Store, family: Family, path: &'a StorePath) -> Result<PathKind<'a>, Refusal> {
    store.site.check_path_allowed(path)?;
    let path_kind = PathKind::require_family(family, path)?;
    guards::check_removable(store, path)?;
    match family {
        _ if matches!(path_kind, PathKind::TreeRoot(_)) => Err(Refusal::new(
            Code::BadArgument,
            format!("{} is the root of its tree, so it is neither renamed nor removed.", path.as_str()),
        )),
        Family::Group | Family::StaticDirectory | Family::ImageDirectory => {
            file::require_directory(store, path)
        }
        _ => file::require_file(store, path),
    }?;
    Ok(path_kind)
}

/// Returns the paths of `module` other than its code: its manifest, and its directory in each group.
fn get_related_paths(store: &Store, module: Module) -> Result<Vec<StorePath>, Refusal> {
    let directories =
        store.site.list_groups()?.into_iter().map(|group| module.get_template_directory(&group));
    [module.get_manifest_path()].into_iter().chain(directories).collect()
}

/// Returns `path` and its descendants in pre-order, or an empty list if `path` does not exist.
fn list_subtree(store: &Store, path: &StorePath) -> Result<Vec<(StorePath, EntryKind)>, Refusal> {
    let Some(kind) = file::get_entry_kind(store, path)? else { return Ok(Vec::new()) };
    let descendants =
        if kind == EntryKind::Directory { store.site.walk_directory(path)? } else { Vec::new() };
    Ok([(path.clone(), kind)]
        .into_iter()
        .chain(descendants.into_iter().map(|(path, entry)| (path, entry.kind)))
        .collect())
}

/// Returns whether `source` had a descriptor.
fn remove_descriptor(
    store: &Store,
    transaction: &mut Transaction,
    source: &StorePath,
) -> Result<bool, Refusal> {
    match Descriptor::get_path(source) {
        Some(descriptor) if has_descriptor(store, source) => {
            transaction.remove_file(&descriptor).map(|()| true)
        }
        _ => Ok(false),
    }
}

/// Renames or moves the file, directory or template group of `command`.
pub fn rename_entry(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    command: Rename,
) -> Result<WriteReply, Refusal> {
    let Rename { family, path, new_path } = command;
    store.site.check_path_allowed(&new_path)?;
    let path_kind = check_movable(store, family, &path)?;
    check_destination(store, family, &path, &new_path)?;
    if file::get_entry_kind(store, &new_path)?.is_some() {
        return Err(build_path_exists_error(&new_path));
    }
    guards::check_writable(store, &path)?;
    guards::check_writable(store, &new_path)?;

    let source_write = SourceWrite::begin_for_path(php, &new_path)?;
    let descriptor_count = match (path_kind, PathKind::from_path(&new_path)) {
        (PathKind::Module(from), PathKind::Module(to)) => rename_module(store, transaction, from, to)?,
        // A group's descriptors use paths relative to the group, so they stay valid.
        (PathKind::Group, _) => transaction.rename_path(&path, &new_path).map(|()| 0)?,
        _ => move_with_descriptors(store, transaction, &path, &new_path)?,
    };
    let summary = format!("rename {} to {}", path.as_str(), new_path.as_str());
    Ok(WriteReply {
        bundled: descriptor_count,
        ..source_write.finish_write(store, transaction, &summary, false, BundleFailurePolicy::KeepWrite)?
    })
}

fn check_destination(
    store: &Store,
    family: Family,
    path: &StorePath,
    new_path: &StorePath,
) -> Result<(), Refusal> {
    let reject = |message: &str| Err(Refusal::new(Code::BadArgument, message));
    if path == new_path {
        return reject("`new_path` is the same as `path`, so there is nothing to change.");
    }
    if path.get_parent() == new_path.get_parent() {
        return PathKind::require_family(family, new_path).map(drop);
    }
    match (family, PathKind::from_path(new_path)) {
        (Family::Php, _) => PathKind::require_family(family, new_path)
            .and(reject("a module cannot become a root script, nor a root script a module. Add a new file.")),
        (Family::Html | Family::Group, _) => PathKind::require_family(family, new_path)
            .and(reject("a template stays in its module's directory: only its file name can change.")),
        _ if path.get_file_name() != new_path.get_file_name() => {
            reject("`new_path` changes both the directory and the name. Do one at a time.")
        }
        _ if new_path.strip_directory(path).is_some() => reject("a directory cannot move into itself."),
        (_, PathKind::InTree(_)) => {
            file::require_directory(store, &new_path.get_parent().expect("path is in a tree"))
        }
        _ => reject("`new_path` must be in a directory under statics/ or images/."),
    }
}

/// Returns the number of moved files that had a descriptor.
fn move_with_descriptors(
    store: &Store,
    transaction: &mut Transaction,
    from: &StorePath,
    to: &StorePath,
) -> Result<usize, Refusal> {
    let entries = list_subtree(store, from)?;
    if !entries.is_empty() {
        transaction.rename_path(from, to)?;
    }
    let mut descriptor_count = 0;
    for (source, _) in entries {
        let Some(descriptor) = Descriptor::load_for_source(store.site, &source, store.config.charsets)?
        else {
            continue;
        };
        let target = StorePath::parse(&format!(
            "{}/{}",
            to.as_str(),
            source.strip_directory(from).unwrap_or_default()
        ))?;
        remove_descriptor(store, transaction, &source)?;
        if let Some(file) = Descriptor::get_path(&target) {
            transaction.write_file(&file, &descriptor.to_bytes(&target))?;
        }
        descriptor_count += 1;
    }
    Ok(descriptor_count)
}

fn rename_module(
    store: &Store,
    transaction: &mut Transaction,
    from: Module,
    to: Module,
) -> Result<usize, Refusal> {
    add::check_module_name(store, to, Some(from))?;
    if from.is_library() != to.is_library() {
        return Err(Refusal::new(
            Code::BadArgument,
            "one of `path` and `new_path` is a library and the other an ordinary module; a rename cannot \
             change the kind. Add a new module.",
        ));
    }
    transaction.rename_path(&from.get_code_path()?, &to.get_code_path()?)?;
    let mut descriptor_count = 0;
    for (old, new) in get_related_paths(store, from)?.iter().zip(get_related_paths(store, to)?) {
        descriptor_count += move_with_descriptors(store, transaction, old, &new)?;
    }
    for (name, mut manifest) in store.site.load_manifests(store.config.charsets)? {
        if manifest.rename_include(from, to) {
            transaction.write_file(&Module(&name).get_manifest_path()?, &manifest.to_bytes())?;
        }
    }
    store.add_warning(format!(
        "No code was changed: its namespace, `use` lines, tags and database rows still name {}. Search the \
         source for them, and edit them now.",
        from.0
    ));
    Ok(descriptor_count)
}

/// Removes the file, directory or template group of `command`.
pub fn remove_entry(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    command: Remove,
) -> Result<WriteReply, Refusal> {
    let Remove { family, path } = command;
    let mut paths_to_remove = vec![path.clone()];
    match check_movable(store, family, &path) {
        Ok(PathKind::Module(module)) => {
            check_not_included(store, module)?;
            paths_to_remove.extend(get_related_paths(store, module)?);
        }
        Ok(_) => paths_to_remove.extend(file::find_bundle_report(store, &path)?),
        // Allow removing an orphaned descriptor, which would otherwise make its bundle's builds fail.
        Err(refusal) if refusal.code == Code::NotFound && has_descriptor(store, &path) => {}
        Err(refusal) => return Err(refusal),
    }

    let source_write = SourceWrite::begin_for_path(php, &path)?;
    let mut descriptor_count = usize::from(remove_descriptor(store, transaction, &path)?);
    for root in &paths_to_remove {
        descriptor_count += remove_subtree(store, transaction, root, family != Family::Group)?;
    }
    Ok(WriteReply {
        bundled: descriptor_count,
        ..source_write.finish_write(
            store,
            transaction,
            &format!("remove {}", path.as_str()),
            false,
            BundleFailurePolicy::KeepWrite,
        )?
    })
}

fn has_descriptor(store: &Store, source: &StorePath) -> bool {
    Descriptor::get_path(source)
        .is_some_and(|descriptor| matches!(store.site.get_entry(&descriptor), Ok(Some(_))))
}

/// Returns the number of descriptors removed. `with_descriptors` is false for a group, which contains them.
fn remove_subtree(
    store: &Store,
    transaction: &mut Transaction,
    root: &StorePath,
    with_descriptors: bool,
) -> Result<usize, Refusal> {
    let paths_to_remove = list_subtree(store, root)?;
    if let Some((special_file, _)) = paths_to_remove.iter().find(|(_, kind)| *kind == EntryKind::Other) {
        return Err(Refusal::new(
            Code::AccessDenied,
            format!(
                "{} is a symlink or a device, which an undo could not restore. The owner must remove it on \
                 the server.",
                special_file.as_str()
            ),
        ));
    }
    let mut descriptor_count = 0;
    for (path, kind) in paths_to_remove.iter().rev() {
        if *kind == EntryKind::Directory {
            transaction.remove_directory(path)?;
        } else {
            transaction.remove_file(path)?;
            descriptor_count += usize::from(with_descriptors && remove_descriptor(store, transaction, path)?);
        }
    }
    Ok(descriptor_count)
}

fn check_not_included(store: &Store, library: Module) -> Result<(), Refusal> {
    let mut dependents = store.site.load_manifests(store.config.charsets)?;
    dependents.retain(|(name, manifest)| {
        name != library.0 && manifest.iter_includes().any(|included| included == library)
    });
    if dependents.is_empty() {
        return Ok(());
    }
    let dependents: Vec<_> = dependents.into_iter().map(|(name, _)| name).collect();
    Err(Refusal::new(
        Code::Conflict,
        format!(
            "{} is included by {}, which would fail without it. Remove it from their `includes` first.",
            library.0,
            dependents.join(", ")
        ),
    ))
}
