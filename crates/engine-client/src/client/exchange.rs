//! Sends one signed request and reads its response.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Request, Response, header};
use jiff::Timestamp;
use melbis_wire::frame::{self, Decoder, Sink};
use melbis_wire::{Code, Digest, Envelope, Nonce, Refusal, SignedHeaders, VERSION};
use tokio::time::timeout;

use crate::http::{self, RequestFailure};
use crate::{Client, non_engine_response};

/// The maximum time without data from the store. A busy engine sends heartbeats.
const READ_TIMEOUT: Duration = Duration::from_secs(50);
/// The response timeout grows by one second for this many bytes of request body.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 50_000;
/// Enough of a non-engine response to include its title.
const MAX_ERROR_PAGE_BYTES: usize = 16 << 10;

/// The values that are identical in all attempts of one call.
pub(crate) struct PreparedCall {
    pub id: Nonce,
    command: &'static str,
    body: Bytes,
    digest: Digest,
}

impl PreparedCall {
    pub fn new(command: &'static str, body: Bytes) -> Self {
        Self { id: Nonce::new_random(), command, digest: Digest::from_content(&body), body }
    }
}

impl Client {
    /// Sends `call` once. Writes the reply's raw parts to `sink` and returns its JSON.
    pub(crate) async fn send_once(
        &self,
        call: &PreparedCall,
        sink: &mut dyn Sink,
    ) -> Result<Vec<u8>, RequestFailure> {
        let request =
            self.build_signed_request(call).map_err(|refusal| RequestFailure { refusal, was_sent: false })?;
        let uri = request.uri().clone();
        // An in-process engine cannot become unreachable, and sends no heartbeat.
        let read_timeout = if self.http.is_in_memory() { Duration::MAX } else { READ_TIMEOUT };
        let response_timeout = read_timeout
            .saturating_add(Duration::from_secs((call.body.len() / MIN_UPLOAD_BYTES_PER_SECOND) as u64));
        let mut response = timeout(response_timeout, self.http.try_send_request(request))
            .await
            .map_err(|_| read_timeout_failure())??;
        if response
            .headers()
            .get(header::CONTENT_TYPE)
            .is_none_or(|content_type| content_type != frame::CONTENT_TYPE)
        {
            return Err(read_non_engine_response(response).await);
        }
        let mut decoder = Decoder::new(usize::MAX);
        while let Some(chunk) =
            timeout(read_timeout, response.frame()).await.map_err(|_| read_timeout_failure())?
        {
            if let Some(chunk) =
                chunk.map_err(|error| http::connection_lost_failure(&uri, &error))?.data_ref()
            {
                decoder
                    .push_chunk(chunk, sink)
                    .map_err(|refusal| RequestFailure { refusal, was_sent: true })?;
            }
        }
        decoder
            .into_json()
            .ok_or_else(|| http::connection_lost_failure(&uri, &std::io::Error::other("the engine stopped")))
    }

    fn build_signed_request(&self, call: &PreparedCall) -> Result<Request<Full<Bytes>>, Refusal> {
        let account = &self.account;
        let envelope = Envelope {
            action: self.action.map(Into::into),
            version: VERSION,
            host: account.address.get_hostname().into(),
            login: account.login.clone(),
            time: Timestamp::now(),
            nonce: Nonce::new_random(),
            call: call.id.clone(),
            command: call.command.into(),
            body: call.digest,
            token: account.tokens.today(&account.login),
            topic: self.topic.to_string(),
            event: self.event,
            deflate: !account.address.is_loopback(),
        };
        let signed_headers = envelope.to_signed_headers(&account.key);
        Request::post(account.address.join_path(&account.endpoint).as_str())
            .header(header::USER_AGENT, self.format_user_agent(envelope.token.is_some()))
            .header(header::CONTENT_TYPE, frame::CONTENT_TYPE)
            .header(SignedHeaders::ENVELOPE_HEADER, signed_headers.envelope)
            .header(SignedHeaders::SIGNATURE_HEADER, signed_headers.signature)
            .body(Full::new(call.body.clone()))
            .map_err(|error| {
                Refusal::new(Code::NoSettings, format!(
                    "the endpoint or the access code cannot be sent ({error}). Run `melbis-mcp login` again."
                ))
            })
    }
}

async fn read_non_engine_response(response: Response<Incoming>) -> RequestFailure {
    let (head, mut body) = response.into_parts();
    let mut page = Vec::new();
    let read_page = async {
        while page.len() < MAX_ERROR_PAGE_BYTES
            && let Some(Ok(chunk)) = body.frame().await
        {
            page.extend(chunk.data_ref().into_iter().flatten());
        }
    };
    // The status code identifies the cause even if reading the page times out.
    timeout(Duration::from_secs(5), read_page).await.ok();
    let refusal = non_engine_response::build_non_engine_error(
        head.status,
        &head.headers,
        &String::from_utf8_lossy(&page),
    );
    RequestFailure { refusal, was_sent: head.status.is_server_error() }
}

fn read_timeout_failure() -> RequestFailure {
    let seconds = READ_TIMEOUT.as_secs();
    let message =
        format!("the store sent no data for {seconds} seconds. Try again, or request less per call.");
    RequestFailure { refusal: Refusal::new(Code::Timeout, message), was_sent: true }
}
