//! The column types and attributes of MySQL 8.4, parsed from `columns.txt`.

use super::Random;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    definition: &'static str,
    /// Empty for a generated column.
    values: Vec<&'static str>,
    update_expression: Option<&'static str>,
    invalid_value: Option<&'static str>,
    legacy_value: Option<&'static str>,
}

/// Returns one column of each type, named after its index.
pub fn parse_columns() -> Vec<Column> {
    let parse_line = |(index, line): (usize, &'static str)| {
        let mut fields = line.split('|').map(str::trim);
        let mut next_field = || fields.next().filter(|field| !field.is_empty());
        Column {
            name: format!("c{index}"),
            definition: next_field().unwrap(),
            values: next_field().map_or_default(|values| values.split("; ").collect()),
            update_expression: next_field(),
            invalid_value: next_field(),
            legacy_value: next_field(),
        }
    };
    include_str!("columns.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .enumerate()
        .map(parse_line)
        .collect()
}

impl Column {
    pub fn format_definition(&self) -> String {
        format!("{} {}", self.name, self.definition.replace("$C", &self.name))
    }

    pub fn is_generated(&self) -> bool {
        self.values.is_empty()
    }

    /// Returns a value for the setup, which runs outside strict mode.
    pub fn generate_initial_value(&self, random: &mut Random) -> &'static str {
        self.legacy_value
            .filter(|_| random.sample_chance(25))
            .unwrap_or_else(|| self.generate_valid_value(random))
    }

    /// Returns a value for a statement. A few are invalid.
    pub fn generate_value(&self, random: &mut Random) -> &'static str {
        self.invalid_value
            .filter(|_| random.sample_chance(3))
            .unwrap_or_else(|| self.generate_valid_value(random))
    }

    /// Returns an assignment that reads no other column. `qualifier` is empty, or a table name with a dot.
    pub fn generate_assignment(&self, qualifier: &str, random: &mut Random) -> String {
        let name = format!("{qualifier}{}", self.name);
        // The default of such a column reads other columns.
        let has_constant_default = !self.definition.contains("DEFAULT (");
        let value = match self.update_expression {
            _ if self.is_generated() || has_constant_default && random.sample_chance(8) => "DEFAULT",
            Some(expression) if random.sample_chance(60) => expression,
            _ => self.generate_value(random),
        };
        format!("{name} = {}", value.replace("$C", &name))
    }

    fn generate_valid_value(&self, random: &mut Random) -> &'static str {
        let is_nullable = !self.definition.contains("NOT NULL");
        if is_nullable && random.sample_chance(15) { "NULL" } else { random.pick_item(&self.values) }
    }
}
