//! `melbis-mcp doctor`: health checks of each component between this machine and the store, in order.

mod network;
mod storefront;

use std::process::ExitCode;

use clap::Args;
use melbis_demo::Demo;
use melbis_engine_client::{Account, Client, Http};
use melbis_session::companion::{self, CompanionState, CompanionStatus};
use melbis_session::{Connection, ConnectionParams, CredentialSource, Store, Target};
use melbis_wire::health::{CheckResult, CheckStatus, Examine};
use melbis_wire::session::SignIn;
use melbis_wire::{Code, Key, Refusal, Secrets};

use crate::ServerOptions;

/// Check the connection to the store, and print how to fix each failure
#[derive(Args)]
pub(crate) struct Doctor;

impl Doctor {
    pub async fn run_command(self, options: ServerOptions) -> ExitCode {
        let mut report = Report::default();
        if run_checks(&options, &mut report).await.is_none() {
            println!("The remaining checks were skipped.");
        }
        if report.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

/// Runs the checks in order. Returns `None` at the first failure that later checks depend on.
async fn run_checks(options: &ServerOptions, report: &mut Report) -> Option<()> {
    let target = options.to_target();
    if let Some(directory) = options.demo.as_ref().filter(|directory| !Demo::exists_in(directory)) {
        let directory = directory.display();
        let text =
            format!("there is no demo in {directory}. Check the path; `melbis-mcp demo DIR` creates one.");
        return report.unwrap_or_report("directory", Err(Refusal::new(Code::NoSuchStore, text)));
    }
    let store = report.unwrap_or_report("directory", target.resolve_store())?;
    let connection = match target {
        Target::Embedded(_) => None,
        _ => Some(report.unwrap_or_report("directory", Connection::load_settings(&store.directory))?),
    };
    report.add_ok("directory", format!("{} ({})", store.directory.display(), store.name));
    report.secrets = connection.iter().filter_map(|connection| connection.access_code.clone()).collect();

    if Connection::is_desktop_app_directory(&store.directory) {
        report.add_result(check_shop_ini(&store));
    }
    check_local_machine(&store, report).await;

    let params =
        report.unwrap_or_report("key", target.get_connection_params(&store, options.user.as_deref()).await);
    if let Some(params) = &params {
        report.add_ok("key", describe_key(params));
    }
    if let Some(connection) = connection {
        let account = params.as_ref().map_or_else(
            || build_keyless_account(options, &store, &connection),
            |params| params.account.clone(),
        );
        report.add_result(check_token(&account));
        network::check_network(&Client::new(account, Http::new_network()), report).await?;
    }
    let ConnectionParams { account, http, .. } = params?;
    check_store(&target, &Client::new(account, http), report).await
}

async fn check_local_machine(store: &Store, report: &mut Report) {
    for entry in crate::setup::check_entries(&store.directory) {
        report.add_result(entry);
    }
    let CompanionStatus { state, store: open_store } = companion::get_status(Some(&store.directory)).await;
    report.add_result(match state {
        CompanionState::Running => CheckResult::new_ok("companion", "has this store open"),
        CompanionState::Other => {
            CheckResult::new_ok("companion", format!("has {} open", open_store.display()))
        }
        CompanionState::Closed => {
            CheckResult::new_ok("companion", "not running; agents need it only for SSH access")
        }
        CompanionState::Unresponsive => {
            CheckResult::new_warning("companion", "does not respond. Close its terminal, or resume it.")
        }
    });
}

fn check_shop_ini(store: &Store) -> CheckResult {
    match Connection::list_missing_vendor_keys(&store.directory) {
        Ok(keys) if !keys.is_empty() => CheckResult::new_warning(
            "Shop.ini",
            format!(
                "[Connection] has no {}, so the Melbis desktop application uses other key names. \
                 `melbis-mcp login` saves the address and the login; after the store's access code changes, \
                 run it with --access-code.",
                keys.join(" or ")
            ),
        ),
        result => {
            CheckResult::from_result("Shop.ini", result.map(|_| "[Connection] has the expected keys".into()))
        }
    }
}

fn describe_key(params: &ConnectionParams) -> String {
    let source = match params.origin {
        CredentialSource::Companion => "provided by the companion",
        CredentialSource::Settings => "stored on this computer",
    };
    format!("for {}, {source}", params.account.login)
}

/// Builds an account with a random key. The network checks sign nothing, so they do not need the user's key.
fn build_keyless_account(options: &ServerOptions, store: &Store, connection: &Connection) -> Account {
    let login = options.user.clone().or(connection.login.clone()).unwrap_or_default();
    connection.create_account(&store.directory, login, Key::new_random())
}

fn check_token(account: &Account) -> CheckResult {
    let text = match account.tokens.today(&account.login) {
        Some(token) => return CheckResult::new_ok("token", token.name),
        None => format!(
            "none for today in {}. Only a store in demo mode works without one, and only the Melbis desktop \
             application obtains it: open the store there.",
            account.tokens.place()
        ),
    };
    CheckResult::new_warning("token", text)
}

async fn check_store(target: &Target, client: &Client, report: &mut Report) -> Option<()> {
    let session_info = report.unwrap_or_report("engine", client.send(&SignIn::default()).await)?;
    let (granted_count, permission_count) = (
        session_info.permissions.iter().filter(|grant| grant.is_granted).count(),
        session_info.permissions.len(),
    );
    report.add_ok(
        "engine",
        format!(
            "{} authenticated {}, with {granted_count} of {permission_count} permissions",
            session_info.build, session_info.user.login
        ),
    );
    if session_info.build != env!("CARGO_PKG_VERSION") {
        let text =
            "its version differs from that of melbis-mcp. The owner must run `melbis-mcp install` again.";
        report.add_result(CheckResult::new_warning("engine", text));
    }
    if session_info.demo {
        let text = "admin.here is in the site root. On a real store that makes anyone an administrator of \
                    the vendor's engine: the owner must set passwords and remove it.";
        report.add_result(CheckResult::new_warning("demo mode", text));
    }
    let results = report.unwrap_or_report("store", client.send(&Examine).await)?;
    results.into_iter().for_each(|result| report.add_result(result));
    storefront::check_storefront(target, client, &session_info)
        .await
        .into_iter()
        .for_each(|result| report.add_result(result));
    Some(())
}

/// Prints each check result immediately, so that the output identifies a check that hangs.
#[derive(Default)]
struct Report {
    has_failed: bool,
    secrets: Secrets,
}

impl Report {
    fn add_result(&mut self, CheckResult { subject, status, text }: CheckResult) {
        self.has_failed |= status == CheckStatus::Failed;
        let label = match status {
            CheckStatus::Ok => "ok",
            CheckStatus::Warning => "warning",
            CheckStatus::Failed => "FAILED",
        };
        println!("{label:<8} {subject:<12} {}", self.secrets.mask_message(text));
    }

    fn add_ok(&mut self, subject: &str, text: impl Into<String>) {
        self.add_result(CheckResult::new_ok(subject, text));
    }

    /// Returns the value of `result`, or reports its error as a failure of `subject` and returns `None`.
    fn unwrap_or_report<T>(&mut self, subject: &str, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.add_result(CheckResult::from_result(subject, Err(refusal)))).ok()
    }
}
