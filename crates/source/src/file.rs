//! Queries and precondition checks on one source file, shared by several commands.

use melbis_journal::Store;
use melbis_store_site::{
    Bundle, Descriptor, EntryKind, MAX_TEXT_BYTES, Manifest, Module, PathKind, build_file_not_found_error,
    get_group_path,
};
use melbis_wire::source::{BundleSettings, State};
use melbis_wire::{Code, Digest, Hint, Refusal, StorePath};

/// Reads the file at `path`, failing if it exceeds `MAX_TEXT_BYTES`.
pub fn read_text(store: &Store, path: &StorePath) -> Result<Vec<u8>, Refusal> {
    store.site.read_up_to(path, MAX_TEXT_BYTES)?.ok_or_else(|| {
        Refusal::new(Code::TooLarge, format!("{} exceeds the maximum of 16 MiB.", path.as_str()))
            .with_hint(Hint::DownloadFile)
    })
}

/// A module's manifest, or a static file's bundle settings.
pub enum Settings {
    Manifest(Manifest),
    Bundling(BundleSettings),
    None,
}

impl Settings {
    pub fn load_for_path(store: &Store, path: &StorePath) -> Result<Self, Refusal> {
        if let PathKind::Module(module) = PathKind::from_path(path) {
            return Manifest::load_for_module(store.site, module, store.config.charsets).map(Self::Manifest);
        }
        let descriptor = Descriptor::load_for_source(store.site, path, store.config.charsets)?
            .filter(|descriptor| !descriptor.is_empty());
        Ok(descriptor.map_or(Self::None, |descriptor| Self::Bundling(descriptor.to_bundling())))
    }

    /// Treats missing or invalid settings as `None`, so that a write can repair them.
    pub fn load_or_none(store: &Store, path: &StorePath) -> Self {
        Self::load_for_path(store, path).unwrap_or(Self::None)
    }

    pub fn compute_digest(&self) -> Digest {
        match self {
            Self::Manifest(manifest) => manifest.compute_digest(),
            Self::Bundling(BundleSettings { parameters, description }) => {
                Digest::from_content([parameters, "\n", description].concat())
            }
            Self::None => Digest::from_content(""),
        }
    }

    pub fn compute_state(&self, body: &[u8]) -> State {
        State { body: Digest::from_content(body), settings: self.compute_digest() }
    }
}

/// Returns the path of the build report, if `path` is a built bundle. The name alone is not sufficient:
/// `bundle.js` may be an ordinary source file.
pub fn find_bundle_report(store: &Store, path: &StorePath) -> Result<Option<StorePath>, Refusal> {
    let Some((report, group)) = Bundle::get_report_path(path).zip(get_group_path(path)) else {
        return Ok(None);
    };
    let has_members = || {
        Bundle::load_all(store.site, &group, store.config.charsets)
            .is_ok_and(|bundles| bundles.iter().any(|bundle| bundle.path == *path))
    };
    Ok((get_entry_kind(store, &report)?.is_some() || has_members()).then_some(report))
}

pub fn get_entry_kind(store: &Store, path: &StorePath) -> Result<Option<EntryKind>, Refusal> {
    Ok(store.site.get_entry(path)?.map(|entry| entry.kind))
}

/// Fails unless `path` is a file. For a path in the images tree, the error lists similar names.
pub fn require_file(store: &Store, path: &StorePath) -> Result<(), Refusal> {
    match get_entry_kind(store, path)? {
        // Opening it produces the specific error if it is not a regular file.
        Some(_) => store.site.open_file(path).map(drop),
        None => {
            let refusal = build_file_not_found_error(path);
            let similar = store.site.find_similar_images(path);
            Err(refusal.map_message(|message| match similar.is_empty() {
                true => message,
                false => format!("{message} Similar: {}", similar.join(", ")),
            }))
        }
    }
}

pub fn require_directory(store: &Store, path: &StorePath) -> Result<(), Refusal> {
    match get_entry_kind(store, path)? {
        Some(EntryKind::Directory) => Ok(()),
        _ => Err(Refusal::new(Code::NotFound, format!("there is no directory {}.", path.as_str()))
            .with_hint(Hint::ListDirectories)),
    }
}

pub fn require_module(store: &Store, module: Module) -> Result<(), Refusal> {
    match get_entry_kind(store, &module.get_code_path()?)? {
        Some(_) => Ok(()),
        None => Err(Refusal::new(Code::NotFound, format!("there is no module {}.php.", module.0))
            .with_hint(Hint::ListModules)),
    }
}
