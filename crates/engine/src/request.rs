//! The request pipeline, from the envelope to the reply. Besides the journal, only it has write handles.

mod audit;
mod auth;
mod cancellation;
mod idempotency;
mod observers;
mod rate_limit;
mod response_writer;
mod transactions;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::IpAddr;

use jiff::Timestamp;
use melbis_journal::{Author, Journal, Observer, Store, Transaction, Warnings, Writers};
use melbis_store_db::Db;
use melbis_store_site::{Config, Site, SiteWriter};
use melbis_wire::frame::{self, Decoder, Parts};
use melbis_wire::{Code, Digester, Envelope, Refusal, Response, Secrets, SignedHeaders};

use self::idempotency::{run_idempotently, save_outcome};
use self::observers::{CacheInvalidation, SelfLockoutCheck};
use self::response_writer::ResponseWriter;
use self::transactions::{TransactionSequence, run_in_transaction};
use crate::context::ReadContext;
use crate::handler::{Handler, ParsedWrite, Reply, Route};
use crate::handlers;
use crate::php::{Php, StorePhp};

/// Limits the raw body, because empty frames count towards no other limit.
const MAX_BODY_BYTES: u64 = 2 * frame::MAX_REQUEST_BYTES as u64;
const CHUNK_BYTES: usize = 64 << 10;

/// Provides the engine with the store's files, database and PHP.
pub trait Hosting {
    /// Opens the site's files.
    fn open_site(&self) -> Result<Site, Refusal>;

    /// Returns a database connection for the exclusive use of this request.
    fn connect_database(&self, config: &Config) -> Result<Db, Refusal>;

    /// Receives the connection when the request has finished.
    fn release_connection(&self, _db: Db) {}

    /// Returns the store's PHP.
    fn get_php(&self) -> &dyn StorePhp;

    /// Whether callers connect over a network, and therefore need heartbeats to avoid a read timeout.
    fn is_remote(&self) -> bool {
        false
    }
}

/// A request as received from the web server. Every field is untrusted.
pub struct Request<'a> {
    /// The two `Melbis-*` headers. A missing header is an empty string.
    pub signed_headers: SignedHeaders,
    /// The `Host` header.
    pub host_header: &'a str,
    /// The caller's address.
    pub address: IpAddr,
    /// The body, which is read only after the signature has been verified.
    pub body: &'a mut dyn Read,
}

/// Writes the framed reply to `request` to `out`. Fails only if writing fails; other errors become refusals.
pub fn handle_request(
    request: Request,
    hosting: &dyn Hosting,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let envelope = request.signed_headers.decode_envelope();
    let deflate = envelope.as_ref().is_ok_and(|envelope| envelope.deflate);
    let id = envelope.as_ref().ok().map(|envelope| envelope.call.as_str());
    let _span = tracing::error_span!("request", id).entered();
    let writer = ResponseWriter::new(out, deflate, hosting.is_remote());
    let json = envelope
        .and_then(|envelope| {
            Refusal::catch_panic(|| open_store_and_serve(request, &envelope, hosting, &writer))
        })
        .inspect_err(|refusal| log_result(Some(refusal)))
        .unwrap_or_else(|refusal| serialize_outcome(Err(refusal), Vec::new(), &Secrets::default()));
    writer.finish_response(&json)
}

fn open_store_and_serve(
    request: Request,
    envelope: &Envelope,
    hosting: &dyn Hosting,
    writer: &ResponseWriter,
) -> Result<String, Refusal> {
    auth::check_envelope(envelope, request.host_header)?;
    let site = SiteWriter::new(hosting.open_site()?);
    let config = site.load_config()?;
    let secrets: Secrets = config.list_secrets().into_iter().collect();
    let mask_refusal = |refusal| secrets.mask_refusal(refusal);
    let db = hosting.connect_database(&config).map_err(mask_refusal)?;
    let json = auth::authenticate_user(&db, &request.signed_headers, envelope, request.address).map(|user| {
        let write_stream = |stream_id, bytes: &[u8]| writer.write_stream(stream_id, bytes);
        let (warnings, now) = (&Warnings::default(), Timestamp::now());
        let store = Store { db: &db, site: &site, config: &config, secrets: &secrets, now, warnings };
        let php = Php::new(hosting.get_php(), &secrets);
        let context = ReadContext::new(store, php, envelope, user, request.address, &write_stream);
        serve_authenticated(&context, Writers { db: &db, site: &site }, request.body, writer)
    });
    hosting.release_connection(db);
    json.map_err(mask_refusal)
}

/// Serves a request whose signature has been verified.
fn serve_authenticated(
    context: &ReadContext,
    writers: Writers,
    body: &mut dyn Read,
    writer: &ResponseWriter,
) -> String {
    let mut routes = handlers::ROUTE_GROUPS.iter().copied().flatten().chain(cancellation::ROUTES);
    let route = routes.find(|route| route.name == context.envelope.command);
    tracing::debug!(command = route.map(|route| route.name), user = context.user.id, "authenticated");
    let mut command = Vec::new();
    let result = Refusal::catch_panic(|| {
        let route = auth::authorize_request(context, route)?;
        command = read_body(context, route, body)?;
        writer.with_heartbeat(|| dispatch_command(context, writers, route, &command))
    });
    log_result(result.as_ref().err().or(context.step_failure.get()));
    if let Err(refusal) = audit::record_call(context, writers.db, route, &command, result.as_ref().err()) {
        context.add_warning(format!("The call could not be logged: {refusal}"));
    }
    serialize_outcome(result, context.warnings.take_all(), context.secrets)
}

/// Runs the handler with the access that its kind allows. Every command but a dry run first recovers from any
/// earlier crash.
fn dispatch_command(
    context: &ReadContext,
    writers: Writers,
    route: &Route,
    json: &[u8],
) -> Result<Reply, Refusal> {
    let observers: [&dyn Observer; _] =
        [&SelfLockoutCheck { context, permission: route.permission }, &CacheInvalidation(context)];
    let journal = Journal::new(**context, writers, &observers);
    let build_author = || Author {
        user_id: context.user.id.into(),
        topic: context.envelope.topic.clone(),
        call_id: context.envelope.call.as_str().to_owned(),
        command: route.name,
        permission: route.permission,
    };
    let begin_transaction = || journal.begin_transaction(build_author());
    let save_reply = |reply: &Reply| save_outcome(context, writers.db, Ok(reply));
    match route.handler {
        Handler::Read(handle) => journal.recover_after_crash().and_then(|()| handle(json, context)),
        Handler::Cancel => {
            journal.recover_after_crash().and_then(|()| cancellation::cancel_call(context, writers.db, json))
        }
        Handler::Write(parse) => {
            let ParsedWrite { is_dry_run, handle } = parse(json)?;
            let operation = |transaction: &mut Transaction| handle(context, transaction);
            if is_dry_run {
                context.is_unapplied.set(true);
                // Repeating a dry run is harmless, so its reply is not stored.
                return run_in_transaction(journal.begin_dry_run(build_author()), operation, |_| Ok(()));
            }
            run_idempotently(context, writers.db, begin_transaction()?, |transaction| {
                run_in_transaction(transaction, operation, save_reply)
            })
        }
        Handler::Sequence(handle) => {
            run_idempotently(context, writers.db, begin_transaction()?, |transaction| {
                let mut sequence = TransactionSequence::new(journal, transaction);
                let result = Refusal::catch_panic(|| handle(json, context, &mut sequence));
                sequence.finish_sequence();
                result.and_then(|reply| save_reply(&reply).map(|()| reply))
            })
        }
    }
}

/// Logs no message, which could quote a value of the store.
fn log_result(refusal: Option<&Refusal>) {
    match refusal {
        None => tracing::info!("succeeded"),
        Some(Refusal { code: code @ (Code::Error | Code::StoreBroken), outcome, .. }) => {
            tracing::error!(code = code.name(), ?outcome, "failed")
        }
        Some(Refusal { code, outcome, .. }) => tracing::info!(code = code.name(), ?outcome, "refused"),
    }
}

/// Reads `body` and verifies it against the signed digest. Returns the command's JSON.
fn read_body(context: &ReadContext, route: &Route, body: &mut dyn Read) -> Result<Vec<u8>, Refusal> {
    let build_invalid_body_error = |cause: &str| {
        Refusal::new(
            Code::BadRequest,
            format!("the request's body {cause}. Nothing was done; send it again."),
        )
    };
    let (mut decoder, mut uploads, mut digester) =
        (Decoder::new(frame::MAX_REQUEST_BYTES), Parts::default(), Digester::default());
    let mut body = BufReader::with_capacity(CHUNK_BYTES, body.take(MAX_BODY_BYTES));
    loop {
        let chunk = body
            .fill_buf()
            .map_err(|error| build_invalid_body_error(&format!("was interrupted ({error})")))?;
        let length @ 1.. = chunk.len() else { break };
        digester.add_chunk(chunk);
        decoder.push_chunk(chunk, &mut uploads)?;
        body.consume(length);
    }
    // PHP buffers a large body in a file, and passes on only the bytes that it could write.
    let command = decoder
        .into_json()
        .ok_or_else(|| build_invalid_body_error("is truncated, possibly by a full disk on the server"))?;
    if digester.into_digest() != context.envelope.body {
        return Err(build_invalid_body_error("does not match the signed digest"));
    }
    if route.effect.is_write() {
        uploads.iter().chain([&command[..]]).try_for_each(Secrets::check_no_mask)?;
    }
    context.set_uploads(uploads);
    Ok(command)
}

/// Masks the refusal and `warnings`. A successful reply is already masked.
fn serialize_outcome(result: Result<Reply, Refusal>, warnings: Vec<String>, secrets: &Secrets) -> String {
    let response = Response {
        result: result.map_err(|refusal| secrets.mask_refusal(refusal)),
        warnings: warnings.into_iter().map(|warning| secrets.mask_message(warning)).collect(),
    };
    serde_json::to_string(&response).expect("a response is always serializable")
}
