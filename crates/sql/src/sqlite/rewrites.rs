//! The result of a translation: edits of the SQL of single fragments. Fragment indexes stay valid.

use std::ops::Range;

use super::types::Wrapper;
use crate::fragment::Fragment;

#[derive(Clone, Default)]
struct Edit {
    /// Innermost first. Inserting each at the front would be quadratic.
    prefixes: Vec<String>,
    replacement: Option<String>,
    suffix: String,
}

/// The edit of each fragment of a statement. The default changes nothing.
#[derive(Default)]
pub struct Rewrites {
    edits: Vec<Edit>,
}

impl Rewrites {
    pub(super) fn new(fragment_count: usize) -> Self {
        Self { edits: vec![Edit::default(); fragment_count] }
    }

    pub(super) fn replace_fragment(&mut self, index: usize, sql: impl Into<String>) {
        self.edits[index].replacement = Some(sql.into());
    }

    pub(super) fn erase_range(&mut self, range: Range<usize>) {
        range.for_each(|index| self.replace_fragment(index, ""));
    }

    /// Surrounds the fragments in `range`, and all earlier edits of them, with `wrapper`.
    pub(super) fn wrap_range(&mut self, range: &Range<usize>, wrapper: Wrapper) {
        if !wrapper.prefix.is_empty() {
            self.edits[range.start].prefixes.push(wrapper.prefix);
        }
        self.edits[range.end - 1].suffix += &wrapper.suffix;
    }

    /// Edits the SQL of `fragments`, which must be those of the translated statement.
    pub fn apply_to(&self, fragments: &mut [Fragment]) {
        self.apply_from(0, fragments);
    }

    /// Edits `fragments`, the first of which has the index `start`.
    pub(super) fn apply_from(&self, start: usize, fragments: &mut [Fragment]) {
        for (fragment, edit) in fragments.iter_mut().zip(&self.edits[start..]) {
            if let Some(replacement) = &edit.replacement {
                fragment.sql.clone_from(replacement);
            }
            fragment.prefix.extend(edit.prefixes.iter().rev().map(String::as_str));
            fragment.suffix.clone_from(&edit.suffix);
            // An inserted word must not merge with the adjacent fragment.
            let inserted_start = edit.prefixes.last().or(edit.replacement.as_ref());
            fragment.has_leading_space |=
                inserted_start.is_some_and(|sql| sql.starts_with(char::is_alphanumeric));
            if edit.suffix.ends_with(char::is_alphanumeric) {
                fragment.suffix.push(' ');
            }
        }
    }
}
