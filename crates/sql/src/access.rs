//! Denies SQL access to password columns, the engine's internal tables and the rest of the database server.
//!
//! Denied objects are matched by name. A password column can also be accessed unnamed (`*`, a column list
//! on a derived table, `NATURAL JOIN`), so a table with passwords is replaced by a derived table without
//! them. Where a derived table is not valid, the result is a syntax error, never a leak.

use std::collections::{HashMap, HashSet};

use melbis_wire::{Code, Hint, Refusal, is_password_column};

use crate::quote::{quote_identifier, quote_identifiers};
use crate::schema::Catalog;
use crate::tokens::{Peek, Token, TokenKind, fold_case, tokenize_sql};
use crate::verbs::{EXPLAIN_VERBS, MAINTENANCE_VERBS, build_server_access_error};

const KEY_COLUMN: &str = "pass_key";
const INTERNAL_TABLE_INFIX: &str = "_mcp_";
/// Each derived table adds a full column list to the statement.
const MAX_DERIVED_TABLES: usize = 1_000;

/// These keywords and functions access server files, execute unchecked SQL, or take the engine's locks.
const DENIED_KEYWORDS: &str = "OUTFILE DUMPFILE INFILE PREPARE IMMEDIATE SONAME FEDERATED";
const DENIED_FUNCTIONS: &str =
    "load_file load_extension get_lock release_lock release_all_locks fts3_tokenizer";
/// These expose SQLite's raw pages and files.
const DENIED_TABLES: &str = "sqlite_dbpage sqlite_stat4 sqlite_stmt dbstat pragma_database_list";
/// The other `information_schema` tables expose running statements or value samples.
const ALLOWED_INFORMATION_TABLES: &str = "tables columns statistics views triggers routines parameters events schemata \
    partitions engines collations character_sets key_column_usage table_constraints referential_constraints \
    check_constraints";
/// Keywords that may follow a table name and are not its alias.
const NON_ALIAS_KEYWORDS: &str = "WHERE JOIN INNER LEFT RIGHT FULL CROSS NATURAL STRAIGHT_JOIN ON USING GROUP HAVING \
    WINDOW ORDER LIMIT UNION EXCEPT INTERSECT FOR LOCK INTO SET WITH RETURNING";

/// The database metadata that the checks need. Names are case-folded.
#[derive(Debug, Default)]
pub struct AccessRules {
    /// Maps the folded name of each table with password columns to its exact name.
    password_tables: HashMap<String, String>,
    /// The definition of each view and stored routine; empty if the database account cannot read it.
    definitions: Vec<(String, String)>,
    /// The server's other databases.
    other_databases: HashSet<String>,
}

/// Returns whether `name` is reserved for the engine's tables, of this or another store in the database.
pub fn is_internal_table(name: &str) -> bool {
    fold_case(name).contains(INTERNAL_TABLE_INFIX)
}

fn build_password_column_error(name: &str) -> Refusal {
    Refusal::new(
        Code::AccessDenied,
        if name == KEY_COLUMN {
            "pass_key authenticates its user, so no permission grants access to it. Omit it; passwords are \
             set in the Melbis desktop application."
                .into()
        } else {
            format!(
                "{name} stores password hashes, so SQL cannot name it. Omit it; an insert or update step \
                 can set it."
            )
        },
    )
}

fn build_internal_table_error(name: &str) -> Refusal {
    Refusal::new(
        Code::AccessDenied,
        format!("{name} is internal to the engine, and no permission grants access to it."),
    )
    .with_hint(Hint::ListChanges)
}

impl AccessRules {
    /// Registers a table that has a password column.
    pub fn add_password_table(&mut self, name: String) {
        self.password_tables.insert(fold_case(&name), name);
    }

    /// Registers a view or stored routine. `sql` is empty if the database account cannot read it.
    pub fn add_definition(&mut self, name: &str, sql: String) {
        self.definitions.push((fold_case(name), sql));
    }

    /// Registers another database on the same server.
    pub fn add_other_database(&mut self, name: &str) {
        self.other_databases.insert(fold_case(name));
    }

    /// Rejects the statement, or returns the rewritten tokens to execute.
    pub(crate) fn rewrite_statement(
        &self,
        catalog: &impl Catalog,
        tokens: &[Token],
    ) -> Result<Vec<Token>, Refusal> {
        self.check_names(tokens, &mut HashSet::new())?;
        let mut rewritten: Vec<Token> = Vec::with_capacity(tokens.len());
        let (mut alias_index, mut derived_count) = (None, 0);
        let first_parenthesis =
            tokens.iter().position(|token| token.matches_keyword("(")).unwrap_or(tokens.len());
        let names_all_columns = !accesses_unnamed_columns(tokens) && !has_non_ascii_name(tokens);
        for (index, token) in tokens.iter().enumerate() {
            rewritten.push(token.clone());
            let Some(table) = self.find_password_table(token) else { continue };
            let start = if index >= 2 && tokens.matches_before(index, ".") { index - 2 } else { index };
            if alias_index == Some(index)
                || tokens.matches_at(index + 1, ".")
                || is_metadata_statement(tokens, start, first_parenthesis)
            {
                continue;
            }
            let mut columns = load_column_names(catalog, table)?;
            // A password hash is writable and `pass_key` is not, so a statement that names all of its
            // columns is restricted only if the table has `pass_key`.
            if names_all_columns && !columns.iter().any(|name| fold_case(name) == KEY_COLUMN) {
                continue;
            }
            columns.retain(|name| !is_password_column(name));
            let columns = &columns;
            if is_target(tokens, start) {
                check_target(tokens, index, columns)?;
            } else if tokens.matches_before(start, "FROM JOIN STRAIGHT_JOIN , (") {
                derived_count += 1;
                if derived_count > MAX_DERIVED_TABLES {
                    return Err(Refusal::new(
                        Code::TooLarge,
                        format!(
                            "a statement may name {table} at most {MAX_DERIVED_TABLES} times. Split it up."
                        ),
                    ));
                }
                alias_index = find_alias_index(tokens, index);
                let name = rewritten.split_off(rewritten.len() - 1 - (index - start));
                rewritten.extend(build_derived_table(name, columns, alias_index.is_none())?);
            } else {
                return Err(build_unnamed_columns_error(token));
            }
        }
        Ok(rewritten)
    }

    /// Returns whether the guard would deny or rewrite the identifier `name`.
    pub(crate) fn is_guarded_name(&self, name: &str) -> bool {
        let name = fold_case(name);
        check_name(&name).is_err()
            || self.password_tables.contains_key(&name)
            || self.definitions.iter().any(|(defined_name, _)| *defined_name == name)
    }

    fn find_password_table(&self, token: &Token) -> Option<&String> {
        token.is_name().then(|| self.password_tables.get(&fold_case(&token.text)))?
    }

    fn check_names(&self, tokens: &[Token], checked: &mut HashSet<String>) -> Result<(), Refusal> {
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_name()) {
            let name = fold_case(&token.text);
            if token.matches_any(DENIED_KEYWORDS)
                || (token.matches_keyword("DIRECTORY") && tokens.matches_before(index, "DATA INDEX"))
            {
                return Err(build_server_access_error(&name.to_uppercase()));
            }
            if tokens.matches_at(index + 1, ".") {
                self.check_qualifier(&name, tokens.get(index + 2))?;
            }
            if checked.insert(name.clone()) {
                check_name(&name)?;
                self.check_definitions(&name, checked)?;
            }
        }
        Ok(())
    }

    fn check_qualifier(&self, qualifier: &str, table: Option<&Token>) -> Result<(), Refusal> {
        let table = table.map(|table| fold_case(&table.text)).unwrap_or_default();
        let is_denied = match qualifier {
            "information_schema" => !is_in_list(ALLOWED_INFORMATION_TABLES, &table),
            "mysql" | "sys" | "performance_schema" => true,
            _ => self.other_databases.contains(qualifier),
        };
        if is_denied { Err(build_server_access_error(&format!("{qualifier}.{table}"))) } else { Ok(()) }
    }

    /// A view or a routine reads the underlying tables directly, so its definition must pass the checks too.
    fn check_definitions(&self, name: &str, checked: &mut HashSet<String>) -> Result<(), Refusal> {
        for (_, text) in self.definitions.iter().filter(|(defined_name, _)| defined_name == name) {
            let mut tokens = tokenize_sql(text, "").unwrap_or_default();
            // SQLite, and MySQL in some modes, accept a quoted string as an identifier.
            for literal in tokens.iter_mut().filter(|token| token.kind == TokenKind::Literal) {
                literal.kind = TokenKind::Quoted;
            }
            let references_password_table =
                tokens.iter().any(|token| self.find_password_table(token).is_some());
            if tokens.is_empty()
                || self.check_names(&tokens, checked).is_err()
                || (references_password_table && accesses_unnamed_columns(&tokens))
            {
                return Err(Refusal::new(
                    Code::AccessDenied,
                    format!(
                        "the definition of {name} cannot be read, or accesses a denied object such as \
                         pass_key. Query its tables directly."
                    ),
                ));
            }
        }
        Ok(())
    }
}

fn load_column_names(catalog: &impl Catalog, table: &str) -> Result<Vec<String>, Refusal> {
    let columns = catalog.describe_table(table)?.map(|table| table.columns.clone()).unwrap_or_default();
    Ok(columns.into_iter().map(|column| column.name).collect())
}

/// Fails if an `insert` or `update` step may not set the column `name`.
pub fn check_writable_column(name: &str) -> Result<(), Refusal> {
    match fold_case(name) {
        name if name != KEY_COLUMN && is_password_column(&name) => Ok(()),
        name => check_name(&name),
    }
}

/// Fails if the case-folded `name` is denied in every position of a statement.
pub fn check_name(name: &str) -> Result<(), Refusal> {
    if is_password_column(name) {
        Err(build_password_column_error(name))
    } else if name.contains(INTERNAL_TABLE_INFIX) {
        Err(build_internal_table_error(name))
    } else if is_in_list(DENIED_FUNCTIONS, name) || is_in_list(DENIED_TABLES, name) {
        Err(build_server_access_error(name))
    } else {
        Ok(())
    }
}

fn is_in_list(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == name)
}

/// Returns whether the statement inspects or maintains the table at `index` without returning its rows.
fn is_metadata_statement(tokens: &[Token], index: usize, first_parenthesis: usize) -> bool {
    (tokens.matches_at(0, EXPLAIN_VERBS) && index == 1)
        || ((tokens.matches_at(0, "SHOW") || tokens.matches_at(0, MAINTENANCE_VERBS))
            && index <= first_parenthesis)
}

fn is_target(tokens: &[Token], index: usize) -> bool {
    const MAX_MODIFIERS: usize = 3;
    tokens.matches_at(0, "INSERT UPDATE DELETE")
        && index <= 1 + MAX_MODIFIERS
        && (1..index).all(|earlier_index| tokens.matches_at(earlier_index, "LOW_PRIORITY IGNORE INTO FROM"))
}

/// The write target cannot be replaced by a derived table, so every column must be named explicitly.
fn check_target(tokens: &[Token], index: usize, columns: &[String]) -> Result<(), Refusal> {
    let is_column = |token: &Token| columns.iter().any(|column| column.eq_ignore_ascii_case(&token.text));
    let lists_columns = tokens.matches_at(index + 1, "SET")
        || (tokens.matches_at(index + 1, "(") && tokens.get(index + 2).is_some_and(is_column));
    if accesses_unnamed_columns(tokens)
        || has_non_ascii_name(tokens)
        || (tokens.matches_at(0, "INSERT") && !lists_columns)
    {
        return Err(build_unnamed_columns_error(&tokens[index]));
    }
    Ok(())
}

/// Some servers match column names accent-insensitively.
fn has_non_ascii_name(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.is_name() && !token.text.is_ascii())
}

fn accesses_unnamed_columns(tokens: &[Token]) -> bool {
    tokens.iter().enumerate().any(|(index, token)| {
        let is_wildcard =
            || tokens.matches_before(index, ". , RETURNING") || tokens.matches_at(index + 1, ", FROM");
        // `EXISTS (SELECT * FROM` yields no values.
        let is_in_exists =
            || index >= 3 && tokens.matches_at(index - 3, "EXISTS") && tokens.matches_at(index - 1, "SELECT");
        let is_table_query = token.matches_keyword("TABLE")
            && !(index == 1 && tokens.matches_at(0, "ALTER CREATE DROP RENAME TRUNCATE"));
        token.matches_keyword("NATURAL")
            || is_table_query
            || (token.matches_keyword("*") && is_wildcard() && !is_in_exists())
    })
}

fn build_unnamed_columns_error(table: &Token) -> Refusal {
    Refusal::new(
        Code::AccessDenied,
        format!(
            "{0} contains passwords, and this statement could access them. Read it with SELECT … FROM {0}; \
             write to it with INSERT, UPDATE or DELETE, naming it first and naming each column.",
            table.text
        ),
    )
}

fn find_alias_index(tokens: &[Token], table_index: usize) -> Option<usize> {
    let next = tokens.get(table_index + 1)?;
    (next.is_name() && !next.matches_any(NON_ALIAS_KEYWORDS))
        .then(|| table_index + if next.matches_keyword("AS") { 2 } else { 1 })
}

fn build_derived_table(
    mut name: Vec<Token>,
    columns: &[String],
    needs_alias: bool,
) -> Result<Vec<Token>, Refusal> {
    let alias =
        name.last().filter(|_| needs_alias).map(|table| format!(" AS {}", quote_identifier(&table.text)));
    name[0].has_leading_space = true;
    let opening = tokenize_sql(&format!(" (SELECT {} FROM", quote_identifiers(columns)), "")?;
    let closing = tokenize_sql(&format!("){}", alias.unwrap_or_default()), "")?;
    Ok([opening, name, closing].concat())
}
