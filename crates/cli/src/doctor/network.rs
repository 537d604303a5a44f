//! The checks that need no signature: DNS, TLS, the gateway and clock skew.

use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::http::response::Parts;
use hyper::{Method, Request, header};
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use melbis_engine::gateway::EXECUTABLE_PATH;
use melbis_engine_client::{Address, Client, GATEWAY_ENDPOINT, Http, describe_page};
use melbis_wire::health::{CheckResult, VersionInfo};
use melbis_wire::{Code, Refusal, VERSION};

use super::Report;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_PAGE_BYTES: usize = 1 << 20;
/// Half of the 10 minutes of clock skew at which the engine rejects a request.
const SKEW_WARNING_THRESHOLD: SignedDuration = SignedDuration::from_mins(5);

pub(super) async fn check_network(client: &Client, report: &mut Report) -> Option<()> {
    let (account, http) = (client.account(), Http::new_network());
    let dns_summary = report.unwrap_or_report("DNS", resolve_hostname(&account.address).await)?;
    report.add_ok("DNS", dns_summary);

    let (head, page) =
        report.unwrap_or_report("TLS", fetch_page(client, &http, Method::GET, &account.endpoint).await)?;
    report.add_result(match account.address.as_url().scheme() {
        "https" => CheckResult::new_ok("TLS", "this computer trusts the store's certificate"),
        _ => CheckResult::new_warning(
            "TLS",
            "none, so others can read the traffic. Run `melbis-mcp login` with https://.",
        ),
    });
    report.unwrap_or_report("gateway", check_gateway(&account.endpoint, &head, &page))?;
    let engine_response =
        fetch_page(client, &http, Method::HEAD, &format!("{GATEWAY_ENDPOINT}{EXECUTABLE_PATH}")).await;
    report.add_result(match engine_response.is_ok_and(|(head, _)| head.status.is_success()) {
        false => CheckResult::new_ok(
            "gateway",
            format!("{} uses wire protocol {VERSION}", account.address.join_path(&account.endpoint)),
        ),
        true => CheckResult::new_warning(
            "gateway",
            "it works, but mcp-engine/private/ is publicly served, so the web server ignores .htaccess. The \
             owner must deny access to that directory, and check that config.json is not served too.",
        ),
    });
    report.add_result(check_clock_skew(&head));
    Some(())
}

async fn resolve_hostname(address: &Address) -> Result<String, Refusal> {
    let hostname = address.get_hostname();
    match tokio::net::lookup_host(format!("{hostname}:0")).await {
        Ok(socket_addresses) => Ok(format!(
            "{hostname} resolves to {}",
            Vec::from_iter(socket_addresses.map(|socket_address| socket_address.ip().to_string())).join(", ")
        )),
        Err(cause) => Err(Refusal::new(
            Code::Unreachable,
            format!(
                "{hostname} does not resolve ({cause}). Check the store's address and this computer's \
                 network."
            ),
        )),
    }
}

async fn fetch_page(
    client: &Client,
    http: &Http,
    method: Method,
    path: &str,
) -> Result<(Parts, String), Refusal> {
    let request = Request::builder().method(method).uri(client.account().address.join_path(path).as_str());
    let request = request.header(header::USER_AGENT, client.get_user_agent()).body(Full::default()).map_err(
        |cause| {
            Refusal::new(
                Code::NoSettings,
                format!("the settings cannot be sent ({cause}). Run `melbis-mcp login` again."),
            )
        },
    )?;
    let round_trip = async {
        let (head, body) = http.send_request(request).await?.into_parts();
        let page = Limited::new(body, MAX_PAGE_BYTES)
            .collect()
            .await
            .map(|body| body.to_bytes())
            .unwrap_or_default();
        Ok((head, String::from_utf8_lossy(&page).into_owned()))
    };
    tokio::time::timeout(RESPONSE_TIMEOUT, round_trip).await.unwrap_or_else(|_| {
        Err(Refusal::new(
            Code::Timeout,
            "the store's web server does not respond. The owner must check its load.",
        ))
    })
}

fn check_gateway(endpoint: &str, head: &Parts, page: &str) -> Result<(), Refusal> {
    let description = describe_page(head.status, &head.headers, page);
    let hint = match serde_json::from_str::<VersionInfo>(page) {
        // The engine itself reports a version mismatch.
        Ok(version_info) if version_info.engine == VersionInfo::new_current().engine => return Ok(()),
        _ if endpoint != GATEWAY_ENDPOINT => {
            "That is not the engine's path. Run `melbis-mcp login` for this store."
        }
        _ if head.status.is_redirection() => "Run `melbis-mcp login` with the final address after redirects.",
        _ if head.status.is_server_error() => "The owner must check the web server's error log.",
        _ if head.status == 403 => "If a CDN protects the store, run `melbis-mcp login` with --access-code.",
        _ => "The owner must run `melbis-mcp install`.",
    };
    Err(Refusal::new(Code::NotEngine, format!("{endpoint} responds with {description}. {hint}")))
}

fn check_clock_skew(head: &Parts) -> CheckResult {
    let server_time =
        head.headers.get(header::DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
    match server_time.map(|server_time| Timestamp::now().duration_since(server_time).abs()) {
        None => CheckResult::new_warning("clock", "the response has no valid Date header to compare."),
        Some(skew) if skew < SKEW_WARNING_THRESHOLD => {
            CheckResult::new_ok("clock", format!("within {} s of the store's", skew.as_secs() + 1))
        }
        Some(skew) => CheckResult::new_warning(
            "clock",
            format!(
                "{} minutes of skew from the store's clock; the limit is 10. Correct the wrong clock.",
                skew.as_mins()
            ),
        ),
    }
}
