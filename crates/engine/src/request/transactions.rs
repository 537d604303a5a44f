//! Runs handlers in transactions. Nothing else commits or rolls back.

use melbis_journal::{Author, Journal, Transaction};
use melbis_wire::{Outcome, Refusal};

use crate::handler::TransactionRunner;

/// Runs `operation`, and commits if it succeeds. `save_result` is atomic with the commit.
pub(super) fn run_in_transaction<T>(
    mut transaction: Transaction,
    operation: impl FnOnce(&mut Transaction) -> Result<T, Refusal>,
    save_result: impl FnOnce(&T) -> Result<(), Refusal>,
) -> Result<T, Refusal> {
    let result = Refusal::catch_panic(|| operation(&mut transaction));
    match (result, transaction.abort_cause().cloned()) {
        (Ok(value), None) => transaction.commit(|| save_result(&value)).map(|()| value),
        (Ok(value), Some(cause)) => match transaction.roll_back() {
            Outcome::NotApplied => save_result(&value).map(|()| value),
            // `value` would report a rollback that has not happened.
            outcome => Err(cause.with_outcome(outcome)),
        },
        (Err(refusal), _) => Err(refusal.with_outcome(transaction.roll_back())),
    }
}

/// Consecutive transactions of one request.
pub(super) struct TransactionSequence<'a> {
    journal: Journal<'a>,
    author: Author,
    /// The transaction under which the call was found to be new, so that a retry cannot start in between.
    first: Option<Transaction<'a>>,
}

impl<'a> TransactionSequence<'a> {
    pub fn new(journal: Journal<'a>, first: Transaction<'a>) -> Self {
        Self { journal, author: first.author().clone(), first: Some(first) }
    }

    /// Releases the writer lock if no transaction has run.
    pub fn finish_sequence(self) {
        self.first.map(Transaction::roll_back);
    }
}

impl TransactionRunner for TransactionSequence<'_> {
    fn run_transaction(
        &mut self,
        operation: &mut dyn FnMut(&mut Transaction) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let transaction =
            self.first.take().map_or_else(|| self.journal.begin_transaction(self.author.clone()), Ok)?;
        run_in_transaction(transaction, operation, |()| Ok(()))
    }
}
