//! The client: its account, and the retry and cancellation of calls.

mod exchange;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use melbis_wire::frame::{self, Encoder, Parts, Sink};
use melbis_wire::session::{Cancel, SignIn};
use melbis_wire::{Code, Command, Effect, Key, Nonce, Refusal, Response};
use tracing::Instrument;

use self::exchange::PreparedCall;
use crate::{Address, Http, TokenSource, USER_AGENT};

/// The path of our engine, relative to a store's address.
pub const GATEWAY_ENDPOINT: &str = "mcp-engine/";
/// The path of the vendor's engine, which uses a different protocol.
pub const VENDOR_ENDPOINT: &str = "core/mcp.php";

/// The delay before each retry of a call whose reply was lost.
const RETRY_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(2)];

/// The endpoint and the credentials that a client uses.
#[derive(Clone)]
pub struct Account {
    /// The store's base URL.
    pub address: Address,
    /// The engine's path relative to `address`, usually [`GATEWAY_ENDPOINT`].
    pub endpoint: String,
    /// The user's login.
    pub login: String,
    /// The user's signing key.
    pub key: Key,
    /// The source of the daily licence token.
    pub tokens: Arc<dyn TokenSource>,
}

/// A connection to one store as one user. Clones are cheap and share it.
#[derive(Clone)]
pub struct Client {
    pub(crate) account: Arc<Account>,
    pub(crate) http: Http,
    pub(crate) topic: Arc<str>,
    pub(crate) event: Option<u64>,
    pub(crate) action: Option<&'static str>,
}

impl Client {
    /// Derives the user's key and checks that the store accepts it. The password is never sent.
    pub async fn connect(
        url: &str,
        login: &str,
        password: &str,
        tokens: impl TokenSource,
    ) -> Result<Self, Refusal> {
        let (address, login) = (Address::parse(url)?, login.to_owned());
        let (login_copy, authority, password) =
            (login.clone(), address.get_authority().to_owned(), password.to_owned());
        let key = tokio::task::spawn_blocking(move || Key::derive(&login_copy, &authority, &password));
        let key = key.await.map_err(Refusal::from_internal_error)?;
        let account =
            Account { address, endpoint: GATEWAY_ENDPOINT.into(), login, key, tokens: Arc::new(tokens) };
        let client = Self::new(account, Http::new_network());
        client.send(&SignIn::default()).await?;
        Ok(client)
    }

    /// Creates a client from a key that is already derived. Sends no request.
    pub fn new(account: Account, http: Http) -> Self {
        Self { account: Arc::new(account), http, topic: "".into(), event: None, action: None }
    }

    /// Records this client's changes under `topic`, so that they can be listed and undone together.
    pub fn with_topic(self, topic: &str) -> Self {
        Self { topic: topic.into(), ..self }
    }

    /// Attributes this client's calls to the dispatcher run for the store event `event`.
    pub fn with_event(self, event: Option<u64>) -> Self {
        Self { event, ..self }
    }

    /// Names the operation that this client's calls belong to, for the store's action log.
    pub fn with_action(self, action: &'static str) -> Self {
        Self { action: Some(action), ..self }
    }

    /// The account that signs this client's requests.
    pub fn account(&self) -> &Account {
        &self.account
    }

    /// The HTTP transport.
    pub fn http(&self) -> &Http {
        &self.http
    }

    /// Returns the `User-Agent` header: [`USER_AGENT`], plus the access code if there is a licence token.
    pub fn get_user_agent(&self) -> String {
        self.format_user_agent(self.account.tokens.today(&self.account.login).is_some())
    }

    pub(crate) fn format_user_agent(&self, is_licensed: bool) -> String {
        match is_licensed.then(|| self.account.tokens.access_code()).flatten() {
            Some(code) => format!("{USER_AGENT} {code}"),
            None => USER_AGENT.into(),
        }
    }

    /// Runs a command that has no raw parts.
    pub async fn send<C: Command>(&self, command: &C) -> Result<C::Reply, Refusal> {
        self.exchange(command, &[], &mut Parts::default()).await.result
    }

    /// Runs a command. `uploads` are its raw parts, numbered from 0; the reply's parts stream into `sink`.
    pub async fn exchange<C: Command>(
        &self,
        command: &C,
        uploads: &[&[u8]],
        sink: &mut dyn Sink,
    ) -> Response<C::Reply> {
        let mut delivery =
            DeliveryState { sink, has_parts: false, has_lost_parts: false, has_lost_reply: false };
        let response = async {
            let call = self.prepare_call(command, uploads)?;
            let span = tracing::info_span!("request", id = call.id.as_str(), command = C::NAME);
            let json = self.send_with_retries(&call, C::EFFECT, &mut delivery).instrument(span).await?;
            serde_json::from_slice(&json).map_err(|error| {
                Refusal::new(
                    Code::VersionServer,
                    format!(
                        "the engine's reply cannot be decoded ({error}). Install the same version of the \
                         client and the engine."
                    ),
                )
            })
        };
        let mut response =
            response.await.unwrap_or_else(|refusal| Response { result: Err(refusal), warnings: Vec::new() });
        match &mut response.result {
            // The error of a retry does not show whether the attempt with the lost reply was applied.
            Err(refusal) if C::EFFECT.is_write() && delivery.has_lost_reply => {
                *refusal = refusal.clone().with_unknown_outcome()
            }
            Err(refusal) if refusal.code == Code::LicenceNone => {
                refusal.message += &format!(" Looked in {}.", self.account.tokens.place());
            }
            Ok(_) if delivery.has_lost_parts => {
                response.warnings.push(
                    "The connection was lost: the write was applied, but its rows are incomplete.".into(),
                );
            }
            _ => {}
        }
        response
    }

    fn prepare_call<C: Command>(&self, command: &C, uploads: &[&[u8]]) -> Result<PreparedCall, Refusal> {
        let json = serde_json::to_vec(command).map_err(Refusal::from_internal_error)?;
        if json.len() + uploads.iter().map(|part| part.len()).sum::<usize>() > frame::MAX_REQUEST_BYTES {
            return Err(frame::build_too_large_error(frame::MAX_REQUEST_BYTES));
        }
        let mut encoder = Encoder::new(Vec::new(), !self.account.address.is_loopback());
        for (part_id, part) in (0..).zip(uploads) {
            encoder.write_part(part_id, part).map_err(Refusal::from_internal_error)?;
        }
        let body = Bytes::from(encoder.finish_body(&json).map_err(Refusal::from_internal_error)?);
        Ok(PreparedCall::new(C::NAME, body))
    }

    /// Sends `call` until a complete reply arrives or the retries are exhausted. Returns the reply's JSON.
    async fn send_with_retries(
        &self,
        call: &PreparedCall,
        effect: Effect,
        delivery: &mut DeliveryState<'_>,
    ) -> Result<Vec<u8>, Refusal> {
        let mut cancel_guard = CancelOnDrop { client: self, call_id: Some(call.id.clone()) };
        let mut delays = RETRY_DELAYS.into_iter();
        let result = loop {
            let started_at = Instant::now();
            let failure = match self.send_once(call, delivery).await {
                Ok(json) => {
                    tracing::info!(elapsed = ?started_at.elapsed(), "received the reply");
                    break Ok(json);
                }
                Err(failure) => failure,
            };
            tracing::info!(code = failure.refusal.code.name(), failure.was_sent, "received no reply");
            delivery.has_lost_reply |= failure.was_sent;
            delivery.has_lost_parts = delivery.has_parts;
            let is_connection_lost = delivery.has_lost_reply && failure.refusal.code == Code::Unreachable;
            match delays
                .next()
                .filter(|_| is_connection_lost && (effect.is_write() || !delivery.has_lost_parts))
            {
                Some(delay) => tokio::time::sleep(delay).await,
                None => break Err(failure.refusal),
            }
        };
        if !result.as_ref().is_err_and(|refusal| refusal.code == Code::Timeout) {
            cancel_guard.call_id = None;
        }
        result
    }
}

/// State across the attempts of one call. Prevents a retry from appending to an earlier attempt's parts.
struct DeliveryState<'a> {
    sink: &'a mut dyn Sink,
    has_parts: bool,
    has_lost_parts: bool,
    /// Whether an attempt may have been executed although its reply did not arrive.
    has_lost_reply: bool,
}

impl Sink for DeliveryState<'_> {
    fn write(&mut self, part: u32, bytes: &[u8]) -> Result<(), Refusal> {
        self.has_parts = true;
        if self.has_lost_parts { Ok(()) } else { self.sink.write(part, bytes) }
    }
}

/// Cancels a dropped call by its id, because a proxy does not propagate a closed connection.
struct CancelOnDrop<'a> {
    client: &'a Client,
    call_id: Option<Nonce>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let (Some(call), Ok(runtime)) = (self.call_id.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        let client = self.client.clone();
        runtime.spawn(async move {
            let cancel = client.prepare_call(&Cancel { call }, &[]).ok()?;
            client.send_once(&cancel, &mut Parts::default()).await.ok()
        });
    }
}
