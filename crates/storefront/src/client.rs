//! Sends a request to the storefront and follows its redirects.

use std::io::Read;
use std::time::{Duration, Instant};

use bytes::Bytes;
use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::header::{self, HeaderValue};
use hyper::http::response::Parts;
use hyper::{Method, Request, StatusCode};
use melbis_engine_client::{Address, Http};
use melbis_wire::{Code, Refusal};
use url::Url;

use crate::{Cookies, Form, Headers, Page, charset, site};

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_REDIRECTS: usize = 10;
/// Longer than a default store's 30 s script timeout, and shorter than MCP clients' 60 s tool timeout.
const PAGE_TIMEOUT: Duration = Duration::from_secs(50);

/// An HTTP client for one store's site.
pub struct Storefront {
    pub(crate) address: Address,
    http: Http,
    user_agent: String,
    encoding: &'static Encoding,
}

/// The parameters of a storefront request.
#[derive(Clone, Default)]
pub struct PageRequest {
    /// A path or a URL on the store's site.
    pub url: String,
    /// If present, the request is a POST.
    pub form: Option<Form>,
    pub cookies: Cookies,
    pub headers: Headers,
    /// If present, requests the debugger's report.
    pub debug_code: Option<String>,
}

impl Storefront {
    /// `charset` is the encoding of the store's pages, which browsers also use for forms and queries.
    pub fn new(address: Address, http: Http, user_agent: String, charset: &str) -> Self {
        Self { address, http, user_agent, encoding: charset::resolve_encoding(charset) }
    }

    /// Returns the POST body for `form`.
    pub fn encode_form(&self, form: &Form) -> String {
        form.to_urlencoded(self.encoding)
    }

    /// Returns the final response, whatever its status. Never retries a request.
    pub async fn fetch_page(&self, page_request: PageRequest) -> Result<Page, Refusal> {
        let url = site::resolve_url(&self.address, &page_request.url, self.encoding)?;
        let form_warning = if page_request.form.is_some() { " The form may have been acted on." } else { "" };
        let result = tokio::time::timeout(PAGE_TIMEOUT, self.follow_redirects(url, page_request))
            .await
            .unwrap_or_else(|_| {
                let seconds = PAGE_TIMEOUT.as_secs();
                Err(Refusal::new(
                    Code::Timeout,
                    format!("the request timed out after {seconds} s. Check why the page is slow."),
                ))
            });
        result.map_err(|refusal| refusal.map_message(|message| message + form_warning))
    }

    async fn follow_redirects(
        &self,
        requested_url: Url,
        mut page_request: PageRequest,
    ) -> Result<Page, Refusal> {
        let (started_at, mut url, mut redirect_count) = (Instant::now(), requested_url.clone(), 0);
        loop {
            let (head, body) = self.send_request(&url, &page_request).await?;
            for cookie in head.headers.get_all(header::SET_COOKIE) {
                page_request.cookies.apply_set_cookie(&String::from_utf8_lossy(cookie.as_bytes()));
            }
            let redirect_warning = match get_redirect_target(&url, &head)
                .map(|next| site::restrict_to_store(&self.address, next))
            {
                None => None,
                Some(None) => Some("The redirect leaves the store, so it was not followed."),
                Some(Some(_)) if redirect_count == MAX_REDIRECTS => {
                    Some("The redirects do not end, so the last was not followed.")
                }
                Some(Some(next)) => {
                    if !matches!(head.status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
                    {
                        page_request.form = None;
                    }
                    (url, redirect_count) = (site::remove_debug_parameter(next), redirect_count + 1);
                    continue;
                }
            };
            let content_type = head.headers.get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
            let (size, body) = (body.len(), charset::to_utf8(content_type, body));
            let (cookies, elapsed) = (page_request.cookies, started_at.elapsed());
            return Ok(Page {
                requested_url,
                url,
                status: head.status,
                headers: head.headers,
                cookies,
                size,
                elapsed,
                body,
                redirect_warning,
            });
        }
    }

    async fn send_request(&self, url: &Url, page_request: &PageRequest) -> Result<(Parts, Vec<u8>), Refusal> {
        let request = self.build_request(url, page_request).map_err(|error| {
            Refusal::new(Code::BadArgument, format!("the request cannot be sent: {error}. Check its URL."))
        })?;
        let (head, body) = self.http.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() {
                build_too_large_error()
            } else {
                build_incomplete_body_error(error)
            }
        })?;
        let body = body.to_bytes();
        let is_compressed = head.headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        Ok((head, if is_compressed && !body.is_empty() { decompress_body(&body)? } else { body.into() }))
    }

    fn build_request(
        &self,
        url: &Url,
        page_request: &PageRequest,
    ) -> Result<Request<Full<Bytes>>, hyper::http::Error> {
        let url = page_request
            .debug_code
            .as_ref()
            .map_or_else(|| url.clone(), |code| site::add_debug_parameter(url.clone(), code));
        let mut headers = page_request.headers.0.clone();
        let caller_user_agent = headers
            .get(header::USER_AGENT)
            .map(|agent| [b" ", agent.as_bytes()].concat())
            .unwrap_or_default();
        headers.insert(
            header::USER_AGENT,
            [self.user_agent.as_bytes(), &caller_user_agent].concat().try_into()?,
        );
        // Override the caller's value: a body in an unsupported encoding could not be searched or masked.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        if let Some(cookies) = page_request.cookies.to_header_value() {
            headers.insert(header::COOKIE, cookies.try_into()?);
        }
        if page_request.form.is_some() {
            headers
                .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        }
        let method = if page_request.form.is_some() { Method::POST } else { Method::GET };
        let body = page_request.form.as_ref().map(|form| self.encode_form(form)).unwrap_or_default();
        let mut request = Request::builder().method(method).uri(url.as_str()).body(body.into())?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

fn get_redirect_target(from: &Url, head: &Parts) -> Option<Url> {
    let location = head.headers.get(header::LOCATION).filter(|_| head.status.is_redirection())?;
    from.join(&String::from_utf8_lossy(location.as_bytes())).ok()
}

fn decompress_body(compressed: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut body = Vec::new();
    MultiGzDecoder::new(compressed)
        .take(MAX_BODY_BYTES as u64 + 1)
        .read_to_end(&mut body)
        .map_err(build_incomplete_body_error)?;
    if body.len() > MAX_BODY_BYTES { Err(build_too_large_error()) } else { Ok(body) }
}

fn build_too_large_error() -> Refusal {
    Refusal::new(
        Code::TooLarge,
        format!(
            "the page exceeds the maximum of {} MiB. Request part of it with a Range header.",
            MAX_BODY_BYTES >> 20
        ),
    )
}

fn build_incomplete_body_error(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        Code::Unreachable,
        format!("the response body is incomplete or corrupt ({cause}). Try again."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn refused_connection_is_reported_as_unreachable() {
        // Bound and not listening, so that no other test can take the port.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((std::net::Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = Address::parse(&format!("http://{}", socket.local_addr().unwrap())).unwrap();
        let page_request = PageRequest { debug_code: Some("the-code".into()), ..PageRequest::default() };
        let page = Storefront::new(address, Http::new_network(), "test".into(), "UTF-8")
            .fetch_page(page_request)
            .await;
        let refusal = page.err().unwrap();
        assert!(refusal.code == Code::Unreachable && !refusal.message.contains("the-code"), "{refusal}");
    }
}
