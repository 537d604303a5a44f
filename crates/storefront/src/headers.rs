//! Caller-supplied request headers.

use hyper::HeaderMap;
use hyper::header::{self, HeaderName, HeaderValue};
use melbis_wire::{Code, Refusal};

use crate::{Object, format_scalar};

const RESERVED_HEADERS: [HeaderName; 5] =
    [header::COOKIE, header::HOST, header::CONTENT_TYPE, header::CONTENT_LENGTH, header::TRANSFER_ENCODING];

/// Validated headers, none of which is in `RESERVED_HEADERS`.
#[derive(Clone, Default)]
pub struct Headers(pub(crate) HeaderMap);

impl Headers {
    /// Parses a tool's `headers` argument.
    pub fn from_json(object: &Object) -> Result<Self, Refusal> {
        let mut headers = HeaderMap::new();
        for (name, value) in object {
            let value = format_scalar(value).and_then(|text| HeaderValue::try_from(text).ok());
            let Some((header_name, value)) = HeaderName::try_from(name).ok().zip(value) else {
                return Err(Refusal::new(
                    Code::BadArgument,
                    format!(
                        "the header [{name}] cannot be sent. Specify a name without `:` or spaces, and one \
                         line of text."
                    ),
                ));
            };
            if RESERVED_HEADERS.contains(&header_name) {
                return Err(Refusal::new(
                    Code::BadArgument,
                    format!("the header [{name}] is reserved. Omit it; pass cookies in `cookies`."),
                ));
            }
            headers
                .try_insert(header_name, value)
                .map_err(|_| Refusal::new(Code::TooLarge, "there are too many headers. Send fewer."))?;
        }
        Ok(Self(headers))
    }

    /// Sets `Accept-Language` to `language` unless the header is already present.
    pub fn with_default_language(mut self, language: &str) -> Self {
        if let Ok(language) = HeaderValue::try_from(language) {
            self.0.entry(header::ACCEPT_LANGUAGE).or_insert(language);
        }
        self
    }
}
