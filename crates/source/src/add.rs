//! Creates files, directories and template groups.

use melbis_journal::{Store, Transaction};
use melbis_store_site::{GROUP_DIRECTORIES, Module, PathKind, build_path_exists_error, get_group_path};
use melbis_wire::source::{Add, Content, Family, Manifest, Upload, WriteReply};
use melbis_wire::{Code, Refusal, StorePath};

use crate::php::SourcePhp;
use crate::write::{BundleFailurePolicy, PendingWrite, SourceWrite, merge_manifest, write_settings};
use crate::{file, guards};

/// Creates the file, directory or template group of `command`. `upload` is a new file's body.
pub fn add_entry(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    upload: Vec<u8>,
    command: Add,
) -> Result<WriteReply, Refusal> {
    let Add { family, path, content } = command;
    store.site.check_path_allowed(&path)?;
    PathKind::require_family(family, &path)?;
    if file::get_entry_kind(store, &path)?.is_some() {
        return Err(build_path_exists_error(&path));
    }
    let summary = format!("add {}", path.as_str());
    match family {
        Family::Group => {
            for name in GROUP_DIRECTORIES {
                transaction.create_directory(&path.join_name(name)?)?;
            }
        }
        Family::StaticDirectory | Family::ImageDirectory => {
            require_parent(store, &path)?;
            transaction.create_directory(&path)?;
        }
        _ => return add_file(store, transaction, php, upload, &path, &content, &summary),
    }
    Ok(WriteReply { change: transaction.set_summary(&summary), ..WriteReply::default() })
}

fn add_file(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    upload: Vec<u8>,
    path: &StorePath,
    content: &Content,
    summary: &str,
) -> Result<WriteReply, Refusal> {
    guards::check_writable(store, path)?;
    let path_kind = PathKind::from_path(path);
    match path_kind {
        PathKind::Module(module) => check_module_name(store, module, None)?,
        _ => require_parent(store, path)?,
    }
    let pending_write = PendingWrite::from_request(store, path.clone(), None, content.body, upload)?;
    let mut directories = Vec::new();
    if let PathKind::Module(module) = path_kind {
        merge_manifest(store, transaction, module, content.manifest.as_ref().unwrap_or(&Manifest::new()))?;
        directories = add_templates(store, transaction, module)?;
    }
    write_settings(store, transaction, path, content)?;
    let reply = SourceWrite::write_files(transaction, php, vec![pending_write])?.finish_write(
        store,
        transaction,
        summary,
        content.build,
        BundleFailurePolicy::KeepWrite,
    )?;
    Ok(WriteReply { directories, ..reply })
}

/// Creates `main.htm` in each group, keeping any file left by an earlier module of the same name.
fn add_templates(
    store: &Store,
    transaction: &mut Transaction,
    module: Module,
) -> Result<Vec<StorePath>, Refusal> {
    let groups = if module.is_library() { Vec::new() } else { store.site.list_groups()? };
    let add_template = |group: &StorePath| {
        let directory = module.get_template_directory(group)?;
        let main_template = directory.join_name("main.htm")?;
        if file::get_entry_kind(store, &main_template)?.is_none() {
            transaction.create_file(&main_template, b"")?;
        }
        Ok(directory)
    };
    groups.iter().map(add_template).collect()
}

/// The name becomes a PHP namespace, which is case-insensitive.
pub(super) fn check_module_name(
    store: &Store,
    module: Module,
    replaced_module: Option<Module>,
) -> Result<(), Refusal> {
    let is_identifier =
        module.0.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if !is_identifier || module.0.starts_with(|character: char| character.is_ascii_digit()) {
        return Err(Refusal::new(
            Code::BadArgument,
            format!(
                "{:?} cannot be a PHP namespace. Name a module with A-Z, a-z, 0-9 and _, such as acme_cart.",
                module.0
            ),
        ));
    }
    let is_duplicate =
        |name: &String| name.eq_ignore_ascii_case(module.0) && Some(Module(name)) != replaced_module;
    match store.site.list_module_names()?.into_iter().find(is_duplicate) {
        Some(name) => Err(build_path_exists_error(&Module(&name).get_code_path()?)),
        None => Ok(()),
    }
}

/// A module's directory and a group's `statics` and `images` may be missing: they are created on demand.
pub(super) fn require_parent(store: &Store, path: &StorePath) -> Result<(), Refusal> {
    let Some((parent, group)) = path.get_parent().zip(get_group_path(path)) else { return Ok(()) };
    if file::get_entry_kind(store, &parent)?.is_some() {
        return file::require_directory(store, &parent);
    }
    match PathKind::from_path(&parent) {
        PathKind::ModuleDirectory(module) if module.is_library() => Err(Refusal::new(
            Code::BadArgument,
            format!("{} is a library, and only an ordinary module has templates.", module.0),
        )),
        PathKind::ModuleDirectory(module) => {
            file::require_directory(store, &group).and(file::require_module(store, module))
        }
        PathKind::TreeRoot(_) => file::require_directory(store, &group),
        _ => file::require_directory(store, &parent),
    }
}

/// Writes `upload` to a file of the images tree.
pub fn upload_image(
    store: &Store,
    transaction: &mut Transaction,
    php: &dyn SourcePhp,
    upload: Vec<u8>,
    command: Upload,
) -> Result<WriteReply, Refusal> {
    let Upload { path, overwrite } = command;
    store.site.check_path_allowed(&path)?;
    PathKind::require_family(Family::Image, &path)?;
    require_parent(store, &path)?;
    let is_replacement = file::get_entry_kind(store, &path)?.is_some();
    if is_replacement {
        file::require_file(store, &path)?;
    }
    if is_replacement && !overwrite {
        return Err(Refusal::new(
            Code::AlreadyExists,
            format!("{} already exists. Choose another name, or set `overwrite`.", path.as_str()),
        ));
    }
    let source_write = SourceWrite::begin_for_path(php, &path)?;
    transaction.write_file(&path, &upload)?;
    Ok(WriteReply {
        replaced: is_replacement,
        ..source_write.finish_write(
            store,
            transaction,
            &format!("upload {}", path.as_str()),
            false,
            BundleFailurePolicy::KeepWrite,
        )?
    })
}
