//! A script of calls that is run repeatedly and reported as one column of a table.

use std::collections::HashMap;

use crate::measure::compute_median;
use crate::support::Value;

/// A title, and one measurement per call.
type Column = (&'static str, Vec<f64>);

pub struct CallScript {
    /// One call per line, in an order that restores the store's initial state.
    pub source: &'static str,
    /// Each `$name` that a call may use, with the JSON pointer to its value in an earlier result.
    pub variables: &'static [(&'static str, &'static str)],
}

impl CallScript {
    /// Returns the median measurement of each call. `call` returns the result's data and one measurement.
    pub fn measure_calls(
        &self,
        round_count: usize,
        mut call: impl FnMut(&str, Value) -> (Value, f64),
    ) -> Vec<f64> {
        let mut samples = vec![Vec::new(); self.parse_calls().count()];
        let mut bindings = HashMap::<_, String>::new();
        for _ in 0..round_count {
            for ((name, arguments), samples) in self.parse_calls().zip(&mut samples) {
                let arguments = bindings
                    .iter()
                    .fold(arguments.to_owned(), |text, (name, value)| text.replace(name, value));
                let (data, sample) = call(name, serde_json::from_str(&arguments).unwrap());
                let extract_variable = |&(name, pointer)| Some((name, data.pointer(pointer)?.to_string()));
                bindings.extend(self.variables.iter().filter_map(extract_variable));
                samples.push(sample);
            }
        }
        samples.into_iter().map(compute_median).collect()
    }

    pub fn print_table(&self, header: &str, columns: &[Column]) {
        let print_row = |label: &str, format_cell: &dyn Fn(&Column) -> String| {
            println!("| {label} | {} |", Vec::from_iter(columns.iter().map(format_cell)).join(" | "));
        };
        println!();
        print_row(header, &|(title, _)| (*title).into());
        print_row("---", &|_| "---".into());
        print_row("Median", &|(_, samples)| format!("{:.2}", compute_median(samples.clone())));
        for (index, (name, _)) in self.parse_calls().enumerate() {
            print_row(&format!("`{name}`"), &|(_, samples)| format!("{:.2}", samples[index]));
        }
    }

    pub fn parse_calls(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.source.lines().map(|line| line.split_once(' ').unwrap())
    }
}
