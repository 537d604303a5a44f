//! Parses `relations.txt` and `soft_relations.txt`.

use melbis_wire::db::Relation;

/// Returns every hard relation of the demo, including those of default tables that it does not create.
pub fn list_relations() -> Vec<Relation> {
    parse_relations(include_str!("relations.txt"))
}

/// Returns the relations whose rows outlive their parent.
pub fn list_soft_relations() -> Vec<Relation> {
    parse_relations(include_str!("soft_relations.txt"))
}

fn parse_relations(text: &'static str) -> Vec<Relation> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let parse_line = |line: &'static str| {
        let (main, dependents) =
            line.split_once(": ").expect("a line of relations.txt starts with its parent table");
        dependents.split(' ').map(move |dependent| {
            let (table, key) = dependent.split_once('.').expect("a dependent is `table.key`");
            let is_nullable = key.ends_with('?');
            Relation {
                main: main.into(),
                table: table.into(),
                key: key.trim_end_matches('?').into(),
                nullable: is_nullable,
            }
        })
    };
    lines.flat_map(parse_line).collect()
}
