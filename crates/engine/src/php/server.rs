//! HTTP requests from the engine to the local web server.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use melbis_source::HttpResponse;
use melbis_wire::{Code, Refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(40);
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

/// The web server that runs the store's PHP, as addressed from the same machine.
#[derive(Clone, Debug)]
pub struct PhpServer {
    /// The address on which it accepts unencrypted HTTP.
    pub address: SocketAddr,
    /// The site's URL path, with a leading and a trailing slash.
    pub root: String,
    /// The headers of every request: `Host`, and the caller's headers forwarded by the store's proxy.
    pub headers: Vec<(&'static str, String)>,
    /// PHP's temporary directory, which contains the job directories.
    pub temp_directory: PathBuf,
}

impl PhpServer {
    /// Returns the storefront's URL for a client on this machine.
    pub fn to_url(&self) -> String {
        format!("http://{}{}", self.address, self.root)
    }

    /// Sends a GET request for `path`, which is site-relative and percent-encoded. Follows no redirects.
    pub fn fetch_page(&self, path: &str) -> Result<HttpResponse, Refusal> {
        self.fetch_with_headers(path, &[], DEFAULT_TIMEOUT)
    }

    pub(super) fn fetch_with_headers(
        &self,
        path: &str,
        extra_headers: &[(&'static str, String)],
        timeout: Duration,
    ) -> Result<HttpResponse, Refusal> {
        let headers =
            self.headers.iter().chain(extra_headers).map(|(name, value)| format!("{name}: {value}\r\n"));
        // HTTP/1.0 has no chunked encoding: the body ends when the connection closes.
        let request = format!("GET {}{path} HTTP/1.0\r\n{}\r\n", self.root, String::from_iter(headers));
        let mut stream = TcpStream::connect_timeout(&self.address, CONNECT_TIMEOUT)
            .map_err(|cause| self.build_no_response_error(cause))?;
        match send_request(&mut stream, &request, timeout) {
            Ok(response) => parse_response(&response)
                .ok_or_else(|| self.build_no_response_error("it sent no HTTP response")),
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Err(Refusal::new(
                    Code::Timeout,
                    format!(
                        "the store's PHP did not respond within {} s, and may still be running. Check its \
                         effects before you repeat the call.",
                        timeout.as_secs()
                    ),
                ))
            }
            Err(cause) => Err(self.build_no_response_error(cause)),
        }
    }

    fn build_no_response_error(&self, cause: impl std::fmt::Display) -> Refusal {
        Refusal::new(
            Code::PhpError,
            format!(
                "the store's web server did not respond to the engine at {} ({cause}). The owner must check \
                 its error log, and that it accepts unencrypted HTTP there.",
                self.address
            ),
        )
    }
}

fn send_request(stream: &mut TcpStream, request: &str, timeout: Duration) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(timeout))?;
    stream.write_all(request.as_bytes())?;
    let mut response = Vec::new();
    stream.take(MAX_RESPONSE_BYTES).read_to_end(&mut response)?;
    // Wait until the connection closes, which signals that the script has finished.
    io::copy(stream, &mut io::sink())?;
    Ok(response)
}

fn parse_response(response: &[u8]) -> Option<HttpResponse> {
    const MAX_HEADER_COUNT: usize = 1024;
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
    let mut head = httparse::Response::new(&mut headers);
    // PHP's `header()` can send a malformed line, and only the status and the body are used.
    let result = httparse::ParserConfig::default()
        .ignore_invalid_headers_in_responses(true)
        .parse_response(&mut head, response);
    let Ok(httparse::Status::Complete(head_length)) = result else { return None };
    Some(HttpResponse { status: head.code?, body: response[head_length..].to_vec() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn response_needs_a_complete_head_but_no_valid_headers() {
        let parse = |text: &str| parse_response(text.as_bytes()).map(|parsed| (parsed.status, parsed.body));
        for head in ["HTTP/1.0 404", "HTTP/1.1 404 Немає\r\nA: б", "HTTP/1.1 404 No\r\nA b: 1\r\nno colon"]
        {
            assert_eq!(
                parse(&format!("{head}\r\n\r\na\r\n\r\n")),
                Some((404, b"a\r\n\r\n".into())),
                "{head}"
            );
        }
        for text in ["", "HTTP/1.1 200 OK\r\nA: 1\r\n", "SSH-2.0-OpenSSH\r\n\r\n"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
