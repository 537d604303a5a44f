//! One execution of a task. Its input and outcome are files in a private directory, and the HTTP request
//! contains only that directory's random name. Only a process of the web user can therefore run a task,
//! and PHP's output cannot be mistaken for a result.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use melbis_source::HttpResponse;
use melbis_wire::{Code, Nonce, Refusal};
use regex::Regex;
use serde::Deserialize;
use tempfile::TempDir;

use super::{Php, PhpServer, PhpTask};

const DIRECTORY_PREFIX: &str = "melbis-job-";
/// Longer than any task's timeout.
const STALE_JOB_AGE: Duration = Duration::from_hours(1);
const MAX_EXCERPT_CHARS: usize = 600;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome<Output> {
    Returned(Output),
    Refused(Refusal),
    Failed(Failure),
}

#[derive(Deserialize)]
struct Failure {
    cause: String,
    #[serde(rename = "place")]
    location: Option<String>,
    #[serde(rename = "printed")]
    printed_output: String,
    timed_out: bool,
}

pub(super) fn run_job<Task: PhpTask>(php: &Php, task: &Task) -> Result<Task::Output, Refusal> {
    tracing::debug!(task = Task::NAME, "running a PHP task");
    let (server, id) = (&php.host.get_server()?, Nonce::new_random());
    let input = serde_json::json!({ "task": Task::NAME, "bootstrap": Task::BOOTSTRAP, "input": task });
    let directory = create_job_directory(server, &id, &input).map_err(|cause| {
        Refusal::new(
            Code::StoreBroken,
            format!(
                "the engine cannot write to PHP's temporary directory {} ({cause}). The owner must free disk \
                 space there, or grant the web user write permission.",
                server.temp_directory.display()
            ),
        )
    })?;
    let response =
        server.fetch_with_headers("mcp-engine/", &[("Melbis-Job", id.as_str().to_owned())], Task::TIMEOUT);
    let Ok(outcome) = fs::read(directory.path().join("outcome.json")) else {
        return Err(build_missing_outcome_error(php, response, directory.path().join("taken.json").exists()));
    };
    let response_body = response.map(|response| response.body).unwrap_or_default();
    match serde_json::from_slice(&outcome) {
        Ok(Outcome::Returned(output)) => Ok(output),
        Ok(Outcome::Refused(refusal)) => Err(refusal),
        Ok(Outcome::Failed(failure)) => Err(failure.into_refusal(php, &response_body)),
        Err(cause) => Err(Refusal::new(
            Code::PhpError,
            format!(
                "the store's PHP returned a malformed result for {} ({cause}). Run `melbis-mcp doctor`.",
                Task::NAME
            ),
        )),
    }
}

fn create_job_directory(server: &PhpServer, id: &Nonce, input: &serde_json::Value) -> io::Result<TempDir> {
    let name = format!("{DIRECTORY_PREFIX}{}", id.as_str());
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let directory = builder.prefix(&name).rand_bytes(0).tempdir_in(&server.temp_directory)?;
    fs::write(directory.path().join("order.json"), input.to_string())?;
    Ok(directory)
}

pub(super) fn remove_stale_jobs(temp_directory: &Path) {
    let is_stale = |job: &fs::DirEntry| {
        let get_age = || job.metadata().ok()?.modified().ok()?.elapsed().ok();
        job.file_name().to_string_lossy().starts_with(DIRECTORY_PREFIX) && get_age() > Some(STALE_JOB_AGE)
    };
    for job in fs::read_dir(temp_directory).into_iter().flatten().flatten().filter(is_stale) {
        // Ignore errors: the directory may belong to another account.
        fs::remove_dir_all(job.path()).ok();
    }
}

/// Explains why a job has no outcome. If `has_started`, the task may have been partially executed.
fn build_missing_outcome_error(
    php: &Php,
    response: Result<HttpResponse, Refusal>,
    has_started: bool,
) -> Refusal {
    match response {
        Err(refusal) if refusal.code == Code::Timeout || !has_started => refusal,
        Ok(response) if !has_started => Refusal::new(
            Code::PhpError,
            format!(
                "the store's web server responded to the engine's internal request with HTTP {} and no \
                 result.{} The owner must check the site's .htaccess and the web server's error log.",
                response.status,
                format_excerpt(&php.secrets.mask_text(String::from_utf8_lossy(&response.body).into_owned()))
            ),
        ),
        _ => Refusal::new(
            Code::PhpError,
            "the store's PHP crashed during the task, and its earlier writes were not rolled back. Check \
             them before you repeat the call. The owner must find the cause in the web server's error log.",
        ),
    }
}

impl Failure {
    fn into_refusal(self, php: &Php, response_body: &[u8]) -> Refusal {
        let code = if self.timed_out { Code::Timeout } else { Code::PhpError };
        let location = self.location.map(|location| format!(" at {location}")).unwrap_or_default();
        let excerpt = format_excerpt(
            &php.secrets.mask_text(self.printed_output + &String::from_utf8_lossy(response_body)),
        );
        Refusal::new(
            code,
            format!(
                "{}{location}.{excerpt} Its earlier writes were not rolled back. A developer must fix it.",
                self.cause.trim_end_matches('.')
            ),
        )
    }
}

/// Returns a sentence that quotes the start of the text in `html`, or an empty string if it has no text.
fn format_excerpt(html: &str) -> String {
    let markup = Regex::new(r"(?is)<style.*?</style>|<script.*?</script>|<[a-z/!][^>]*>")
        .expect("the pattern is valid");
    let text = markup.replace_all(html, " ");
    let normalized = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if normalized.is_empty() {
        return normalized;
    }
    format!(" It printed \"{}\".", String::from_iter(normalized.chars().take(MAX_EXCERPT_CHARS)))
}
