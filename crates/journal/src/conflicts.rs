//! A bounded list of the writes that could not be reverted.

use melbis_wire::{Code, Refusal};

use crate::Result;

const MAX_DISPLAYED_CONFLICTS: usize = 20;

#[derive(Default)]
pub struct Conflicts {
    descriptions: Vec<String>,
    count: usize,
}

impl Conflicts {
    pub fn add_conflict(&mut self, describe: impl FnOnce() -> String) {
        self.count += 1;
        if self.descriptions.len() < MAX_DISPLAYED_CONFLICTS {
            self.descriptions.push(describe());
        }
    }

    /// Adds a `CONFLICT` refusal to the list, and returns `None` for it.
    pub(crate) fn catch_conflict<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Refusal { code: Code::Conflict, message, .. }) => {
                self.add_conflict(|| message);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn to_lines(&self) -> Vec<String> {
        let overflow_line = (self.count > self.descriptions.len())
            .then(|| format!("and {} more", self.count - self.descriptions.len()));
        self.descriptions.iter().cloned().chain(overflow_line).collect()
    }
}
