//! The storefront's response.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use hyper::{HeaderMap, StatusCode};
use indexmap::IndexMap;
use melbis_engine_client::{describe_page, extract_page_title};
use memchr::memmem;
use regex::Regex;
use serde::Serialize;
use url::Url;

use crate::Cookies;

const MAX_MATCHES: usize = 5;
const CONTEXT_BYTES: usize = 100;

/// The final response to a page request, after redirects.
pub struct Page {
    /// The URL of the initial request.
    pub requested_url: Url,
    /// The URL of the final response. Neither URL contains the debug code.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The request's cookies, updated by the `Set-Cookie` headers of every response.
    pub cookies: Cookies,
    /// The size of the body in bytes, before charset conversion.
    pub size: usize,
    pub elapsed: Duration,
    /// The body, converted to UTF-8 if it declared another charset.
    pub body: Vec<u8>,
    /// If this response is a redirect, the reason why it was not followed.
    pub redirect_warning: Option<&'static str>,
}

/// One occurrence of a search string in the body.
#[derive(Serialize)]
pub struct TextMatch {
    /// The 1-based byte offset of the match.
    #[serde(rename = "at")]
    pub offset: usize,
    /// The match with its surrounding context.
    pub text: String,
}

impl Page {
    pub fn to_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn extract_title(&self) -> String {
        extract_page_title(&self.to_text()).unwrap_or_default()
    }

    /// Returns the first `MAX_MATCHES` occurrences of `needle`, compared ASCII case-insensitively.
    pub fn find_matches(&self, needle: &str) -> Vec<TextMatch> {
        let is_boundary =
            |&offset: &usize| self.body.get(offset).is_none_or(|byte| !(0x80..0xC0).contains(byte));
        let find_char_boundary =
            |from: usize| (from.min(self.body.len())..).find(is_boundary).unwrap_or_default();
        let build_match = |offset: usize| {
            let context_range = find_char_boundary(offset.saturating_sub(CONTEXT_BYTES))
                ..find_char_boundary(offset + needle.len() + CONTEXT_BYTES);
            TextMatch { offset: offset + 1, text: String::from_utf8_lossy(&self.body[context_range]).into() }
        };
        let (body, lowercase_needle) = (self.body.to_ascii_lowercase(), needle.to_ascii_lowercase());
        memmem::find_iter(&body, &lowercase_needle).take(MAX_MATCHES).map(build_match).collect()
    }

    /// Returns the headers with capitalized names. The values of a repeated header are joined by `\n`.
    pub fn format_headers(&self) -> IndexMap<String, String> {
        let capitalize = |segment: &str| {
            segment.chars().take(1).flat_map(char::to_uppercase).chain(segment.chars().skip(1)).collect()
        };
        let format_header = |name: &hyper::header::HeaderName| {
            let segments: Vec<String> = name.as_str().split('-').map(capitalize).collect();
            let values =
                self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            (segments.join("-"), Vec::from_iter(values).join("\n"))
        };
        self.headers.keys().map(format_header).collect()
    }

    /// Returns a one-line summary of the response, with the cause if it is the platform's error page.
    pub fn format_diagnostic(&self) -> String {
        static CAUSE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?s)(?:Error type|Source, line|Error message):.*?<code[^>]*>(.*?)</code>")
                .expect("valid regex")
        });
        let text = self.to_text();
        let causes = CAUSE
            .captures_iter(&text)
            .take(3)
            .map(|cause| format!("{:.500}", cause[1].trim().replace('\n', " ")));
        Vec::from_iter([describe_page(self.status, &self.headers, &text)].into_iter().chain(causes))
            .join(" | ")
    }

    /// Returns a file name without extension, built from the alphanumeric segments of the path and query.
    pub fn build_file_stem(&self) -> String {
        let address = &self.requested_url[url::Position::BeforePath..];
        let decoded = percent_encoding::percent_decode_str(address).decode_utf8().unwrap_or(address.into());
        let segments = decoded.split(|character: char| !character.is_alphanumeric() && character != '-');
        match Vec::from_iter(segments.filter(|segment| !segment.is_empty())).join("_") {
            name if name.is_empty() => "index".into(),
            name => name,
        }
    }
}
