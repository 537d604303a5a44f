//! Translates MySQL's `CREATE TABLE` to SQLite's. `CHECK` constraints emulate MySQL's strict types.

use sqlparser::ast::{
    ColumnDef, ColumnOption, CreateTable, Expr, Ident, IndexColumn, Statement, TableConstraint,
};

use crate::fragment::build_fragments;
use crate::parser::parse_fragments;
use crate::quote::quote_identifier;
use crate::schema::{Dialect, choose_index_name, parse_base_type, parse_integer_range};
use crate::tokens::{Peek, Token, tokenize_sql};

/// Appended to the declared type of a `DECIMAL`. Otherwise SQLite stores 11.00 as 11, and 11 / 2 is 5.
pub const REAL_SUFFIX: &str = " as real";
/// Separates the column name from the MySQL type in the name of a `CHECK` constraint.
pub const CHECK_NAME_SEPARATOR: &str = " holds ";
/// Marks an `AUTO_INCREMENT` column in a definition.
pub const AUTOINCREMENT: &str = "AUTOINCREMENT";

/// Returns `CREATE TABLE`, then one statement per index. `None` unless `tokens` create a table from a
/// column list.
pub fn translate_create_table(tokens: &[Token]) -> Option<Vec<String>> {
    let table = parse_create_table(tokens)?;
    if table.columns.is_empty() || table.query.is_some() {
        return None;
    }
    let name = table.name.to_string().replace('`', "");
    let if_not_exists = if table.if_not_exists { "IF NOT EXISTS " } else { "" };
    let has_auto_increment = table.columns.iter().any(is_auto_increment);
    let is_case_insensitive = !tokens.iter().any(|token| token.text.contains("utf8mb4_bin"));
    let format_line = |column| {
        translate_column(column, is_sole_key_column(column, &table.constraints), is_case_insensitive)
    };
    let mut lines: Vec<_> = table.columns.iter().map(format_line).collect();
    let (mut indexes, mut index_names) = (Vec::new(), Vec::<String>::new());
    let mut add_index = |index_name: Option<&Ident>, is_unique, columns: &[IndexColumn]| {
        let choose_name = || {
            let first_column = format_index_columns(&columns[..columns.len().min(1)]).replace('`', "");
            choose_index_name(&first_column, |candidate| index_names.iter().any(|name| name == candidate))
        };
        let index_name = index_name.map_or_else(choose_name, |name| name.value.clone());
        let statement = format_create_index(&name, &index_name, is_unique, &format_index_columns(columns));
        indexes.push(statement.replacen("INDEX ", &format!("INDEX {if_not_exists}"), 1));
        index_names.push(index_name);
    };
    for constraint in &table.constraints {
        match constraint {
            TableConstraint::PrimaryKey(_) if has_auto_increment => {}
            TableConstraint::PrimaryKey(key) => {
                lines.push(format!("PRIMARY KEY ({})", format_index_columns(&key.columns)))
            }
            TableConstraint::Unique(key) => {
                add_index(key.index_name.as_ref().or(key.name.as_ref()), true, &key.columns)
            }
            TableConstraint::Index(index) => add_index(index.name.as_ref(), false, &index.columns),
            TableConstraint::FulltextOrSpatial(_) => {}
            other => lines.push(other.to_string()),
        }
    }
    let temporary = if table.temporary { "TEMPORARY " } else { "" };
    let create = format!(
        "CREATE {temporary}TABLE {if_not_exists}{} (\n  {}\n)",
        quote_identifier(&name),
        lines.join(",\n  ")
    );
    Some([create].into_iter().chain(indexes).collect())
}

/// Translates the column definition of an `ADD COLUMN` clause.
pub fn translate_added_column(definition: &[Token]) -> Option<String> {
    let tokens =
        [&tokenize_sql("CREATE TABLE t (", "").ok()?, definition, &tokenize_sql(")", "").ok()?].concat();
    let column = parse_create_table(&tokens)?.columns.pop()?;
    let has_option =
        |is_match: fn(&ColumnOption) -> bool| column.options.iter().any(|option| is_match(&option.option));
    let line = translate_column(&column, false, true);
    if !has_option(|option| *option == ColumnOption::NotNull)
        || has_option(|option| matches!(option, ColumnOption::Default(_)))
    {
        return Some(line);
    }
    // SQLite needs a default for the existing rows, to which MySQL assigns that of the type.
    let sql_type = column.data_type.to_string().to_lowercase();
    let default = match parse_base_type(&sql_type) {
        "date" => "'0000-00-00'",
        "datetime" | "timestamp" => "'0000-00-00 00:00:00'",
        "decimal" | "float" | "double" | "bool" | "boolean" => "0",
        _ if parse_integer_range(&sql_type).is_some() => "0",
        _ => "''",
    };
    Some(format!("{line} DEFAULT {default}"))
}

/// Returns the SQLite name of the index `name` of `table`. It must be unique in the database.
pub fn qualify_index_name(table: &str, name: &str) -> String {
    format!("{table} {name}")
}

/// Formats the statement that creates the index `name` of `table`. `columns` is SQL.
pub fn format_create_index(table: &str, name: &str, is_unique: bool, columns: &str) -> String {
    let (modifier, name) = (if is_unique { "UNIQUE " } else { "" }, qualify_index_name(table, name));
    format!("CREATE {modifier}INDEX {} ON {} ({columns})", quote_identifier(&name), quote_identifier(table))
}

fn parse_create_table(tokens: &[Token]) -> Option<CreateTable> {
    // The syntax tree prints a quote after a backslash unescaped, which would end the literal or the name.
    let has_escape = |token: &Token| token.text.contains(r"\'") || token.text.contains(r"\`");
    if !tokens.matches_at(0, "CREATE") || tokens.iter().any(has_escape) {
        return None;
    }
    match parse_fragments(&build_fragments(tokens, Dialect::Mysql)) {
        Ok(Statement::CreateTable(table)) => Some(table),
        _ => None,
    }
}

fn is_auto_increment(column: &ColumnDef) -> bool {
    column.options.iter().any(|option| option.to_string() == "AUTO_INCREMENT")
}

/// SQLite's indexes have no prefix lengths, which the parser reads as calls: `path(100)`.
fn format_index_columns(columns: &[IndexColumn]) -> String {
    let column_name = |column: &IndexColumn| match &column.column.expr {
        Expr::Function(with_length) => with_length.name.to_string(),
        expression => expression.to_string(),
    };
    columns.iter().map(column_name).collect::<Vec<_>>().join(", ")
}

fn is_sole_key_column(column: &ColumnDef, constraints: &[TableConstraint]) -> bool {
    let is_key_of_column = |constraint: &TableConstraint| match constraint {
        TableConstraint::PrimaryKey(key) => format_index_columns(&key.columns) == column.name.to_string(),
        _ => false,
    };
    column.options.iter().any(|option| matches!(option.option, ColumnOption::PrimaryKey(_)))
        || constraints.iter().any(is_key_of_column)
}

fn translate_column(column: &ColumnDef, is_sole_key_column: bool, is_case_insensitive: bool) -> String {
    let sql_type = &column.data_type.to_string().to_lowercase().replace("integer", "int");
    let options: String =
        column.options.iter().filter_map(|option| translate_option(&option.option)).collect();
    let role = KeyRole::new(is_auto_increment(column), is_sole_key_column);
    format_column_definition(&column.name.value, sql_type, &options, role, is_case_insensitive)
}

/// A column's role in the primary key.
#[derive(Clone, Copy)]
pub enum KeyRole {
    /// `AUTO_INCREMENT`.
    AutoIncrement,
    /// The only column of the primary key. An integer becomes the rowid, which saves an index.
    SoleKeyColumn,
    Other,
}

impl KeyRole {
    pub fn new(is_auto_increment: bool, is_sole_key_column: bool) -> Self {
        match (is_auto_increment, is_sole_key_column) {
            (true, _) => Self::AutoIncrement,
            (_, true) => Self::SoleKeyColumn,
            _ => Self::Other,
        }
    }
}

/// Formats the SQLite definition of `column`, whose MySQL type is `sql_type`. `options` is SQL.
pub fn format_column_definition(
    column: &str,
    sql_type: &str,
    options: &str,
    role: KeyRole,
    is_case_insensitive: bool,
) -> String {
    let name = quote_identifier(column);
    let suffix = if parse_base_type(sql_type) == "decimal" { REAL_SUFFIX } else { "" };
    let mut line = match role {
        KeyRole::AutoIncrement => format!("{name} INTEGER NOT NULL PRIMARY KEY {AUTOINCREMENT}"),
        KeyRole::SoleKeyColumn if parse_integer_range(sql_type).is_some() => {
            format!("{name} INTEGER{options}")
        }
        KeyRole::SoleKeyColumn | KeyRole::Other => format!("{name} \"{sql_type}{suffix}\"{options}"),
    };
    if is_case_insensitive && (sql_type.contains("char") || sql_type.contains("text")) {
        line += " COLLATE NOCASE";
    }
    if let Some(check) = build_check_expression(&name, sql_type) {
        line += &format!(
            " CONSTRAINT {} CHECK ({check})",
            quote_identifier(&format!("{column}{CHECK_NAME_SEPARATOR}{sql_type}"))
        );
    }
    line
}

fn translate_option(option: &ColumnOption) -> Option<String> {
    match option {
        ColumnOption::NotNull => Some(" NOT NULL".to_owned()),
        ColumnOption::Default(value) => Some(format!(" DEFAULT ({value})")),
        ColumnOption::PrimaryKey(_) => Some(" NOT NULL PRIMARY KEY".to_owned()),
        ColumnOption::Unique(_) => Some(" UNIQUE".to_owned()),
        _ => None,
    }
}

/// SQLite sorts text above every number, so a range check also rejects text in a numeric column.
fn build_check_expression(column: &str, sql_type: &str) -> Option<String> {
    let size: Vec<u32> =
        sql_type.split(['(', ',', ')']).filter_map(|number| number.trim().parse().ok()).collect();
    if let Some(range) = parse_integer_range(sql_type) {
        return Some(format!("{column} BETWEEN {} AND {}", range.start(), range.end()));
    }
    match (parse_base_type(sql_type), size.as_slice()) {
        ("char" | "varchar", [length]) => Some(format!("length({column}) <= {length}")),
        ("decimal", [digits, scale @ ..]) => {
            let integer_digits = digits.saturating_sub(scale.iter().sum());
            Some(format!("{column} > -1e{integer_digits} AND {column} < 1e{integer_digits}"))
        }
        ("float" | "double", _) => {
            Some(format!("{column} BETWEEN -1.7976931348623157e308 AND 1.7976931348623157e308"))
        }
        ("date" | "datetime" | "timestamp", _) => {
            Some(format!("{column} GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]*'"))
        }
        _ => None,
    }
}
