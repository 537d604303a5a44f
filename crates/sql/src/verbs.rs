//! The statement types that each step allows. The database also enforces read-only mode, but with a less
//! specific error.

use melbis_wire::{Code, Hint, Refusal};

use crate::tokens::{Peek, Token, iter_top_level};

pub const EXPLAIN_VERBS: &str = "EXPLAIN DESCRIBE DESC";
pub const MAINTENANCE_VERBS: &str = "ANALYZE CHECK OPTIMIZE REPAIR";
pub const DDL_VERBS: &str = "CREATE ALTER DROP RENAME";
const DML_VERBS: &str = "INSERT REPLACE UPDATE DELETE";
const SHOW_OPTIONS: &str = "FULL EXTENDED GLOBAL SESSION STORAGE";
/// Other subjects expose other connections' statements, the server's logs or its accounts.
const ALLOWED_SHOW_SUBJECTS: &str = "TABLES TABLE COLUMNS FIELDS INDEX INDEXES KEYS TRIGGERS EVENTS FUNCTION PROCEDURE DATABASES \
    SCHEMAS VARIABLES STATUS ENGINES CHARSET CHARACTER COLLATION OPEN PLUGINS PRIVILEGES WARNINGS ERRORS";
const ALLOWED_SHOW_CREATE_SUBJECTS: &str = "TABLE VIEW TRIGGER FUNCTION PROCEDURE EVENT DATABASE SCHEMA";
const SERVER_OBJECTS: &str =
    "DATABASE SCHEMA USER ROLE SERVER INSTANCE TABLESPACE UNDO LOGFILE RESOURCE VIRTUAL";

/// Fails unless the statement is read-only.
pub fn check_read_statement(tokens: &[Token]) -> Result<(), Refusal> {
    if tokens.matches_at(0, "SHOW") {
        return check_show(tokens);
    }
    if !tokens.matches_at(0, "SELECT WITH TABLE VALUES (") && !tokens.matches_at(0, EXPLAIN_VERBS) {
        return Err(build_read_only_error(&tokens[0]));
    }
    // After WITH or EXPLAIN, the first of these keywords determines the statement type.
    let is_verb = |token: &&Token| token.matches_any("SELECT FOR") || token.matches_any(DML_VERBS);
    match iter_top_level(tokens).map(|(_, token)| token).find(is_verb) {
        Some(verb) if verb.matches_any(DML_VERBS) => Err(build_read_only_error(verb)),
        Some(verb) if verb.matches_keyword("FOR") && tokens.matches_at(0, EXPLAIN_VERBS) => {
            Err(build_server_access_error("EXPLAIN FOR"))
        }
        _ => Ok(()),
    }
}

fn check_show(tokens: &[Token]) -> Result<(), Refusal> {
    let subject_index = (1..tokens.len()).find(|&index| !tokens.matches_at(index, SHOW_OPTIONS)).unwrap_or(0);
    if tokens.matches_at(subject_index, ALLOWED_SHOW_SUBJECTS)
        || (tokens.matches_at(subject_index, "CREATE")
            && tokens.matches_at(subject_index + 1, ALLOWED_SHOW_CREATE_SUBJECTS))
    {
        return Ok(());
    }
    Err(build_server_access_error(&format_leading_tokens(tokens, subject_index + 1)))
}

/// Fails if the statement would modify the connection, the server or its accounts.
pub fn check_write_statement(tokens: &[Token]) -> Result<(), Refusal> {
    if tokens.matches_at(0, "SET") {
        let mut targets =
            iter_top_level(tokens).filter(|(index, token)| *index == 0 || token.matches_keyword(","));
        let sets_user_variables =
            targets.all(|(index, _)| tokens.matches_at(index + 1, "@") && !tokens.matches_at(index + 2, "@"));
        return if sets_user_variables {
            Ok(())
        } else {
            Err(build_server_access_error("SET of anything but @variables"))
        };
    }
    if tokens.matches_at(0, DDL_VERBS) {
        let subject_index = if tokens.matches_at(1, "OR") { 3 } else { 1 };
        let is_server_object = tokens.matches_at(subject_index, SERVER_OBJECTS);
        return if is_server_object {
            Err(build_server_access_error(&format_leading_tokens(tokens, subject_index + 1)))
        } else {
            Ok(())
        };
    }
    if [DML_VERBS, MAINTENANCE_VERBS, "WITH TRUNCATE CALL DO SELECT"]
        .iter()
        .any(|verbs| tokens.matches_at(0, verbs))
    {
        return Ok(());
    }
    Err(if tokens.matches_at(0, "BEGIN START COMMIT ROLLBACK SAVEPOINT LOCK UNLOCK") {
        Refusal::new(
            Code::BadArgument,
            "a pool is already atomic, and its lock step locks tables. Remove this step.",
        )
    } else if tokens.matches_at(0, "SHOW") || tokens.matches_at(0, EXPLAIN_VERBS) {
        Refusal::new(Code::BadArgument, "this statement is read-only. Put it in a select step.")
    } else {
        build_server_access_error(&format_leading_tokens(tokens, 1))
    })
}

fn format_leading_tokens(tokens: &[Token], token_count: usize) -> String {
    tokens.iter().take(token_count).map(|token| token.text.to_uppercase()).collect::<Vec<_>>().join(" ")
}

fn build_read_only_error(verb: &Token) -> Refusal {
    Refusal::new(
        Code::ReadOnly,
        format!("a select step only reads, and this statement is {}.", verb.text.to_uppercase()),
    )
    .with_hint(Hint::UseWritePool)
}

pub fn build_server_access_error(subject: &str) -> Refusal {
    Refusal::new(
        Code::AccessDenied,
        format!("{subject} is denied to agents: SQL may access only the store's tables."),
    )
}
