//! One AI tool command, alone or in a pool: parsing of its arguments and formatting of its report.

use melbis_wire::frame::Parts;
use melbis_wire::tool::{self, Fields, Report};

use super::tables::{Job, TableWriter};
use crate::local::{InlineOrFile, sanitize_file_name};
use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a step: an object with unit and command")]
pub struct Step {
    pub name: Option<String>,
    pub unit: String,
    pub command: String,
    pub params: Option<Fields>,
    pub params_source: Option<String>,
    pub debug: Option<bool>,
    pub into: Option<String>,
}

impl Step {
    pub fn into_wire_step(self, call: &Call) -> Result<(tool::Step, Option<Job>), Refusal> {
        let Self { name, unit, command, params, params_source, debug, into } = self;
        if unit.is_empty() || command.is_empty() {
            return Err(Refusal::new(
                Code::BadArgument,
                "`unit` and `command` are required. tool_list has them.",
            ));
        }
        let params = InlineOrFile::from_arguments(
            "params",
            params.filter(|params| !params.is_empty()),
            params_source,
        )?;
        let params =
            params.map(|params| params.into_value(&LocalFiles::new(call))).transpose()?.unwrap_or_default();
        let (name, debug) = (name.filter(|name| !name.is_empty()), debug == Some(true));
        Ok((tool::Step { name, unit, command, params, files: Vec::new(), debug }, Job::from_argument(into)?))
    }
}

/// Formats the login whose permissions the command used, if it is not the current user.
pub fn format_run_as(report: &Report) -> Option<String> {
    report.run_as.as_ref().map(|login| format!("run as: {login}"))
}

/// Saves the tables of `report` in files whose names start with `prefix`, and returns the result fields.
pub fn format_report(
    report: Report,
    prefix: &str,
    job: Option<&Job>,
    streams: &mut Parts,
    tables: &mut TableWriter,
) -> Fields {
    let stem =
        format!("{prefix}{}.{}", sanitize_file_name(&report.unit), sanitize_file_name(&report.command));
    let tables = tables.save_tables(&report, streams, &stem, job);
    let Report { result, message, detail, files, extra, time, .. } = report;
    let mut formatted = into_fields(
        json!({"result": result, "message": message, "detail": detail, "tables": tables, "files": files}),
    );
    formatted.extend(extra);
    formatted.insert("time".into(), json!(time));
    formatted
}

/// Returns the fields of `object`, which is built with `json!`.
pub fn into_fields(object: serde_json::Value) -> Fields {
    if let serde_json::Value::Object(fields) = object { fields } else { Fields::new() }
}
