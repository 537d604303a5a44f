//! Responses that do not come from the engine: those of a proxy or a CDN, and error pages.

use hyper::{HeaderMap, StatusCode, header};
use melbis_wire::{Code, Refusal};

const MAX_EXCERPT_CHARS: usize = 160;

/// Returns the content of `<title>` in `page`, with whitespace collapsed.
pub fn extract_page_title(page: &str) -> Option<String> {
    let lowercase = page.to_ascii_lowercase();
    let tag_offset = lowercase.find("<title")?;
    let start = tag_offset + lowercase[tag_offset..].find('>')? + 1;
    let end = start + lowercase[start..].find("</title")?;
    Some(page[start..end].split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Summarizes a response in one line: `HTTP 503 (Server: nginx, Retry-After: 30): "Down for repair"`.
pub fn describe_page(status: StatusCode, headers: &HeaderMap, page: &str) -> String {
    let header_summary: Vec<_> = ["Server", "Retry-After"]
        .into_iter()
        .filter_map(|name| Some(format!("{name}: {}", headers.get(name)?.to_str().ok()?)))
        .collect();
    let header_summary =
        if header_summary.is_empty() { String::new() } else { format!(" ({})", header_summary.join(", ")) };
    let excerpt = extract_page_title(page)
        .filter(|title| !title.is_empty())
        .unwrap_or_else(|| extract_first_text(page));
    format!(
        "HTTP {}{header_summary}: \"{}\"",
        status.as_u16(),
        excerpt.chars().take(MAX_EXCERPT_CHARS).collect::<String>()
    )
}

fn extract_first_text(page: &str) -> String {
    let between_tags =
        page.split('<').map(|fragment| fragment.split_once('>').map_or(fragment, |(_, text)| text));
    between_tags.flat_map(str::lines).map(str::trim).find(|line| !line.is_empty()).unwrap_or_default().into()
}

pub(crate) fn build_non_engine_error(status: StatusCode, headers: &HeaderMap, page: &str) -> Refusal {
    let description = describe_page(status, headers, page);
    let location = headers.get(header::LOCATION).and_then(|value| value.to_str().ok());
    let is_cdn = headers.contains_key("cf-mitigated") || headers.contains_key("cf-ray");
    let (code, hint) = match (status.as_u16(), location) {
        (413, _) => (Code::TooLarge, "The request exceeds its limit. Send fewer or smaller files per call."),
        // 520 to 523 are a CDN's equivalents of 502.
        (502 | 520..=523, _) => (
            Code::Unreachable,
            "Its upstream server is unreachable. Try again; if this persists, the owner must check that \
             Apache runs.",
        ),
        (504 | 524, _) => (Code::Timeout, "It timed out waiting for the engine. Request less per call."),
        (300..400, Some(location)) => {
            return Refusal::new(
                Code::NotEngine,
                format!(
                    "the store redirects to {location}, and signed requests follow no redirect. If that is \
                     the store's address now, run `melbis-mcp login` with it."
                ),
            );
        }
        (403 | 429 | 503, _) if is_cdn => (
            Code::NotEngine,
            "A CDN challenges this client. The owner must give you the access code for `melbis-mcp login \
             --access-code`.",
        ),
        (200 | 404, _) => (
            Code::NotEngine,
            "The melbis-mcp engine is not installed at this address. The owner must run `melbis-mcp \
             install`, and you must run `melbis-mcp login`.",
        ),
        _ => (Code::NotEngine, "Try again; if this persists, run `melbis-mcp doctor`."),
    };
    Refusal::new(code, format!("the web server responded instead of the engine, with {description}. {hint}"))
}
