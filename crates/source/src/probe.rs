//! Checks that a new root `.htaccess` leaves the site's endpoints working.

use melbis_wire::{Code, Refusal, StorePath};

use crate::guards::is_root_htaccess;
use crate::php::{HttpResponse, SourcePhp};

const HOME_PATH: &str = "";
const ENGINE_PATH: &str = "mcp-engine/";
/// One of the endpoints that the Melbis desktop application uses.
const DESKTOP_APP_PATH: &str = "core/mcp.php";
const CONFIG_PATH: &str = "config.json";
const PATHS: [&str; 4] = [HOME_PATH, ENGINE_PATH, DESKTOP_APP_PATH, CONFIG_PATH];

/// The site's responses before its `.htaccess` was written.
///
/// An invalid `.htaccess` also blocks the engine, and thus any undo, so the same request must detect it.
pub(super) struct SiteProbe {
    site_path: String,
    baseline: [Option<HttpResponse>; PATHS.len()],
}

impl SiteProbe {
    /// Returns `None` unless `paths` has the root `.htaccess`. The demo's PHP ignores it, so is not started.
    pub fn capture_baseline<'a>(
        php: &dyn SourcePhp,
        mut paths: impl Iterator<Item = &'a StorePath>,
    ) -> Result<Option<Self>, Refusal> {
        if !paths.any(is_root_htaccess) || !php.is_running() {
            return Ok(None);
        }
        let site_path = php.get_site_path()?;
        Ok(Some(Self { baseline: PATHS.map(|path| php.fetch_page(path).ok()), site_path }))
    }

    pub fn check_for_regressions(self, php: &dyn SourcePhp) -> Result<(), Refusal> {
        for (path, before) in PATHS.into_iter().zip(&self.baseline) {
            if let Some(regression) =
                find_regression(path, before.as_ref(), php.fetch_page(path).ok().as_ref())
            {
                let consequence = match path {
                    CONFIG_PATH => ", which exposes the store's secrets to anyone",
                    DESKTOP_APP_PATH => ", which blocks the Melbis desktop application",
                    _ => "",
                };
                return Err(Refusal::new(
                    Code::StoreBroken,
                    format!(
                        "with the new .htaccess {}{path} returned {regression}{consequence}. The previous \
                         file was restored, and nothing was saved. Correct the rules and try again.",
                        self.site_path
                    ),
                ));
            }
        }
        Ok(())
    }
}

/// Describes `after` if it is a regression. A `path` that already failed in `before` is ignored.
fn find_regression(
    path: &str,
    before: Option<&HttpResponse>,
    after: Option<&HttpResponse>,
) -> Option<String> {
    let [old_status, new_status] = [before, after].map(|response| response.map(|response| response.status));
    let is_expected = |status: Option<u16>| match path {
        HOME_PATH => matches!(status, Some(200..400)),
        CONFIG_PATH => status != Some(200),
        DESKTOP_APP_PATH => status == Some(200),
        _ => status == old_status,
    };
    if !is_expected(old_status) {
        return None;
    }
    if !is_expected(new_status) {
        return Some(new_status.map_or("no response".to_owned(), |status| status.to_string()));
    }
    let is_rewritten =
        matches!(path, ENGINE_PATH | DESKTOP_APP_PATH) && !is_similar(&before?.body, &after?.body);
    is_rewritten.then(|| "a different page".to_owned())
}

/// A body may contain a timestamp or a nonce, so only its format and approximate size are compared.
fn is_similar(before: &[u8], after: &[u8]) -> bool {
    const TOLERANCE_BYTES: usize = 64;
    let is_markup = |body: &[u8]| body.trim_ascii_start().starts_with(b"<");
    is_markup(before) == is_markup(after)
        && before.len().abs_diff(after.len()) <= TOLERANCE_BYTES + before.len() / 8
}
