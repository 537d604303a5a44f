//! What decides whether a query can be repeated on copies of its tables.

use super::text::StatementText;

impl StatementText {
    /// Whether the statement reads rows, unlike `SHOW`, `DESCRIBE` or a plain `EXPLAIN`.
    pub fn reads_rows(&self) -> bool {
        self.matches_at(0, "SELECT WITH TABLE VALUES (") || self.matches_at(1, "ANALYZE")
    }

    /// Whether `WITH` defines a subquery `name`, which hides a table of that name.
    pub fn defines_subquery(&self, name: &str) -> bool {
        let has_name =
            |&index: &usize| self.get_identifier(index).is_some_and(|other| other.eq_ignore_ascii_case(name));
        (1..self.fragment_count()).filter(has_name).any(|index| {
            let end = if self.matches_at(index + 1, "(") { self.skip_list(index + 1) } else { index + 1 };
            self.matches_at(end, "AS") && self.matches_at(end + 1, "(")
        })
    }

    /// Returns the SQL of each `@variable` that precedes `:=`.
    pub fn list_assigned_variables(&self) -> Vec<String> {
        let format_fragment = |index: usize| self.format_range(index..index + 1);
        let operators = (1..self.fragment_count()).filter(|&index| format_fragment(index) == ":=");
        // A quoted or dotted name has several fragments.
        let format_variable = |end: usize| {
            let start = (0..end).rfind(|&index| format_fragment(index).starts_with('@'))?;
            Some(self.format_range(start..end))
        };
        operators.filter_map(format_variable).collect()
    }
}
