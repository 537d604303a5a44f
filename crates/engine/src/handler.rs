//! The traits that implement commands, and their type-erased routes.

use melbis_journal::Transaction;
use melbis_wire::{Code, Command, Effect, Permission, Refusal};
use serde_json::value::RawValue;

use crate::context::ReadContext;

/// Implements a command that only reads. Its context has no write handle, so these do not compile:
///
/// ```compile_fail
/// fn write_rows(context: &melbis_engine::ReadContext) {
///     context.db.execute_sql("DELETE FROM {DBNICK}_brand", &[]).unwrap();
/// }
/// ```
///
/// ```compile_fail
/// fn write_file(context: &melbis_engine::ReadContext, path: &melbis_wire::StorePath) {
///     context.site.remove_file(path).unwrap();
/// }
/// ```
///
/// The same fields allow reads, and the same calls compile on a transaction's write handles:
///
/// ```
/// # use {melbis_engine::ReadContext, melbis_journal::Transaction, melbis_wire::StorePath};
/// fn read_and_write(context: &ReadContext, transaction: &mut Transaction, path: &StorePath) {
///     context.db.list_table_names().unwrap();
///     context.site.read_file(path).unwrap();
///     transaction.write_unjournaled("an example", |writers| {
///         writers.db.execute_sql("DELETE FROM {DBNICK}_brand", &[]).unwrap();
///         writers.site.remove_file(path).unwrap();
///     });
/// }
/// ```
pub trait ReadHandler: Command {
    /// Whether the reply intentionally contains a secret, and is therefore not masked.
    const REVEALS_SECRET: bool = false;

    /// Runs after the caller has been authenticated and authorized.
    fn handle_read(self, context: &ReadContext) -> Result<Self::Reply, Refusal>;
}

/// Implements a command that writes. The pipeline commits `transaction` on `Ok`, and rolls it back on `Err`.
pub trait WriteHandler: Command {
    /// Whether this call only previews its writes, and therefore does not wait for other writers.
    fn is_dry_run(&self) -> bool {
        false
    }

    /// Runs after the caller has been authenticated and authorized.
    fn handle_write(
        self,
        context: &ReadContext,
        transaction: &mut Transaction,
    ) -> Result<Self::Reply, Refusal>;
}

/// Implements a command that runs foreign code between transactions, so that other writers need not wait for it.
/// The first transaction must record an irreversible write, which prevents a retry from running the command again.
pub(crate) trait SequenceHandler: Command {
    fn handle_sequence(
        self,
        context: &ReadContext,
        runner: &mut dyn TransactionRunner,
    ) -> Result<Self::Reply, Refusal>;
}

/// The pipeline's means of running one transaction after another.
pub(crate) trait TransactionRunner {
    /// Runs `operation` in a transaction, which is committed on `Ok` and rolled back on `Err`.
    fn run_transaction(
        &mut self,
        operation: &mut dyn FnMut(&mut Transaction) -> Result<(), Refusal>,
    ) -> Result<(), Refusal>;
}

/// The serialized JSON of a reply.
pub(crate) type Reply = Box<RawValue>;

/// A command's declaration and its handler.
pub(crate) struct Route {
    pub name: &'static str,
    pub permission: Option<Permission>,
    pub effect: Effect,
    pub handler: Handler,
}

/// A type-erased handler. It takes the command's JSON.
#[derive(Clone, Copy)]
pub(crate) enum Handler {
    Read(fn(&[u8], &ReadContext) -> Result<Reply, Refusal>),
    Write(fn(&[u8]) -> Result<ParsedWrite, Refusal>),
    Sequence(fn(&[u8], &ReadContext, &mut dyn TransactionRunner) -> Result<Reply, Refusal>),
    /// Handled by the pipeline, because it must write without waiting for the call that it cancels.
    Cancel,
}

/// A write command that is parsed before its transaction begins, because it determines the transaction's kind.
pub(crate) struct ParsedWrite {
    pub is_dry_run: bool,
    pub handle: Box<BoundWriteHandler>,
}

type BoundWriteHandler = dyn FnOnce(&ReadContext, &mut Transaction) -> Result<Reply, Refusal>;

impl Route {
    /// Fails at compile time if the kind of `handler` contradicts the effect that `C` declares.
    pub const fn new<C: Command>(handler: Handler) -> Self {
        assert!(C::EFFECT.is_write() == matches!(handler, Handler::Write(_) | Handler::Sequence(_)));
        Self { name: C::NAME, permission: C::PERMISSION, effect: C::EFFECT, handler }
    }

    pub const fn from_read<H: ReadHandler>() -> Self {
        Self::new::<H>(Handler::Read(|json, context| {
            serialize_reply(context, &parse_command::<H>(json)?.handle_read(context)?, H::REVEALS_SECRET)
        }))
    }

    pub const fn from_write<H: WriteHandler>() -> Self {
        Self::new::<H>(Handler::Write(|json| {
            let command = parse_command::<H>(json)?;
            Ok(ParsedWrite {
                is_dry_run: command.is_dry_run(),
                handle: Box::new(|context, transaction| {
                    serialize_reply(context, &command.handle_write(context, transaction)?, false)
                }),
            })
        }))
    }

    pub const fn from_sequence<H: SequenceHandler>() -> Self {
        Self::new::<H>(Handler::Sequence(|json, context, runner| {
            serialize_reply(context, &parse_command::<H>(json)?.handle_sequence(context, runner)?, false)
        }))
    }
}

pub(crate) fn parse_command<C: Command>(json: &[u8]) -> Result<C, Refusal> {
    Refusal::catch_validation(
        || serde_json::from_slice(json),
        |error| {
            Refusal::new(Code::BadRequest, format!("{} is malformed: {:.300}.", C::NAME, error.to_string()))
        },
    )
}

fn serialize_reply(
    context: &ReadContext,
    reply: &impl serde::Serialize,
    reveals_secret: bool,
) -> Result<Reply, Refusal> {
    let json = serde_json::to_string(reply).map_err(Refusal::from_internal_error)?;
    RawValue::from_string(if reveals_secret { json } else { context.secrets.mask_json(json) })
        .map_err(Refusal::from_internal_error)
}
