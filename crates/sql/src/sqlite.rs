//! Translates MySQL statements for the demo's SQLite, so that each gives MySQL's result or is refused.
//!
//! A parser infers the MySQL type of every expression, and inserts the conversions, collations and calls that
//! make SQLite evaluate it as MySQL does. `store-db` implements the `mysql_*` functions and collations.

mod allow_list;
mod call;
mod create;
mod expression;
mod query;
mod rewrites;
mod scope;
mod show;
mod statement;
mod translator;
mod types;

use melbis_wire::{Cell, Code, Refusal};

pub use self::allow_list::{iter_allowed_functions, iter_allowed_operators};
pub use self::create::{
    AUTOINCREMENT, CHECK_NAME_SEPARATOR, KeyRole, REAL_SUFFIX, format_column_definition, format_create_index,
    qualify_index_name,
};
pub(crate) use self::create::{translate_added_column, translate_create_table};
pub(crate) use self::rewrites::Rewrites;
pub(crate) use self::show::translate_show;
use self::translator::Translator;
pub use self::types::{DECIMAL_COLLATION, DIVISION_SCALE_INCREMENT, TEXT_COLLATION, parse_scale};
use crate::access::AccessRules;
use crate::fragment::{build_fragments, join_fragments};
use crate::render::render_sql;
use crate::schema::{Catalog, Dialect};
use crate::tokens::{Token, TokenKind, tokenize_sql};

type Result<T, E = Refusal> = std::result::Result<T, E>;

/// A caller's statement for SQLite.
#[derive(Default)]
pub(crate) struct Translation {
    pub sql: String,
    /// The statements to run instead of `sql`. Only the last has placeholders.
    pub replacement_sql: Option<Vec<String>>,
    pub rewrites: Rewrites,
    /// Why `sql` must not run as it is, without a staging table.
    pub direct_refusal: Option<Refusal>,
}

/// Translates a caller's statement. `params` has the value of each placeholder, or is empty if none is known.
pub(crate) fn translate_statement(
    catalog: &dyn Catalog,
    tokens: &[Token],
    params: &[Cell],
) -> Result<Translation> {
    let mut fragments = build_fragments(tokens, Dialect::Sqlite);
    let mut translator = Translator::new(catalog, &fragments, params);
    let replacement_sql = translator.parse_statement()?.or_else(|| translate_create_table(tokens));
    // MySQL assigns from left to right, and SQLite simultaneously.
    let direct_refusal = translator.reads_assigned_column.then(|| {
        build_unsupported_error("reading a column after assigning it, in a write that is not journalled")
    });
    let rewrites = translator.rewrites;
    rewrites.apply_to(&mut fragments);
    Ok(Translation { sql: join_fragments(&fragments), replacement_sql, rewrites, direct_refusal })
}

/// Translates the engine-written `CREATE TABLE` statement `definition` to one or more statements.
pub fn translate_definition(definition: &str, prefix: &str) -> Result<Vec<String>, Refusal> {
    let tokens = tokenize_sql(definition, prefix)?;
    Ok(translate_create_table(&tokens).unwrap_or_else(|| vec![render_sql(&tokens, Dialect::Sqlite)]))
}

/// Returns the explanation of a refusal to run `subject`, without a final period.
pub fn format_unsupported(subject: &str) -> String {
    format!(
        "the demo does not support {subject}, because its SQLite could give another result than MySQL. \
         A real store runs it if it is valid MySQL"
    )
}

fn build_unsupported_error(subject: &str) -> Refusal {
    Refusal::new(
        Code::SqlError,
        format!("{}. On the demo, write the statement without it.", format_unsupported(subject)),
    )
}

/// Rejects or rewrites the tokens that SQLite would read differently from the access check.
pub(crate) fn disambiguate_tokens(tokens: Vec<Token>, rules: &AccessRules) -> Result<Vec<Token>, Refusal> {
    let mut output = Vec::with_capacity(tokens.len());
    for token in tokens {
        // SQLite would parse these as placeholders.
        if token.matches_any("@ :") || (token.kind == TokenKind::Unquoted && token.text.starts_with('$')) {
            return Err(Refusal::new(
                Code::SqlError,
                "the demo's SQLite has no variables. Use params or a subquery.",
            ));
        }
        // SQLite also accepts a string literal as an identifier. An expression is never one.
        if token.kind == TokenKind::Literal && rules.is_guarded_name(&token.text) {
            output.extend([tokenize_sql(" (CONCAT(", "")?, vec![token], tokenize_sql("))", "")?].concat());
        } else {
            output.push(token);
        }
    }
    Ok(output)
}
