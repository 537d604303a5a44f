//! HTTP over pooled connections. Redirects are not followed.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::{Request, Response, Uri, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioIo};
use melbis_wire::{Code, Refusal};
use tokio::io::DuplexStream;

/// The product token at the start of the `User-Agent` of every request to a store.
pub const USER_AGENT: &str = "MelbisShop-MCP";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IN_MEMORY_BUFFER_BYTES: usize = 256 << 10;

type Body = Full<Bytes>;

/// The HTTP transport to a store. Clones share the connection pool.
#[derive(Clone)]
pub struct Http(Arc<Transport>);

enum Transport {
    Network(Box<NetworkClients>),
    InMemory(Box<dyn Fn(DuplexStream) + Send + Sync>),
}

#[derive(Default)]
struct NetworkClients {
    plaintext: OnceLock<Client<HttpConnector, Body>>,
    /// Built on the first `https` request, because loading the platform's trust store is slow.
    tls: OnceLock<Result<Client<HttpsConnector<HttpConnector>, Body>, Refusal>>,
}

/// A request that received no complete response.
pub(crate) struct RequestFailure {
    pub refusal: Refusal,
    /// Whether the store may have received it.
    pub was_sent: bool,
}

impl Http {
    /// Creates a network transport that uses the platform's trust store.
    pub fn new_network() -> Self {
        Self(Arc::new(Transport::Network(Box::default())))
    }

    /// Creates a transport to an in-process server. `accept` receives the server end of each new stream.
    pub fn new_in_memory(accept: impl Fn(DuplexStream) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Transport::InMemory(Box::new(accept))))
    }

    /// Sends a request to an absolute URI.
    pub async fn send_request(&self, request: Request<Body>) -> Result<Response<Incoming>, Refusal> {
        self.try_send_request(request).await.map_err(|failure| failure.refusal)
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(*self.0, Transport::InMemory(_))
    }

    pub(crate) async fn try_send_request(
        &self,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, RequestFailure> {
        let uri = request.uri().clone();
        match &*self.0 {
            Transport::InMemory(accept) => {
                send_in_memory(accept, request).await.map_err(|error| connection_lost_failure(&uri, &error))
            }
            Transport::Network(network) => {
                let response = if uri.scheme_str() == Some("https") {
                    let tls = network.tls.get_or_init(build_tls_client).as_ref();
                    tls.map_err(|refusal| RequestFailure { refusal: refusal.clone(), was_sent: false })?
                        .request(request)
                } else {
                    network
                        .plaintext
                        .get_or_init(|| build_pooled_client(build_tcp_connector()))
                        .request(request)
                };
                response.await.map_err(|error| classify_error(&uri, &error))
            }
        }
    }
}

fn build_tcp_connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector
}

fn build_pooled_client<C: Connect + Clone>(connector: C) -> Client<C, Body> {
    Client::builder(TokioExecutor::new()).build(connector)
}

#[allow(deprecated, reason = "ring already signs our requests, and one cryptography library is enough")]
fn build_tls_client() -> Result<Client<HttpsConnector<HttpConnector>, Body>, Refusal> {
    let builder = HttpsConnectorBuilder::new()
        .with_provider_and_platform_verifier(rustls::crypto::ring::default_provider())
        .map_err(|error| {
            Refusal::new(
                Code::Unreachable,
                format!("TLS has no trusted certificates ({error}). Install the system's."),
            )
        })?;
    Ok(build_pooled_client(builder.https_only().enable_http1().wrap_connector(build_tcp_connector())))
}

async fn send_in_memory(
    accept: impl Fn(DuplexStream),
    mut request: Request<Body>,
) -> Result<Response<Incoming>, hyper::Error> {
    let (client_stream, server_stream) = tokio::io::duplex(IN_MEMORY_BUFFER_BYTES);
    accept(server_stream);
    if let Some(host) = request.uri().authority().and_then(|host| host.as_str().parse().ok()) {
        request.headers_mut().insert(header::HOST, host);
    }
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(client_stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await
}

fn classify_error(uri: &Uri, error: &legacy::Error) -> RequestFailure {
    if !error.is_connect() {
        return connection_lost_failure(uri, error);
    }
    let (host, cause) = (uri.host().unwrap_or_default(), find_root_cause(error));
    // hyper-util identifies the failed phase only in its error message.
    let source_message = error.source().map(ToString::to_string).unwrap_or_default();
    let message = if source_message.starts_with("dns") {
        format!("DNS lookup of {host} failed ({cause}). Check the store's address and the network.")
    } else if source_message.starts_with("tcp") {
        format!("{host} accepts no connection ({cause}). Check that the store is up, and its address.")
    } else {
        format!("TLS with {host} failed ({cause}). The owner must check the store's certificate.")
    };
    RequestFailure { refusal: Refusal::new(Code::Unreachable, message), was_sent: false }
}

pub(crate) fn connection_lost_failure(uri: &Uri, error: &(dyn Error + 'static)) -> RequestFailure {
    let (host, cause) = (uri.host().unwrap_or_default(), find_root_cause(error));
    let message = format!("the connection to {host} was lost before the reply ended ({cause}). Try again.");
    RequestFailure { refusal: Refusal::new(Code::Unreachable, message), was_sent: true }
}

fn find_root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}
