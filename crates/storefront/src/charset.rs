//! Charset conversion for stores whose pages are not in UTF-8.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

/// The number of leading bytes that browsers scan for `<meta charset>`.
const META_PRESCAN_BYTES: usize = 1024;

/// Returns the encoding for `label`, or UTF-8 if it is unknown. Forms and queries are sent in it.
pub(crate) fn resolve_encoding(label: &str) -> &'static Encoding {
    Encoding::for_label(label.as_bytes()).unwrap_or(UTF_8)
}

/// Returns an `encoding_override` callback for a form or a query.
pub(crate) fn create_encoder(encoding: &'static Encoding) -> impl Fn(&str) -> Cow<'_, [u8]> {
    move |text| encoding.encode(text).0
}

/// Converts `body` to UTF-8 if `content_type`, or the start of an HTML page, declares another charset.
pub(crate) fn to_utf8(content_type: &[u8], body: Vec<u8>) -> Vec<u8> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)(?:^[^<]*;\s*|<meta[^>]*)charset=["']?([\w-]+)"#).expect("valid regex")
    });
    let find_declared_encoding = |text| Encoding::for_label(&DECLARATION.captures(text)?[1]);
    // A script or a style sheet may mention a charset that is not its encoding.
    let is_html = content_type.is_empty() || content_type.to_ascii_lowercase().starts_with(b"text/html");
    let prefix = if is_html { &body[..body.len().min(META_PRESCAN_BYTES)] } else { &[] };
    match find_declared_encoding(content_type).or_else(|| find_declared_encoding(prefix)) {
        Some(encoding) if encoding != UTF_8 => encoding.decode(&body).0.into_owned().into_bytes(),
        _ => body,
    }
}
