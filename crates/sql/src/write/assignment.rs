//! The assignments of a `SET` or `ON DUPLICATE KEY UPDATE` clause.

use std::ops::Range;

use super::error::{Result, build_sql_error};
use super::reference::TableReference;
use super::text::StatementText;
use crate::schema::Catalog;

/// `[qualifier.]column = value`.
#[derive(Clone)]
pub struct Assignment {
    pub qualifier: Option<String>,
    pub column: String,
    pub range: Range<usize>,
    pub value: Range<usize>,
}

impl Assignment {
    /// Parses the comma-separated assignments in `range`.
    pub fn parse_list(text: &StatementText, range: Range<usize>) -> Result<Vec<Self>> {
        let parse_assignment = |range: Range<usize>| {
            let equals_index = range.clone().find(|&index| text.matches_at(index, "="))?;
            let (qualifier, column) = read_column(text, equals_index - 1)?;
            let value = equals_index + 1..range.end;
            Some(Self { qualifier: qualifier.map(str::to_owned), column: column.into(), range, value })
        };
        let assignments = text.split_list(range).into_iter().map(parse_assignment).collect::<Option<_>>();
        assignments.ok_or_else(|| build_sql_error("an assignment must have the form column = value."))
    }

    /// Returns the one of `references` whose column this sets.
    pub fn find_target<'a>(
        &self,
        catalog: &dyn Catalog,
        references: &[&'a TableReference],
    ) -> Result<&'a TableReference> {
        if let Some(alias) = &self.qualifier {
            return find_by_alias(references, alias);
        }
        let (mut matching, mut undescribed) = (Vec::new(), Vec::new());
        for &reference in references {
            match catalog.describe_table(&reference.name)? {
                Some(table) => matching.extend(table.find_column(&self.column).map(|_| reference)),
                None => undescribed.push(reference),
            }
        }
        match (matching.as_slice(), undescribed.as_slice(), references) {
            ([target], ..) | ([], [target], _) | (.., [target]) => Ok(target),
            _ => Err(build_sql_error(format!(
                "the column {0} is unknown or ambiguous. Write table.{0}.",
                self.column
            ))),
        }
    }

    /// Whether the value may read `column` of the table with `alias`.
    pub fn reads_column(&self, text: &StatementText, alias: &str, column: &str) -> bool {
        self.value.clone().any(|index| {
            let is_inserted_value = text.matches_sequence(index - 2, &["VALUES", "("]);
            read_column(text, index).is_some_and(|(qualifier, name)| {
                name.eq_ignore_ascii_case(column) && qualifier.is_none_or(|qualifier| qualifier == alias)
            }) && !is_inserted_value
                && !text.matches_at(index + 1, "( .")
        })
    }
}

pub fn find_by_alias<'a>(references: &[&'a TableReference], alias: &str) -> Result<&'a TableReference> {
    // SQLite ignores the case of an alias.
    let exact = references.iter().find(|reference| reference.alias == alias);
    let reference =
        exact.or_else(|| references.iter().find(|reference| reference.alias.eq_ignore_ascii_case(alias)));
    reference
        .copied()
        .ok_or_else(|| build_sql_error(format!("{alias} is not a table of the statement. Correct the name.")))
}

/// Returns the qualifier and the name of the column whose name is at `index`.
fn read_column(text: &StatementText, index: usize) -> Option<(Option<&str>, &str)> {
    let qualifier = text.matches_at(index - 1, ".").then(|| text.get_identifier(index - 2)).flatten();
    Some((qualifier, text.get_identifier(index)?))
}
