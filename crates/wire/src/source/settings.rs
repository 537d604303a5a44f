//! The settings of modules, of statics and of the store, and its caches.

use serde::{Deserialize, Serialize};

/// A module's manifest, or some of its keys: numbers as numbers, lists as one text joined by `|`.
pub type Manifest = serde_json::Map<String, serde_json::Value>;

/// The bundles that a static is built into.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BundleSettings {
    /// Such as `site.css: 20, print.css`; the number orders the members.
    pub parameters: String,
    /// Free text about the file.
    pub description: String,
}

/// Returns the keys of `config.json` in order, with secrets masked.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShowConfig {}

/// Clears a cache. The reply is the module's name, without directory and extension.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClearCache {
    /// The cache.
    pub cache: Cache,
    /// Only this module: `name`, `name.php` or `units/name.php`.
    pub module: Option<String>,
}

/// One of the storefront's caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// The HTML of modules.
    Basic,
    /// Stale HTML, served under peak load.
    Trick,
    /// The statistics that decide on early rebuilds.
    Smart,
    /// SQL results. This cache is not partitioned by module.
    Static,
}
