//! Rate limiting of failed sign-ins, against brute-force attacks.

use std::net::IpAddr;

use jiff::Timestamp;
use melbis_store_db::{Db, cells};
use melbis_wire::{Code, Refusal};

const WINDOW_SECONDS: i64 = 600;
const MAX_FAILURES_PER_LOGIN_AND_ADDRESS: u64 = 10;
/// Higher, because users behind one NAT share an address and one of them must not lock out the others.
const MAX_FAILURES_PER_ADDRESS: u64 = 100;
/// The proxy of a default installation trusts a spoofed client address, so each login is limited too.
const MAX_FAILURES_PER_LOGIN: u64 = 50;

/// Runs `verify` unless a failure limit was reached in the last `WINDOW_SECONDS`, and records its failure.
pub(super) fn with_rate_limit<T>(
    db: &Db,
    login: &str,
    address: IpAddr,
    verify: impl FnOnce() -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let (now, address, login) =
        (Timestamp::now().as_second(), address.to_string(), login.trim().to_lowercase());
    let failures: Vec<(String, String)> = db.query_rows(
        "SELECT login, address FROM {DBNICK}_mcp_attempt WHERE at > ? AND (login = ? OR address = ?)",
        cells![now - WINDOW_SECONDS, &login, &address],
    )?;
    let count_failures = |predicate: &dyn Fn(bool, bool) -> bool| {
        failures.iter().filter(|failure| predicate(failure.0 == login, failure.1 == address)).count() as u64
    };
    if count_failures(&|is_same_login, is_same_address| is_same_login && is_same_address)
        >= MAX_FAILURES_PER_LOGIN_AND_ADDRESS
        || count_failures(&|_, is_same_address| is_same_address) >= MAX_FAILURES_PER_ADDRESS
        || (count_failures(&|is_same_login, _| is_same_login) >= MAX_FAILURES_PER_LOGIN
            && !has_signed_in_from(db, &login, &address)?)
    {
        let minutes = WINDOW_SECONDS / 60;
        return Err(Refusal::new(
            Code::TooManyAttempts,
            format!("too many sign-ins have failed. Wait {minutes} minutes."),
        ));
    }
    let result = verify();
    if result.as_ref().is_err_and(|refusal| matches!(refusal.code, Code::WrongPassword | Code::NoPassword)) {
        db.execute_sql("DELETE FROM {DBNICK}_mcp_attempt WHERE at <= ?", cells![now - WINDOW_SECONDS])?;
        db.execute_sql(
            "INSERT INTO {DBNICK}_mcp_attempt (login, address, at) VALUES (?, ?, ?)",
            cells![login, address, now],
        )?;
    }
    result
}

/// Exempts a known address, so that an attacker at other addresses cannot lock out the user.
fn has_signed_in_from(db: &Db, login: &str, address: &str) -> Result<bool, Refusal> {
    let sql = "SELECT 1 FROM {DBNICK}_mcp_log l JOIN {DBNICK}_user u ON u.id = l.user_id \
               WHERE u.login = ? AND l.address = ? LIMIT 1";
    Ok(db.query_first::<bool>(sql, cells![login, address])?.is_some())
}
