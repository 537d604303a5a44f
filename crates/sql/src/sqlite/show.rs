//! Emulates MySQL's common `SHOW` and `DESCRIBE` statements on the demo's SQLite.

use melbis_wire::{Code, Refusal};

use crate::tokens::{Peek, Token, TokenKind, tokenize_sql};
use crate::verbs::EXPLAIN_VERBS;

const TABLES_QUERY: &str = "SELECT name AS Tables_in_store FROM sqlite_schema WHERE type IN ('table', 'view') \
    AND name NOT GLOB 'sqlite_*' AND name LIKE :SUBJECT ORDER BY name";
const COLUMNS_QUERY: &str = "SELECT name AS Field, replace(lower(type), ' as real', '') AS Type, \
    IIF(`notnull`, 'NO', 'YES') AS `Null`, IIF(pk, 'PRI', '') AS `Key`, trim(dflt_value, '''') AS `Default` \
    FROM pragma_table_info(:SUBJECT)";
const INDEXES_QUERY: &str = "SELECT replace(list.name, :SUBJECT || ' ', '') AS Key_name, \
    NOT list.`unique` AS Non_unique, part.seqno + 1 AS Seq_in_index, \
    part.name AS Column_name FROM pragma_index_list(:SUBJECT) AS list, pragma_index_info(list.name) AS part";
const DEFINITION_QUERY: &str =
    "SELECT name AS `Table`, sql AS `Create Table` FROM sqlite_schema WHERE name = :SUBJECT";

/// Returns the equivalent SQLite query, or `None` if `tokens` is neither `SHOW` nor `DESCRIBE`.
pub fn translate_show(tokens: &[Token]) -> Result<Option<Vec<Token>>, Refusal> {
    let has_placeholder = tokens.iter().any(|token| token.kind == TokenKind::Placeholder);
    if tokens.matches_at(0, EXPLAIN_VERBS) && tokens.len() == 2 && !has_placeholder {
        return bind_subject(COLUMNS_QUERY, &tokens[1].text);
    }
    if !tokens.matches_at(0, "SHOW") {
        return Ok(None);
    }
    match &tokens[if tokens.matches_at(1, "FULL") { 2 } else { 1 }..] {
        _ if has_placeholder => Err(Refusal::new(
            Code::SqlError,
            "on the demo SHOW takes no placeholders. Write the name itself.",
        )),
        [keyword] if keyword.matches_keyword("TABLES") => bind_subject(TABLES_QUERY, "%"),
        [keyword, like_keyword, pattern]
            if keyword.matches_keyword("TABLES")
                && like_keyword.matches_keyword("LIKE")
                && pattern.kind == TokenKind::Literal =>
        {
            bind_subject(TABLES_QUERY, &pattern.text)
        }
        [keyword, _, table] if keyword.matches_any("COLUMNS FIELDS") => {
            bind_subject(COLUMNS_QUERY, &table.text)
        }
        [keyword, _, table] if keyword.matches_any("INDEX INDEXES KEYS") => {
            bind_subject(INDEXES_QUERY, &table.text)
        }
        [keyword, _, table] if keyword.matches_keyword("CREATE") => {
            bind_subject(DEFINITION_QUERY, &table.text)
        }
        _ => Err(Refusal::new(
            Code::SqlError,
            "the demo's SQLite supports only SHOW TABLES [LIKE …], SHOW COLUMNS FROM, SHOW INDEX FROM and \
             SHOW CREATE TABLE.",
        )),
    }
}

fn bind_subject(query: &str, subject: &str) -> Result<Option<Vec<Token>>, Refusal> {
    let mut tokens = tokenize_sql(query, "")?;
    for placeholder in tokens.iter_mut().filter(|token| token.kind == TokenKind::Placeholder) {
        (placeholder.kind, placeholder.text) = (TokenKind::Literal, subject.to_owned());
    }
    Ok(Some(tokens))
}
