//! A store directory's connection settings: the vendor's `Shop.ini`, overridden by `mcp/connection.ini`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use melbis_engine_client::{Account, Address, TokenFolder, TokenSource, VENDOR_ENDPOINT};
use melbis_wire::{Code, Key, Refusal, TokenInfo};

use crate::ini::{self, IniFile};
use crate::write_atomically;

const CONNECTION_FILE: &str = "mcp/connection.ini";
const VENDOR_FILE: &str = "Shop.ini";
const SECTION: &str = "Connection";

/// A store's address and login settings.
#[derive(Clone)]
pub struct Connection {
    pub address: Address,
    pub login: Option<String>,
    /// The engine's path relative to `address`.
    pub endpoint: String,
    pub access_code: Option<String>,
    /// The maximum total size of the files in one request, in bytes.
    pub max_file_size: u64,
}

impl Connection {
    pub const DEFAULT_MAX_FILE_SIZE: u64 = 8192 << 10;

    /// Reads the settings of the store in `store_directory`.
    pub fn load_settings(store_directory: &Path) -> Result<Self, Refusal> {
        let read_file =
            |name| IniFile::read_optional(&store_directory.join(name), Code::NoShopIni).transpose();
        let files: Vec<_> =
            [CONNECTION_FILE, VENDOR_FILE].into_iter().filter_map(read_file).collect::<Result<_, _>>()?;
        let find = |section, key| {
            let find_in_file =
                |file| IniFile::get_value(file, section, key).map(|value| Some((file, value?))).transpose();
            files.iter().find_map(find_in_file).transpose()
        };
        let get_value = |key| Ok::<_, Refusal>(find(SECTION, key)?.map(|(_, text)| text));

        let (file, url) = find(SECTION, "Url")?.ok_or_else(|| {
            let missing = if files.is_empty() { "neither of" } else { "no [Connection] Url in" };
            Refusal::new(
                Code::NoShopIni,
                format!(
                    "{} has {missing} {VENDOR_FILE} and {CONNECTION_FILE}. Run `melbis-mcp login` for this \
                     store.",
                    store_directory.display()
                ),
            )
        })?;
        let max_file_size = match find("DataTransfer", "MaxFileSize")? {
            None => Self::DEFAULT_MAX_FILE_SIZE,
            Some((file, text)) => match text.parse::<u32>() {
                Ok(kilobytes @ 1..) => u64::from(kilobytes) << 10,
                _ => {
                    return Err(file.build_parse_error(format!(
                        "MaxFileSize is `{text}`, not a positive integer in KB"
                    )));
                }
            },
        };
        Ok(Self {
            address: Address::parse(&url)
                .map_err(|refusal| file.build_parse_error(refusal.message.trim_end_matches('.')))?,
            login: get_value("Login")?,
            endpoint: get_value("Endpoint")?.unwrap_or_else(|| VENDOR_ENDPOINT.into()),
            access_code: get_value("AccessCode")?,
            max_file_size,
        })
    }

    /// Writes `mcp/connection.ini`. The vendor's `Shop.ini` is never written.
    pub fn save_settings(&self, store_directory: &Path) -> Result<(), Refusal> {
        // A copy of the vendor's access code would override a new one that the desktop application stores.
        let vendor_file =
            IniFile::read_optional(&store_directory.join(VENDOR_FILE), Code::NoShopIni).ok().flatten();
        let vendor_code = vendor_file.and_then(|file| file.get_value(SECTION, "AccessCode").ok()?);
        let override_code = self.access_code.as_deref().filter(|_| self.access_code != vendor_code);
        let values = [
            ("Url", &*self.address.to_string()),
            ("Login", self.login.as_deref().unwrap_or_default()),
            ("Endpoint", &self.endpoint),
            ("AccessCode", override_code.unwrap_or_default()),
        ];
        write_atomically(
            &store_directory.join(CONNECTION_FILE),
            ini::format_section(SECTION, &values)?.as_bytes(),
        )
    }

    /// Whether `store_directory` contains a connection settings file.
    pub fn is_store_directory(store_directory: &Path) -> bool {
        [CONNECTION_FILE, VENDOR_FILE].iter().any(|name| store_directory.join(name).exists())
    }

    /// Whether the Melbis desktop application created `directory`, and so writes its tokens there.
    pub fn is_desktop_app_directory(directory: &Path) -> bool {
        directory.join(VENDOR_FILE).exists()
    }

    /// Lists the expected keys that the `Shop.ini` in `directory` lacks. The key names are undocumented.
    pub fn list_missing_vendor_keys(directory: &Path) -> Result<Vec<&'static str>, Refusal> {
        let file = IniFile::read_optional(&directory.join(VENDOR_FILE), Code::NoShopIni)?;
        let is_missing =
            |key: &&str| file.as_ref().is_some_and(|file| matches!(file.get_value(SECTION, key), Ok(None)));
        Ok(["Url", "Login"].into_iter().filter(is_missing).collect())
    }

    /// Creates the account of `login` on this store, with the tokens in `store_directory`.
    pub fn create_account(&self, store_directory: &Path, login: String, key: Key) -> Account {
        let tokens = LicenceSource {
            tokens: TokenFolder::new(store_directory.join("tokens")),
            store_directory: store_directory.into(),
            initial_connection: self.clone(),
        };
        Account {
            address: self.address.clone(),
            endpoint: self.endpoint.clone(),
            login,
            key,
            tokens: Arc::new(tokens),
        }
    }
}

struct LicenceSource {
    tokens: TokenFolder,
    store_directory: PathBuf,
    initial_connection: Connection,
}

impl TokenSource for LicenceSource {
    fn today(&self, login: &str) -> Option<TokenInfo> {
        self.tokens.today(login)
    }

    fn place(&self) -> String {
        let path = self.tokens.place();
        if Connection::is_desktop_app_directory(&self.store_directory) {
            return path;
        }
        format!(
            "{path}, but that is not the Melbis desktop application's directory for this store, as it has \
             no {VENDOR_FILE}. The user must run `melbis-mcp login` and `melbis-mcp setup` again, with \
             `--store DIR` set to the directory that has it"
        )
    }

    /// Rereads the settings, since the desktop application may store a new code while a session is open.
    fn access_code(&self) -> Option<String> {
        let current = Connection::load_settings(&self.store_directory)
            .ok()
            .filter(|settings| settings.address == self.initial_connection.address);
        current
            .and_then(|settings| settings.access_code)
            .or_else(|| self.initial_connection.access_code.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALID_INI: &str =
        "[Connection]\nUrl=tea.example\nLogin=продавец\nAccessCode=a;b#c\n[DataTransfer]\nMaxFileSize=64\n";

    fn load_and_format(shop_ini: &[u8]) -> Result<String, Refusal> {
        let directory = tempfile::Builder::new().prefix("Магазин чая").tempdir().unwrap();
        std::fs::write(directory.path().join(VENDOR_FILE), shop_ini).unwrap();
        let connection = Connection::load_settings(directory.path())?;
        Ok(format!(
            "{} {:?} {:?} {}",
            connection.address, connection.login, connection.access_code, connection.max_file_size
        ))
    }

    fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn shop_ini_parses_in_all_windows_encodings_and_line_endings() {
        let with_bom = format!("\u{feff}{}", VALID_INI.replace('\n', "\r\n"));
        let cp1251_section = encoding_rs::WINDOWS_1251.encode("[Files]\nFolder=D:\\Магазин\n").0;
        for content in [
            VALID_INI.into(),
            with_bom.clone().into_bytes(),
            VALID_INI.replace('\n', "\r").into_bytes(),
            encode_utf16(&with_bom, u16::to_le_bytes),
            encode_utf16(&with_bom, u16::to_be_bytes),
            VALID_INI.replace("[Connection]\nUrl=", "; note\n[CONNECTION]\n  url = ").into_bytes(),
            VALID_INI.replace("tea.example", "\"tea.example\"").into_bytes(),
            [&cp1251_section, VALID_INI.as_bytes()].concat(),
        ] {
            assert_eq!(
                load_and_format(&content).unwrap(),
                r#"https://tea.example Some("продавец") Some("a;b#c") 65536"#
            );
        }
    }

    #[test]
    fn saved_settings_do_not_override_renewed_shop_ini_access_code() {
        let directory = tempfile::tempdir().unwrap();
        let (directory, shop_ini) = (directory.path(), directory.path().join(VENDOR_FILE));
        std::fs::write(&shop_ini, VALID_INI).unwrap();
        Connection::load_settings(directory).unwrap().save_settings(directory).unwrap();
        std::fs::write(&shop_ini, VALID_INI.replace("a;b#c", "renewed")).unwrap();
        assert_eq!(Connection::load_settings(directory).unwrap().access_code.unwrap(), "renewed");
    }

    #[test]
    fn invalid_shop_ini_error_names_the_cause() {
        for (content, cause) in [
            (encoding_rs::WINDOWS_1251.encode(VALID_INI).0.into_owned(), "Login is not UTF-8"),
            (encode_utf16(VALID_INI, u16::to_le_bytes), "UTF-16 without a byte order mark"),
            (VALID_INI.replace("=64", "=8 MB").into_bytes(), "MaxFileSize is `8 MB`"),
            (VALID_INI.replace("Url", "Address").into_bytes(), "no [Connection] Url"),
            (VALID_INI.replace("[DataTransfer]", "[DataTransfer").into_bytes(), "line 5"),
        ] {
            let refusal = load_and_format(&content).unwrap_err();
            assert!(refusal.code == Code::NoShopIni && refusal.message.contains(cause), "{refusal}");
        }
    }
}
