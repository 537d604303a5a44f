//! The index of a `CREATE INDEX` statement or an `ADD INDEX` clause.

use super::Cursor;
use crate::quote::{quote_identifier, quote_identifiers};
use crate::render::render_sql;
use crate::schema::Dialect;
use crate::sqlite::format_create_index;
use crate::tokens::{Peek, Token, iter_top_level};

const MODIFIERS: &str = "UNIQUE FULLTEXT SPATIAL";

pub struct NewIndex {
    /// `None` if the database would choose it.
    pub name: Option<String>,
    pub columns: Vec<String>,
    /// One of [`MODIFIERS`], or empty.
    modifier: String,
    /// The key parts and the options.
    specification: Vec<Token>,
}

impl NewIndex {
    /// Whether `tokens` start with an index definition.
    pub(super) fn is_at_start(tokens: &[Token]) -> bool {
        tokens.matches_at(0, MODIFIERS) || tokens.matches_at(0, "INDEX KEY")
    }

    /// Parses what follows `ADD`.
    pub(super) fn parse_clause(mut cursor: Cursor) -> Option<Self> {
        let modifier = read_modifier(&mut cursor);
        let _ = cursor.skip_sequence("INDEX") || cursor.skip_sequence("KEY");
        let name = if cursor.0.matches_at(0, "( USING") { None } else { Some(cursor.read_index_name()?) };
        Self::parse_specification(modifier, name, cursor.0.to_vec())
    }

    /// Parses what follows `CREATE`, and also returns the table's name.
    pub(super) fn parse_create_index(mut cursor: Cursor) -> Option<(String, Self)> {
        let modifier = read_modifier(&mut cursor);
        cursor.skip_sequence("INDEX").then_some(())?;
        let name = cursor.read_index_name()?;
        let index_type = read_index_type(&mut cursor);
        cursor.skip_sequence("ON").then_some(())?;
        let table = cursor.read_name()?;
        Some((table, Self::parse_specification(modifier, Some(name), [index_type, cursor.0].concat())?))
    }

    fn parse_specification(
        modifier: String,
        name: Option<String>,
        specification: Vec<Token>,
    ) -> Option<Self> {
        let mut cursor = Cursor(&specification);
        read_index_type(&mut cursor);
        let columns =
            cursor.read_list()?.into_iter().map(|part| Cursor(part).read_name()).collect::<Option<_>>()?;
        // The index is created by an `ALTER TABLE`, where these would be other clauses.
        let has_other_clause =
            iter_top_level(cursor.0).any(|(_, token)| token.matches_any(", ALGORITHM LOCK PARTITION REMOVE"));
        (!has_other_clause).then_some(Self { name, columns, modifier, specification })
    }

    /// Formats the definition under `name`: on MySQL the SQL after `ADD`, and on SQLite a statement.
    pub fn format_definition(&self, dialect: Dialect, table: &str, name: &str) -> String {
        let Self { modifier, specification, columns, .. } = self;
        match dialect {
            Dialect::Mysql => {
                format!("{modifier} KEY {} {}", quote_identifier(name), render_sql(specification, dialect))
            }
            Dialect::Sqlite => {
                format_create_index(table, name, modifier == "UNIQUE", &quote_identifiers(columns))
            }
        }
    }
}

fn read_modifier(cursor: &mut Cursor) -> String {
    MODIFIERS.split(' ').find(|modifier| cursor.skip_sequence(modifier)).unwrap_or_default().to_owned()
}

/// Reads `USING BTREE`, if it is next.
fn read_index_type<'a>(cursor: &mut Cursor<'a>) -> &'a [Token] {
    let length = if cursor.0.matches_at(0, "USING") { 2 } else { 0 };
    cursor.0.split_off(..length).unwrap_or_default()
}
