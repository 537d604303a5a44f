//! Converts `tables.txt` to `CREATE TABLE` statements.

/// One table of `tables.txt`.
pub struct Table {
    name: &'static str,
    items: Vec<&'static str>,
}

/// Returns every table of the demo store.
pub fn parse_tables() -> impl Iterator<Item = Table> {
    include_str!("tables.txt").split("\n\n").filter_map(strip_comments).flat_map(|paragraph| {
        let (names, items) = paragraph.split_once(':').expect("a paragraph of tables.txt starts with names");
        // The comma inside `decimal(10,2)` is the only one with no space after it.
        let items: Vec<_> = items.split(",\n").flat_map(|line| line.split(", ")).map(str::trim).collect();
        names.split_whitespace().map(move |name| Table { name, items: items.clone() })
    })
}

fn strip_comments(mut paragraph: &str) -> Option<&str> {
    while paragraph.starts_with('#') {
        paragraph = paragraph.split_once('\n')?.1;
    }
    Some(paragraph)
}

impl Table {
    pub fn to_create_statement(&self) -> String {
        let columns = self.items.iter().map(|item| build_item_definition(item));
        let definitions =
            Vec::from_iter(columns.chain(self.items.iter().filter_map(|item| build_index_definition(item))));
        format!(
            "CREATE TABLE {{DBNICK}}_{} ({}) ENGINE = MyISAM CHARSET = utf8mb4",
            self.name,
            definitions.join(", ")
        )
    }

    /// Returns the query for this table's row in `generator`, if its ids are allocated there.
    pub fn build_generator_query(&self) -> Option<String> {
        let name = self.name;
        let build_query = || format!("SELECT '{name}', COALESCE(MAX(id), 0) FROM {{DBNICK}}_{name}");
        self.items.contains(&"id generated").then(build_query)
    }
}

fn build_item_definition(item: &str) -> String {
    if let Some((kind @ ("primary" | "unique"), columns)) = item.split_once('(') {
        return format!("{kind} KEY ({}", columns.replace(' ', ", "));
    }
    match item.split(' ').filter(|token| *token != "indexed").collect::<Vec<_>>()[..] {
        ["tree"] => ["tindex uint", "tlevel uint", "absindex uint"].map(build_item_definition).join(", "),
        [name, kind] => format!("`{name}` {}", build_column_type(kind, None)),
        [name, kind, default] => format!("`{name}` {}", build_column_type(kind, Some(default))),
        _ => panic!("tables.txt has a malformed item: {item}"),
    }
}

fn build_index_definition(item: &str) -> Option<String> {
    let (column, kind) = item.strip_suffix(" indexed")?.split_once(' ')?;
    // A MyISAM key is limited to 1,000 bytes, which is 250 characters.
    Some(format!("KEY (`{column}`{})", if kind == "char(255)" { "(250)" } else { "" }))
}

fn build_column_type(kind: &str, default: Option<&str>) -> String {
    let not_null =
        |sql: &str, type_default: &str| format!("{sql} NOT NULL DEFAULT {}", default.unwrap_or(type_default));
    match kind {
        "generated" => not_null("int unsigned", "0") + " PRIMARY KEY",
        "auto" => "int unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY".into(),
        "bigauto" => "bigint unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY".into(),
        "ref" => "int unsigned".into(),
        "uint" => not_null("int unsigned", "0"),
        "flag" => not_null("tinyint unsigned", "0"),
        "datetime" => not_null(kind, "'2000-01-01 00:00:00'"),
        // MySQL accepts a default for a text column only as an expression.
        "text" | "mediumtext" => not_null(kind, "('')"),
        _ if kind.starts_with("char") => not_null(kind, "''"),
        _ => not_null(kind, "0"),
    }
}
