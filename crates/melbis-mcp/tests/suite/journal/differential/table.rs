//! A generated table, `ms_item`, and the SQL fragments that depend on its definition.
//!
//! Besides its key and its random columns, it has the row number `seq` and the counter `n`.

use super::columns::{Column, parse_columns};
use super::keys::{AUTOMATIC_ROW_NUMBER, EQUAL_TEXTS, KEYS, Key};
use super::random::{Random, expand_placeholders};

/// The number of rows that the setup lists. Further rows repeat their values.
const LISTED_ROW_COUNT: usize = 12;

pub struct Table {
    key: &'static Key,
    columns: Vec<Column>,
    /// The columns that the statement under test inserts. The others get their defaults.
    inserted_columns: Vec<Column>,
    pub row_count: usize,
}

impl Table {
    /// Consecutive values of `case_index` cover every key and column type.
    pub fn generate_table(case_index: usize, row_count: usize, random: &mut Random) -> Self {
        let mut candidates = parse_columns();
        let mut columns = vec![candidates.remove(case_index % candidates.len())];
        columns.extend((0..3).map(|_| candidates.remove(random.pick_index(candidates.len()))));
        let is_inserted = |column: &&Column| !column.is_generated() && random.sample_chance(75);
        let inserted_columns = columns.iter().filter(is_inserted).cloned().collect();
        let key = if case_index < KEYS.len() { case_index } else { random.pick_index(KEYS.len()) };
        Self { key: &KEYS[key], columns, inserted_columns, row_count }
    }

    pub fn generate_setup(&self, random: &mut Random) -> Vec<String> {
        let definitions = join_items(self.columns.iter().map(Column::format_definition));
        let stored_columns =
            Vec::from_iter(self.columns.iter().filter(|column| !column.is_generated()).cloned());
        let names = self.format_names(&stored_columns);
        let listed_rows = (1..=LISTED_ROW_COUNT).map(|number| {
            let values =
                Vec::from_iter(stored_columns.iter().map(|column| column.generate_initial_value(random)));
            format!("({})", self.generate_row(&number.to_string(), values, random))
        });
        let listed_rows = join_items(listed_rows);
        let mut setup = vec![
            format!(
                "CREATE TABLE ms_item ({}, seq INT NOT NULL DEFAULT 0, n INT NOT NULL DEFAULT 0, {definitions}) ENGINE=MyISAM",
                self.key.definition
            ),
            format!("INSERT INTO ms_item ({names}) VALUES {listed_rows}"),
        ];
        if self.row_count > LISTED_ROW_COUNT {
            setup.push(format!(
                "INSERT INTO ms_item ({names}) SELECT {} FROM ms_number JOIN ms_item ON seq = i % {LISTED_ROW_COUNT} + 1 \
                 WHERE i > {LISTED_ROW_COUNT} AND i <= {} ORDER BY i",
                self.generate_row("i", stored_columns.iter().map(|column| column.name.as_str()), random),
                self.row_count
            ));
        }
        if self.key.has_duplicate_rows {
            setup.push(format!(
                "INSERT INTO ms_item ({names}) SELECT {names} FROM ms_item WHERE seq % 3 < 2 ORDER BY seq"
            ));
        }
        setup
    }

    pub fn format_inserted_names(&self) -> String {
        self.format_names(&self.inserted_columns)
    }

    /// Returns the inserted values of the row with the number `number`, an SQL expression.
    pub fn generate_inserted_row(&self, number: &str, random: &mut Random) -> String {
        let values = Vec::from_iter(self.inserted_columns.iter().map(|column| column.generate_value(random)));
        self.generate_row(number, values, random)
    }

    /// Like `generate_inserted_row`, with the other columns copied from a row of this table.
    pub fn generate_copied_row(&self, number: &str, random: &mut Random) -> String {
        self.generate_row(number, self.inserted_columns.iter().map(|column| column.name.as_str()), random)
    }

    /// Returns `(…), (…)`. With `has_collisions`, each key column may take the value of another existing row.
    pub fn generate_values_list(&self, has_collisions: bool, random: &mut Random) -> String {
        let rows = (0..=random.pick_index(4)).map(|index| {
            let first_new_number = random.pick_item(&[self.row_count + 10 * index, AUTOMATIC_ROW_NUMBER]);
            let mut values = Vec::from_iter(self.key.columns.iter().map(|(_, template)| {
                let is_collision = has_collisions && random.sample_chance(65);
                let number =
                    if is_collision { random.pick_index(self.row_count) } else { first_new_number + index };
                generate_key_value(template, &(number + 1).to_string(), random)
            }));
            values
                .extend([self.row_count + 1 + index, random.pick_index(7)].map(|number| number.to_string()));
            values
                .extend(self.inserted_columns.iter().map(|column| column.generate_value(random).to_owned()));
            format!("({})", values.join(", "))
        });
        join_items(rows)
    }

    /// Returns assignments to some columns outside the key, none of which reads another column.
    pub fn generate_assignments(&self, qualifier: &str, random: &mut Random) -> String {
        let further_columns = Vec::from_iter(self.columns[1..].iter().filter(|_| random.sample_chance(35)));
        let columns = self.columns[..1].iter().chain(further_columns);
        join_items(columns.map(|column| column.generate_assignment(qualifier, random)))
    }

    /// Returns assignments that give a row the key of the row with the number `number`, an SQL expression.
    pub fn generate_key_assignments(&self, number: &str, random: &mut Random) -> String {
        let first_index = random.pick_index(self.key.columns.len()) * usize::from(random.sample_chance(30));
        let assignments = self.key.columns[first_index..].iter();
        join_items(
            assignments
                .map(|(name, template)| format!("{name} = {}", generate_key_value(template, number, random))),
        )
    }

    /// Returns a condition that usually selects at least half of the rows.
    pub fn generate_condition(&self, qualifier: &str, random: &mut Random) -> String {
        let (key_name, key_template) = random.pick_item(self.key.columns);
        let key_value =
            generate_key_value(key_template, &(random.pick_index(self.row_count) + 1).to_string(), random);
        let conditions = [
            "TRUE".to_owned(),
            format!("{qualifier}seq % 4 <> {}", random.pick_index(4)),
            format!("{qualifier}n > {}", random.pick_index(3)),
            format!("{qualifier}{} IS NOT NULL", random.pick_item(&self.columns).name),
            format!("{qualifier}seq IN (SELECT i FROM ms_number WHERE i % 5 <> {})", random.pick_index(5)),
            format!("{qualifier}{key_name} {} {key_value}", random.pick_item(&["<=>", "<>", ">="])),
        ];
        random.pick_item(&conditions)
    }

    fn format_names(&self, columns: &[Column]) -> String {
        let key_names = self.key.columns.iter().map(|(name, _)| *name);
        join_items(key_names.chain(["seq", "n"]).chain(columns.iter().map(|column| column.name.as_str())))
    }

    fn generate_row<'a>(
        &self,
        number: &str,
        values: impl IntoIterator<Item = &'a str>,
        random: &mut Random,
    ) -> String {
        let key_values =
            self.key.columns.iter().map(|(_, template)| generate_key_value(template, number, random));
        join_items(
            key_values
                .chain([number.into(), format!("{number} % 7")])
                .chain(values.into_iter().map(String::from)),
        )
    }
}

fn generate_key_value(template: &str, number: &str, random: &mut Random) -> String {
    expand_placeholders(template, |name| match name {
        "I" => number.into(),
        "AUTO" => format!("IF({number} < {AUTOMATIC_ROW_NUMBER}, {number}, NULL)"),
        "TEXT" => random.pick_item(&EQUAL_TEXTS).into(),
        _ => panic!("unknown placeholder ${name} in {template}"),
    })
}

fn join_items(items: impl Iterator<Item = impl Into<String>>) -> String {
    Vec::from_iter(items.map(Into::into)).join(", ")
}
