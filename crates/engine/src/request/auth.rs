//! Authentication and authorization. The engine trusts no client, so every request passes these checks.

use std::net::IpAddr;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use melbis_store_db::{Db, cells};
use melbis_store_site::Marker;
use melbis_wire::{Code, Digest, Envelope, Refusal, SignedHeaders, TokenInfo};

use super::rate_limit;
use crate::context::{ReadContext, User};
use crate::handler::Route;

const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(10);
const BACKUP_WARNING_PERIOD: SignedDuration = SignedDuration::from_mins(30);
/// The length of the login and topic columns in the engine's tables.
const MAX_NAME_CHARS: usize = 100;

/// Validates the hostname, field lengths and timestamp of `envelope`, without database access.
pub(crate) fn check_envelope(envelope: &Envelope, host_header: &str) -> Result<(), Refusal> {
    let hostname = host_header
        .rsplit_once(':')
        .filter(|(_, port)| !port.ends_with(']'))
        .map_or(host_header, |(hostname, _)| hostname);
    if !hostname.eq_ignore_ascii_case(&envelope.host) {
        return Err(Refusal::new(
            Code::BadRequest,
            format!(
                "the request is signed for {:.100} and reached {hostname:.100}. Check the store's address, \
                 and that its proxy forwards the Host header.",
                envelope.host
            ),
        ));
    }
    let fields = [("login", &envelope.login), ("topic", &envelope.topic), ("command", &envelope.command)];
    for (field, value) in fields {
        let char_count = value.chars().count();
        if char_count > MAX_NAME_CHARS {
            return Err(Refusal::new(
                Code::BadRequest,
                format!("{field} has {char_count} characters; the maximum is {MAX_NAME_CHARS}."),
            ));
        }
    }
    let now = Timestamp::now();
    if now.duration_since(envelope.time).abs() > CLOCK_TOLERANCE {
        return Err(Refusal::new(
            Code::LicenceDate,
            format!(
                "the request is dated {:.0}, but the store's time is {now:.0}. The user must correct this \
                 computer's clock.",
                envelope.time
            ),
        ));
    }
    Ok(())
}

/// Verifies the signature, rejects a replayed nonce, and returns the user who signed the request.
pub(crate) fn authenticate_user(
    db: &Db,
    signed_headers: &SignedHeaders,
    envelope: &Envelope,
    address: IpAddr,
) -> Result<User, Refusal> {
    let user = rate_limit::with_rate_limit(db, &envelope.login, address, || {
        User::find_signer(db, &envelope.login, signed_headers)
    })?;
    // Web servers that share a database may have clock skew, so the nonce expires after twice the tolerance.
    let expires_at = envelope.time.as_second() + 2 * CLOCK_TOLERANCE.as_secs();
    if !db.insert_if_absent(
        "{DBNICK}_mcp_nonce (nonce, expires)",
        cells![envelope.nonce.as_str(), expires_at],
    )? {
        return Err(Refusal::new(
            Code::Replayed,
            "the request's nonce was already used. Sign a new request.",
        ));
    }
    Ok(user)
}

/// Checks that the authenticated user may run the command now, and returns its route.
pub(crate) fn authorize_request(
    context: &ReadContext,
    route: Option<&'static Route>,
) -> Result<&'static Route, Refusal> {
    if context.user.is_blocked {
        return Err(Refusal::new(
            Code::AccessDenied,
            format!("{} is blocked. The owner can unblock the user.", context.user.login),
        ));
    }
    if !context.user.is_administrator() && !context.config.ip_list.allows_address(context.address) {
        let address = context.address;
        return Err(Refusal::new(
            Code::IpBlocked,
            format!("{address} is not in the store's IP list. The owner can add it."),
        ));
    }
    if context.site.has_marker(Marker::ShopLock) {
        return Err(Refusal::new(
            Code::ShopIsLock,
            "the store is locked (shop.lock). Wait until the owner unlocks it.",
        ));
    }
    check_backup_window(context)?;
    if !context.site.has_marker(Marker::DemoMode) {
        check_licence(context.envelope)?;
    }
    let route = route.ok_or_else(|| {
        let name = &context.envelope.command;
        Refusal::new(
            Code::VersionServer,
            format!("this engine has no command {name}. The owner must run `melbis-mcp install` again."),
        )
    })?;
    route.permission.map_or(Ok(()), |permission| context.require_permission(permission))?;
    Ok(route)
}

fn check_backup_window(context: &ReadContext) -> Result<(), Refusal> {
    let Some(window) = context.config.backup_window else { return Ok(()) };
    if window.contains(context.get_local_time().time()) {
        return Err(Refusal::new(
            Code::BackupTime,
            format!("{window} (store time) is the backup window. Wait until it ends."),
        ));
    }
    if window.get_time_until_begin(context.get_local_time().time()) < BACKUP_WARNING_PERIOD {
        context.add_warning(format!(
            "BACKUP_SOON: the store rejects all requests in {window} (store time). Finish before then."
        ));
    }
    Ok(())
}

/// A token's content is opaque, so this checks only that it is non-empty and that its name is valid.
fn check_licence(envelope: &Envelope) -> Result<(), Refusal> {
    let login = &envelope.login;
    let hint =
        "Only the Melbis desktop application issues tokens: the user must open this store in it today.";
    let Some(token) = &envelope.token else {
        return Err(Refusal::new(
            Code::LicenceNone,
            format!("there is no licence token for {login} today. {hint}"),
        ));
    };
    // Accept the current date of any time zone from UTC-12 to UTC+14.
    let days = [-12, 0, 14].map(|hours| {
        (envelope.time + SignedDuration::from_hours(hours)).to_zoned_datetime(TimeZone::UTC).date()
    });
    if token.digest == Digest::from_content([])
        || !days.iter().any(|&day| TokenInfo::is_valid_name(&token.name, login, day))
    {
        let name = &token.name;
        return Err(Refusal::new(
            Code::LicenceError,
            format!("{name:.200} is empty, or is not {login}'s for today. {hint}"),
        ));
    }
    Ok(())
}
