//! Resolves URLs and restricts them to the store's site.

use encoding_rs::Encoding;
use melbis_engine_client::Address;
use melbis_wire::{Code, Refusal};
use url::Url;

use crate::charset;

/// The prefix of the query parameter that requests the debugger's report. The debug code follows it.
const DEBUG_PARAMETER_PREFIX: &str = "debug_ai_";

/// Resolves `text` against the URL of `store`, and rejects a result outside the store.
pub(crate) fn resolve_url(store: &Address, text: &str, encoding: &'static Encoding) -> Result<Url, Refusal> {
    let encoder = charset::create_encoder(encoding);
    let parse = |text: &str| {
        Url::options().base_url(Some(store.as_url())).encoding_override(Some(&encoder)).parse(text).ok()
    };
    let text = text.trim();
    // For a store at /shop/, both /shop/cart and /cart resolve to /shop/cart.
    let parse_as_store_relative =
        || parse(&format!("./{}", text.strip_prefix('/').filter(|rest| !rest.starts_with(['/', '\\']))?));
    parse(text)
        .and_then(|url| restrict_to_store(store, url))
        .or_else(|| restrict_to_store(store, parse_as_store_relative()?))
        .ok_or_else(|| {
            Refusal::new(
                Code::AccessDenied,
                format!(
                    "only pages of this store can be fetched, and {text} is not under {store}. Specify a \
                     path such as /?id=1."
                ),
            )
        })
}

/// Returns `url` without its fragment if it is under `store`. Upgrades HTTP to HTTPS if `store` uses TLS.
pub(crate) fn restrict_to_store(store: &Address, mut url: Url) -> Option<Url> {
    let base_url = store.as_url();
    if url.scheme() == "http" && base_url.scheme() == "https" {
        url.set_scheme("https").ok()?;
    }
    url.set_fragment(None);
    let is_store_url = matches!(url.scheme(), "http" | "https")
        && (url.host(), url.port()) == (base_url.host(), base_url.port())
        && (url.username(), url.password()) == ("", None)
        && format!("{}/", url.path()).starts_with(base_url.path());
    is_store_url.then_some(url)
}

/// Appends the query parameter that requests the debugger's report.
pub(crate) fn add_debug_parameter(mut url: Url, code: &str) -> Url {
    url.query_pairs_mut().append_key_only(&format!("{DEBUG_PARAMETER_PREFIX}{code}"));
    url
}

/// Returns each form of `code` that a page may echo. The prefixed forms let even a short code be masked.
pub fn list_debug_code_variants(code: &str) -> [String; 3] {
    let encoded = String::from_iter(url::form_urlencoded::byte_serialize(code.as_bytes()));
    [format!("{DEBUG_PARAMETER_PREFIX}{encoded}"), format!("{DEBUG_PARAMETER_PREFIX}{code}"), code.into()]
}

/// Removes the debug parameter, which a redirect may have preserved, from `url`.
pub(crate) fn remove_debug_parameter(mut url: Url) -> Url {
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let query = Vec::from_iter(pairs.filter(|pair| !pair.starts_with(DEBUG_PARAMETER_PREFIX))).join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_to_string(store: &str, text: &str) -> Option<String> {
        resolve_url(&Address::parse(store).unwrap(), text, encoding_rs::UTF_8).ok().map(String::from)
    }

    #[test]
    fn relative_and_absolute_store_urls_are_resolved() {
        for text in [
            "/cart?a=1",
            "cart?a=1",
            "/shop/cart?a=1#top",
            "//TEA.example/shop/cart?a=1",
            "http://tea.example/shop/cart?a=1",
        ] {
            assert_eq!(
                resolve_to_string("tea.example/shop", text).unwrap(),
                "https://tea.example/shop/cart?a=1",
                "{text}"
            );
        }
        assert_eq!(resolve_to_string("tea.example/shop", "/").unwrap(), "https://tea.example/shop/");
        assert_eq!(
            resolve_to_string("http://tea.example", "https://tea.example/").unwrap(),
            "https://tea.example/"
        );
    }

    #[test]
    fn urls_outside_the_store_are_rejected() {
        for text in [
            "https://other.example/shop/",
            "//other.example/shop/",
            r"/\other.example/shop/",
            "https://tea.example.other.example/shop/",
            "https://tea.example@other.example/shop/",
            "https://user@tea.example/shop/",
            "https://www.tea.example/shop/",
            "https://tea.example:8443/shop/",
            "https://tea.example/shopping/",
            "/../admin/",
            "/%2e%2e/admin/",
            "ftp://tea.example/shop/",
        ] {
            assert_eq!(resolve_to_string("tea.example/shop", text), None, "{text}");
        }
    }
}
