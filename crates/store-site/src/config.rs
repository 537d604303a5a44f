//! `config.json`: the store's settings and secrets.

mod backup_window;
mod ip_list;
mod secrets;

use std::fmt;

use jiff::civil::Time;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use melbis_wire::{Code, Refusal, TablePrefix};
use serde_json::{Map, Value};

pub use self::backup_window::BackupWindow;
pub use self::ip_list::IpList;
pub use self::secrets::extract_secrets;
use crate::text::strip_bom;
use crate::{Charsets, php_json};

pub(crate) const FILE_NAME: &str = "config.json";

/// The store's settings. An absent key defaults to its value in a new installation.
#[derive(Clone)]
pub struct Config {
    pub database: DatabaseSettings,
    pub time_zone: TimeZone,
    /// The encoding label of the storefront's pages, not normalized.
    pub charset: String,
    pub charsets: Charsets,
    pub language: String,
    /// The default template group.
    pub template: String,
    /// The site's URL path, with a `/` at both ends.
    pub root: String,
    pub is_cache_enabled: bool,
    pub is_user_log_enabled: bool,
    pub ip_list: IpList,
    pub backup_window: Option<BackupWindow>,
    pub access_code: Option<String>,
    pub debug_code: Option<String>,
    values: ConfigValues,
}

/// The connection settings of the store's MySQL database.
#[derive(Clone)]
pub struct DatabaseSettings {
    /// `host` or `host:port`.
    pub host: String,
    pub user: String,
    pub password: String,
    pub name: String,
    pub prefix: TablePrefix,
    /// SQL to run on every new connection.
    pub command: Option<String>,
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        // Parse as a `Value` first: a type mismatch error would quote the input, which may be a secret.
        let values = match serde_json::from_slice(strip_bom(bytes)) {
            Ok(Value::Object(values)) => ConfigValues(values),
            Ok(_) => return Err(build_config_error("it is not a JSON object")),
            Err(error) => return Err(build_config_error(format_args!("it is not valid JSON ({error})"))),
        };
        Ok(Self {
            database: values.parse_database_settings()?,
            time_zone: values.parse_time_zone()?,
            charset: values.get_text_or("MELBIS_CHARSET", "UTF-8"),
            charsets: Charsets::new(
                &values.get_text_or("MELBIS_CHARSET", ""),
                &values.get_text_or("MELBIS_DESKTOP_CHARSET", ""),
            ),
            language: values.get_text_or("MELBIS_LANG", "en"),
            template: values.get_text_or("MELBIS_TEMPLATE", "default"),
            root: match values.get_text_or("MELBIS_ROOT", "/").trim_matches('/') {
                "" => "/".to_owned(),
                inner => format!("/{inner}/"),
            },
            is_cache_enabled: values.parse_flag("MELBIS_CACHE", true)?,
            is_user_log_enabled: values.parse_flag("MELBIS_USER_LOG", false)?,
            ip_list: IpList::parse(&values.get_text_or("MELBIS_IP_LIST", "")),
            backup_window: values.parse_backup_window()?,
            access_code: values.get_text("MELBIS_ACCESS_CODE"),
            debug_code: values.get_text("MELBIS_DEBUG_CODE"),
            values,
        })
    }

    /// Formats `timestamp` as `YYYY-MM-DD HH:MM:SS` in the store's time zone.
    pub fn format_timestamp(&self, timestamp: jiff::Timestamp) -> String {
        self.time_zone.to_datetime(timestamp).strftime("%Y-%m-%d %H:%M:%S").to_string()
    }

    /// Returns the values that must be redacted, including those of owner-defined keys.
    pub fn list_secrets(&self) -> Vec<String> {
        secrets::list_secrets(&self.values.0)
    }

    /// Returns every key and value in file order, with each secret replaced by `<hidden>`.
    pub fn iter_redacted(&self) -> impl Iterator<Item = (String, String)> {
        self.values.0.iter().filter(|(key, _)| !key.starts_with("MELBIS_TIME_ZONE_")).map(|(key, value)| {
            let format_flag = |is_enabled| if is_enabled { "True" } else { "False" }.to_owned();
            let display_value = match key.as_str() {
                "MELBIS_CACHE" => format_flag(self.is_cache_enabled),
                "MELBIS_USER_LOG" => format_flag(self.is_user_log_enabled),
                key if secrets::is_secret_key(key) => "<hidden>".to_owned(),
                _ => php_json::to_text(value),
            };
            (key.clone(), display_value)
        })
    }
}

pub(crate) fn build_config_error(cause: impl fmt::Display) -> Refusal {
    Refusal::new(
        Code::StoreBroken,
        format!(
            "the store's {FILE_NAME} cannot be used: {cause}. The owner must fix the file on the server, or \
             save the Installation window of the Melbis desktop application again."
        ),
    )
}

#[derive(Clone)]
struct ConfigValues(Map<String, Value>);

impl ConfigValues {
    /// `None` if the key is absent or empty.
    fn get_text(&self, key: &str) -> Option<String> {
        self.0.get(key).map(php_json::to_text).filter(|text| !text.is_empty())
    }

    fn get_text_or(&self, key: &str, default: &str) -> String {
        self.get_text(key).unwrap_or_else(|| default.to_owned())
    }

    /// Older stores use the strings `True` and `False`.
    fn parse_flag(&self, key: &str, default: bool) -> Result<bool, Refusal> {
        match self.get_text(key).map(|text| text.trim().to_ascii_lowercase()).as_deref() {
            None => Ok(default),
            Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            Some(_) => Err(build_config_error(format_args!("{key} is neither true nor false"))),
        }
    }

    fn parse_database_settings(&self) -> Result<DatabaseSettings, Refusal> {
        let prefix =
            TablePrefix::parse(&self.get_text_or("MELBIS_DB_NICK", TablePrefix::DEFAULT.as_str()))
                .ok_or_else(|| build_config_error("MELBIS_DB_NICK may contain only A-Z, a-z, 0-9 and _"))?;
        Ok(DatabaseSettings {
            host: self.get_text_or("MELBIS_DB_HOST_NAME", "localhost"),
            user: self.get_text_or("MELBIS_DB_USER_NAME", "melbis"),
            password: self.get_text_or("MELBIS_DB_USER_PASS", ""),
            name: self.get_text_or("MELBIS_DB_NAME", "melbis"),
            prefix,
            command: self.get_text("MELBIS_DB_COMMAND"),
        })
    }

    fn parse_time_zone(&self) -> Result<TimeZone, Refusal> {
        let Some(name) = self.get_text("MELBIS_TIME_ZONE") else { return Ok(TimeZone::UTC) };
        // The system database would list its entire directory on every request.
        TimeZoneDatabase::bundled().get(name.trim()).map_err(|_| {
            build_config_error(format_args!("MELBIS_TIME_ZONE is not a known time zone ({name})"))
        })
    }

    fn parse_backup_window(&self) -> Result<Option<BackupWindow>, Refusal> {
        let get_time = |key| {
            let parse = |text: String| {
                let parse_with_format = |format| Time::strptime(format, text.trim());
                parse_with_format("%H:%M:%S").or_else(|_| parse_with_format("%H:%M"))
            };
            let build_error = |_| build_config_error(format_args!("{key} is not a time such as 05:00:00"));
            self.get_text(key).map(parse).transpose().map_err(build_error)
        };
        let times = get_time("MELBIS_BACKUP_TIME_BEGIN")?.zip(get_time("MELBIS_BACKUP_TIME_END")?);
        Ok(times.filter(|(begin, end)| begin != end).map(|(begin, end)| BackupWindow { begin, end }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(json: &str) -> Config {
        Config::parse(json.as_bytes()).unwrap()
    }

    #[test]
    fn legacy_config_with_bom_and_crlf_is_parsed() {
        let config = parse_config(
            "\u{feff}{\r\n\"MELBIS_DB_HOST_NAME\": \"db:3307\", \"MELBIS_CACHE\": \"False\",\r\n\
             \"MELBIS_USER_LOG\": \"True\", \"MELBIS_ROOT\": \"/shop\", \"MELBIS_TIME_ZONE\": \"Europe/Kiev\",\
             \"MELBIS_BACKUP_TIME_BEGIN\": \"5:00:00\", \"MELBIS_BACKUP_TIME_END\": \"05:30\"}",
        );
        assert_eq!(config.database.host, "db:3307");
        assert_eq!(
            (config.is_cache_enabled, config.is_user_log_enabled, config.root.as_str()),
            (false, true, "/shop/")
        );
        assert_eq!(config.backup_window.unwrap().to_string(), "05:00:00 - 05:30:00");
        assert_eq!(config.access_code, None);
    }

    #[test]
    fn secrets_are_listed_and_redacted() {
        let config = parse_config(
            r#"{"MELBIS_DB_USER_PASS": "p1", "MELBIS_DEBUG_CODE": "", "MELBIS_LANG": "en", "PAY_KEY": 42}"#,
        );
        assert_eq!(config.list_secrets(), ["p1", "42"]);
        let display_values: Vec<_> = config.iter_redacted().map(|(_, value)| value).collect();
        assert_eq!(display_values, ["<hidden>", "<hidden>", "en", "<hidden>"]);
    }

    #[test]
    fn invalid_config_error_names_cause_and_omits_secrets() {
        for (json, cause) in [
            (r#"{"MELBIS_DB_USER_PASS": "hush",}"#, "line 1 column 32"),
            (r#""hush""#, "not a JSON object"),
            (r#"{"MELBIS_CACHE": "hush"}"#, "MELBIS_CACHE"),
            (r#"{"MELBIS_DB_NICK": "hush`"}"#, "MELBIS_DB_NICK"),
            (r#"{"MELBIS_TIME_ZONE": "Mars/Base"}"#, "Mars/Base"),
        ] {
            let message = Config::parse(json.as_bytes()).err().unwrap().message;
            assert!(message.contains(cause) && !message.contains("hush"), "{message}");
        }
    }
}
