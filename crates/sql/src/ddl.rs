//! Parses the DDL that can be reverted: a new table, new columns, and new or dropped indexes.

mod column;
mod index;

pub use self::column::{NewColumn, find_default_expression};
pub use self::index::NewIndex;
use crate::statement::Statement;
use crate::tokens::{Peek, Token, TokenKind, iter_top_level};

/// The keywords after `ADD` that start neither a column nor an index.
const OTHER_ADDITIONS: &str = "PRIMARY FOREIGN CHECK CONSTRAINT PARTITION";

/// A statement that changes the schema of one table.
pub struct SchemaStatement {
    /// The table's name, as written.
    pub table: String,
    pub action: SchemaAction,
}

pub enum SchemaAction {
    CreateTable {
        if_not_exists: bool,
        /// The table after `LIKE`.
        source: Option<String>,
    },
    AlterTable(Vec<AlterClause>),
}

pub enum AlterClause {
    AddColumn(NewColumn),
    AddIndex(NewIndex),
    DropIndex(String),
}

impl SchemaStatement {
    /// Returns `None` for any other statement, and for one that has another kind of clause.
    pub fn from_statement(statement: &Statement) -> Option<Self> {
        let mut cursor = Cursor(&statement.tokens);
        if !statement.changes_schema() || cursor.0.iter().any(|token| token.kind == TokenKind::Placeholder) {
            return None;
        }
        let (table, clauses) = if cursor.skip_sequence("CREATE TABLE") {
            return parse_create_table(cursor);
        } else if cursor.skip_sequence("ALTER TABLE") {
            let table = cursor.read_name()?;
            let clauses =
                split_at_commas(cursor.0).into_iter().map(|tokens| parse_clause(Cursor(tokens), statement));
            (table, clauses.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        } else if cursor.skip_sequence("CREATE") {
            let (table, index) = NewIndex::parse_create_index(cursor)?;
            (table, vec![AlterClause::AddIndex(index)])
        } else {
            cursor.skip_sequence("DROP INDEX").then_some(())?;
            let name = cursor.read_index_name()?;
            cursor.skip_sequence("ON").then_some(())?;
            (cursor.read_name().filter(|_| cursor.0.is_empty())?, vec![AlterClause::DropIndex(name)])
        };
        Some(Self { table, action: SchemaAction::AlterTable(clauses) })
    }
}

fn parse_create_table(mut cursor: Cursor) -> Option<SchemaStatement> {
    let if_not_exists = cursor.skip_sequence("IF NOT EXISTS");
    let table = cursor.read_name()?;
    let tokens = cursor.0;
    // The rows of a query would not be recorded.
    let starts_query = |index| {
        tokens.matches_at(index, "SELECT TABLE")
            || (tokens.matches_at(index, "VALUES") && tokens.matches_at(index + 1, "ROW"))
    };
    if (0..tokens.len()).any(starts_query) {
        return None;
    }
    let has_source = cursor.skip_sequence("LIKE") || cursor.skip_sequence("( LIKE");
    let source = if has_source { Some(cursor.read_name()?) } else { None };
    Some(SchemaStatement { table, action: SchemaAction::CreateTable { if_not_exists, source } })
}

fn parse_clause(mut cursor: Cursor, statement: &Statement) -> Option<Vec<AlterClause>> {
    if cursor.skip_sequence("DROP INDEX") || cursor.skip_sequence("DROP KEY") {
        return Some(vec![AlterClause::DropIndex(cursor.read_index_name().filter(|_| cursor.0.is_empty())?)]);
    }
    if !cursor.skip_sequence("ADD") || cursor.0.matches_at(0, OTHER_ADDITIONS) {
        return None;
    }
    if NewIndex::is_at_start(cursor.0) {
        return Some(vec![AlterClause::AddIndex(NewIndex::parse_clause(cursor)?)]);
    }
    cursor.skip_sequence("COLUMN");
    let definitions = match cursor.read_list() {
        Some(definitions) => cursor.0.is_empty().then_some(definitions)?,
        None => vec![cursor.0],
    };
    let parse_column = |tokens: &[Token]| {
        let is_column = !NewIndex::is_at_start(tokens) && !tokens.matches_at(0, OTHER_ADDITIONS);
        NewColumn::parse(tokens, statement.dialect).filter(|_| is_column).map(AlterClause::AddColumn)
    };
    definitions.into_iter().map(parse_column).collect()
}

fn split_at_commas(tokens: &[Token]) -> Vec<&[Token]> {
    let commas =
        iter_top_level(tokens).filter(|(_, token)| token.matches_keyword(",")).map(|(index, _)| index);
    let mut start = 0;
    commas.chain([tokens.len()]).map(|end| &tokens[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// The unread tokens of a statement.
struct Cursor<'a>(&'a [Token]);

impl<'a> Cursor<'a> {
    /// Skips the space-separated `keywords` if all of them are next, in order.
    fn skip_sequence(&mut self, keywords: &str) -> bool {
        let is_match =
            keywords.split(' ').enumerate().all(|(index, keyword)| self.0.matches_at(index, keyword));
        if is_match {
            self.0 = &self.0[keywords.split(' ').count()..];
        }
        is_match
    }

    /// Reads an unqualified identifier. `IF` starts a condition that only MariaDB accepts here.
    fn read_name(&mut self) -> Option<String> {
        let (name, rest) = self.0.split_first()?;
        (name.is_name() && !name.matches_keyword("IF") && !rest.matches_at(0, ".")).then_some(())?;
        self.0 = rest;
        Some(name.text.clone())
    }

    /// Reads the name of any index but the primary key.
    fn read_index_name(&mut self) -> Option<String> {
        self.read_name().filter(|name| !name.eq_ignore_ascii_case("PRIMARY"))
    }

    /// Reads the comma-separated items of a parenthesized list.
    fn read_list(&mut self) -> Option<Vec<&'a [Token]>> {
        let (end, _) = iter_top_level(self.0).next().filter(|_| self.0.matches_at(0, "("))?;
        let items = split_at_commas(&self.0[1..end]);
        self.0 = &self.0[end + 1..];
        Some(items)
    }
}
