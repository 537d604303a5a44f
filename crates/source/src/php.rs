//! What a source write needs from the store's web server.

use melbis_store_site::BundleVariables;
use melbis_wire::Refusal;

/// The store's web server and its PHP.
pub trait SourcePhp {
    /// Whether PHP is running. This does not start it.
    fn is_running(&self) -> bool;

    /// Runs the `.psv` `files` in order, and merges the keys that they return.
    fn load_style_keys(&self, files: Vec<&str>) -> Result<BundleVariables, Refusal>;

    /// Returns the site's URL path, with a slash at each end.
    fn get_site_path(&self) -> Result<String, Refusal>;

    /// Requests `path`, which is relative to the site and percent-encoded. It follows no redirect.
    fn fetch_page(&self, path: &str) -> Result<HttpResponse, Refusal>;
}

/// A response of the store's web server.
#[derive(Debug)]
pub struct HttpResponse {
    pub status: u16,
    /// The first mebibyte of the body.
    pub body: Vec<u8>,
}
