//! The debugger's report. The vendor documents its sections but not their keys, so each value is looked up
//! under several likely names.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Value, json};

use crate::{Object, Page};

const MAX_QUERY_CHARS: usize = 1000;

/// The complete debugger report of one request.
pub struct DebugReport(pub Value);

impl DebugReport {
    /// Removes the report from `page`, leaving the body that a visitor would receive.
    pub fn extract_from_page(page: &mut Page) -> Option<Self> {
        static OPENING_TAG: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"<script[^<>]*\bid=["']melbis-report-json["'][^<>]*>"#).expect("valid regex")
        });
        let tag_range = OPENING_TAG.find_iter(&page.body).last()?.range();
        // Let the JSON parser find the end, because a query in the report may contain `</script>`.
        let mut values = serde_json::Deserializer::from_slice(&page.body[tag_range.end..]).into_iter();
        let report = values.next()?.ok()?;
        let rest = page.body[tag_range.end + values.byte_offset()..].trim_ascii_start();
        let end = page.body.len() - rest.strip_prefix(b"</script>").unwrap_or(rest).len();
        page.body.drain(tag_range.start..end);
        page.size = page.size.saturating_sub(end - tag_range.start);
        Some(Self(report))
    }

    /// Returns the page's totals, its slowest query, and one row per module. Missing values are `null`.
    pub fn build_summary(&self) -> Object {
        let (env, units) = (&self.0["env"], self.list_units());
        let build_row = |&(name, unit): &(&str, &Value)| {
            let query_count =
                get_number(unit, &["query_count_total", "query_count"]).filter(|count| *count > 0.0);
            let time = query_count.and(get_number(unit, &["query_sum_time", "query_time"]));
            json!([
                name,
                get_flag(unit, &["cache_on"]),
                get_flag(unit, &["cache_allow"]),
                to_integer(query_count),
                round_seconds(time)
            ])
        };
        let summary = json!({
            "compile": round_seconds(get_number(env, &["compile", "compile_time", "time"])),
            "sql_count": to_integer(get_number(env, &["sql_count", "query_count"])),
            "sql_time": round_seconds(get_number(env, &["sql_time", "query_time"])),
            "cache": get_flag(env, &["cache", "cache_on"]),
            "template": get_first_present(env, &["template"]),
            "lang": get_first_present(env, &["lang", "language"]),
            "units": {
                "columns": ["unit", "cache_on", "cache_allow", "queries", "query_time"],
                "rows": Vec::from_iter(units.iter().map(build_row)),
            },
            "slowest": find_slowest_query(&units),
        });
        summary.as_object().cloned().unwrap_or_default()
    }

    /// Returns the summary keys for which this report has no value.
    pub fn list_missing_keys(&self) -> Vec<&'static str> {
        let summary = self.build_summary();
        let has_units = summary["units"]["rows"][0][1].is_boolean();
        let totals = ["compile", "sql_count", "sql_time", "cache", "template", "lang"].into_iter();
        totals.filter(|key| summary[*key].is_null()).chain((!has_units).then_some("units")).collect()
    }

    fn list_units(&self) -> Vec<(&str, &Value)> {
        match &self.0["units"] {
            Value::Object(units) => units.iter().map(|(name, unit)| (name.as_str(), unit)).collect(),
            Value::Array(units) => units
                .iter()
                .filter_map(|unit| Some((get_first_present(unit, &["unit", "name"])?.as_str()?, unit)))
                .collect(),
            _ => Vec::new(),
        }
    }
}

fn find_slowest_query(units: &[(&str, &Value)]) -> Option<Value> {
    let queries = units.iter().filter_map(|&(name, unit)| {
        let sql = unit["query_max_query"].as_str().filter(|sql| !sql.is_empty())?;
        Some((get_number(unit, &["query_max_time"])?, name, sql))
    });
    let (time, unit, sql) = queries.max_by(|left, right| left.0.total_cmp(&right.0))?;
    let sql = Vec::from_iter(sql.split_whitespace()).join(" ");
    Some(
        json!({"unit": unit, "time": round_seconds(Some(time)), "query": format!("{sql:.MAX_QUERY_CHARS$}")}),
    )
}

fn get_first_present<'a>(section: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| section.get(name))
}

/// Also accepts a numeric string, which PHP may emit for a number.
fn get_number(section: &Value, names: &[&str]) -> Option<f64> {
    let value = get_first_present(section, names)?;
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn get_flag(section: &Value, names: &[&str]) -> Option<bool> {
    get_first_present(section, names)?.as_bool().or_else(|| Some(get_number(section, names)? != 0.0))
}

fn to_integer(number: Option<f64>) -> Option<u64> {
    number.map(|number| number as u64)
}

fn round_seconds(number: Option<f64>) -> Option<f64> {
    number.map(|seconds| (seconds * 1e4).round() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternative_keys_are_read_and_missing_values_are_null() {
        let report = DebugReport(json!({
            "env": {"compile_time": "0.25", "query_count": "3", "cache": 1},
            "units": [{"name": "menu", "cache_on": "0", "query_count": 3, "query_time": 0.01}],
        }));
        let summary = report.build_summary();
        assert_eq!((&summary["compile"], &summary["sql_count"]), (&json!(0.25), &json!(3)));
        assert_eq!((&summary["cache"], &summary["sql_time"]), (&json!(true), &Value::Null));
        assert_eq!(report.list_missing_keys(), ["sql_time", "template", "lang"]);
        assert_eq!(summary["units"]["rows"], json!([["menu", false, null, 3, 0.01]]));
    }
}
