//! Identifies the secret values in `config.json`.

use melbis_wire::Secrets;
use serde_json::{Map, Value};

use crate::text::strip_bom;

const CREDENTIAL_KEYWORDS: [&str; 6] = ["PASS", "PASSWORD", "PIN", "KEY", "SECRET", "TOKEN"];

/// Every owner-defined key is secret. A vendor key is secret if it contains a credential keyword, which also
/// covers passwords that later builds add.
pub(super) fn is_secret_key(key: &str) -> bool {
    !key.starts_with("MELBIS_") || is_credential_key(key)
}

/// `CODE` counts only in vendor keys: `CURRENCY_CODE` is a setting, and `MELBIS_DEBUG_CODE` a credential.
fn is_credential_key(key: &str) -> bool {
    let is_vendor_key = key.starts_with("MELBIS_");
    key.to_ascii_uppercase()
        .split(['_', '-'])
        .any(|segment| CREDENTIAL_KEYWORDS.contains(&segment) || (is_vendor_key && segment == "CODE"))
}

pub(super) fn list_secrets(keys: &Map<String, Value>) -> Vec<String> {
    let mut secrets = Vec::new();
    for (key, value) in keys.iter().filter(|(key, _)| is_secret_key(key)) {
        collect_secrets(key, value, &mut secrets);
    }
    secrets
}

/// A short number or string, such as `"PER_PAGE": 20`, is a secret only if `key` is a credential key.
fn collect_secrets(key: &str, value: &Value, secrets: &mut Vec<String>) {
    let text = match value {
        Value::Object(fields) => {
            return fields.iter().for_each(|(key, value)| collect_secrets(key, value, secrets));
        }
        Value::Array(items) => return items.iter().for_each(|item| collect_secrets(key, item, secrets)),
        Value::Null | Value::Bool(_) => return,
        scalar => crate::php_json::to_text(scalar),
    };
    let is_flag = text.len() < 2 || ["true", "false"].iter().any(|flag| text.eq_ignore_ascii_case(flag));
    if !is_flag && (is_credential_key(key) || !Secrets::is_common_value(&text)) {
        secrets.push(text);
    }
}

/// Returns the secrets in the `bytes` of a `config.json`. Invalid JSON, which may be under repair, is parsed
/// line by line.
pub fn extract_secrets(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(strip_bom(bytes));
    let parse_line =
        |line: &str| serde_json::from_str(&format!("{{{}}}", line.trim_matches([' ', '\t', ',', '{', '}'])));
    match serde_json::from_str(&text) {
        Ok(keys) => list_secrets(&keys),
        Err(_) => text.lines().flat_map(parse_line).flat_map(|keys| list_secrets(&keys)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_not_secrets_and_nested_credentials_are() {
        let config = r#"{"MELBIS_DEBUG_CODE": "1234", "MELBIS_LANG": "en", "PER_PAGE": 20, "CURRENCY_CODE": "UAH",
            "USE_KEY": true, "SMS": "k7Qz9x", "BANK": {"pin": 42, "hosts": ["pay.example"]}}"#;
        assert_eq!(extract_secrets(config.as_bytes()), ["1234", "k7Qz9x", "42", "pay.example"]);
    }

    #[test]
    fn secrets_are_extracted_from_invalid_json() {
        let config = "{\r\n  \"MELBIS_DB_USER_PASS\": \"first\"\r\n  \"PAY_KEY\": \"second\",\r\n}";
        assert_eq!(extract_secrets(config.as_bytes()), ["first", "second"]);
    }
}
