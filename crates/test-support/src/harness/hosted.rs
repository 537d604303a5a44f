//! The demo shop on a production-like stack: MySQL with MyISAM, and Apache with PHP behind nginx with TLS.

mod apache;
mod bare_connection;
mod database;
mod private_mysql;
mod service;
mod web;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use melbis_demo::shop;
use melbis_engine::gateway;
use melbis_engine_client::{Account, Address, GATEWAY_ENDPOINT, TokenFolder};
use melbis_session::Connection;
use melbis_store_db::Db;
use melbis_wire::Key;

pub use apache::Apache;
pub use bare_connection::{BareConnection, SqlError};
pub use database::Database;
pub use private_mysql::PrivateMysql;
pub use service::{Port, Service, wait_for_start};
pub use web::WebStack;

/// The password of every user.
pub const PASSWORD: &str = "tulip-42 пароль";

/// The servers, database and store directory of one test. The site has no `admin.here`.
pub struct HostedStore {
    pub web: WebStack,
    pub database: Database,
    root: PathBuf,
    keys: [(&'static str, Key); 2],
}

impl HostedStore {
    pub(super) fn start_servers(root: &Path, database: Database, apache_count: usize) -> Self {
        let site = root.join("site");
        fs::create_dir(&site).unwrap();
        shop::write_site(&site, &database.to_config()).unwrap();
        fs::remove_file(site.join("admin.here")).ok();
        let web = WebStack::start_servers(&site, apache_count);
        let address = Address::parse(&web.get_url()).unwrap();
        let keys = shop::LOGINS.map(|login| (login, Key::derive(login, address.get_authority(), PASSWORD)));
        shop::seed_database(
            &database.open_db(),
            &keys.each_ref().map(|(login, key)| (*login, key.to_public_key())),
        )
        .unwrap();
        let hosted = Self { web, database, root: root.into(), keys };
        fs::write(hosted.get_password_path(), PASSWORD).unwrap();
        hosted
    }

    /// Installs the gateway as `install` does, but symlinks the large engine executable instead of copying it.
    pub fn symlink_engine(&self) {
        let directory = self.root.join("site").join(gateway::DIRECTORY);
        for (path, content) in gateway::list_files() {
            write_file(&directory.join(path), content);
        }
        std::os::unix::fs::symlink(
            super::find_executable("melbis-engine"),
            directory.join(gateway::EXECUTABLE_PATH),
        )
        .unwrap();
    }

    /// Writes the local files that `login` and the Melbis desktop application create.
    pub(super) fn write_login_files(&self) {
        let directory = self.root.join("local");
        let connection = Connection {
            address: Address::parse(&self.web.get_url()).unwrap(),
            login: Some("admin".into()),
            endpoint: GATEWAY_ENDPOINT.into(),
            access_code: None,
            max_file_size: Connection::DEFAULT_MAX_FILE_SIZE,
        };
        connection.save_settings(&directory).unwrap();
        let shop_list =
            format!("[Stores]\nLast={0}\n[Store1]\nName=Leaf & Bean\nFolder={0}\n", directory.display());
        write_file(&self.root.join("home/ShopList.ini"), shop_list);
        shop::LOGINS.into_iter().for_each(|login| self.write_token(login));
    }

    /// Returns the directory of licence tokens.
    pub fn get_token_directory(&self) -> PathBuf {
        self.root.join("local/tokens")
    }

    /// Writes a placeholder token for `login` for today, and for tomorrow if midnight is within an hour.
    pub fn write_token(&self, login: &str) {
        for time in [Timestamp::now(), Timestamp::now() + SignedDuration::from_hours(1)] {
            write_file(
                &self.get_token_directory().join(format!("{login}-{}.lic", time.strftime("%Y-%m-%d"))),
                "placeholder",
            );
        }
    }

    /// Returns the path of a file that contains [`PASSWORD`].
    pub fn get_password_path(&self) -> PathBuf {
        self.root.join("password")
    }

    /// Builds an account for the client library. It connects directly to Apache, because one process
    /// cannot trust a separate certificate for each test.
    pub fn build_account(&self, login: &str) -> Account {
        let (_, key) =
            self.keys.iter().find(|(key_login, _)| *key_login == login).expect("login must be a demo user");
        Account {
            address: Address::parse(&self.web.get_apache_address().to_string()).unwrap(),
            endpoint: GATEWAY_ENDPOINT.into(),
            login: login.into(),
            key: key.clone(),
            tokens: Arc::new(TokenFolder::new(self.get_token_directory())),
        }
    }

    /// Waits until exactly `expected_count` statements of this store are inside `SLEEP()`.
    pub fn wait_for_sleeping_statements(&self, expected_count: u32) {
        self.wait_for_connections("state = 'User sleep'", expected_count);
    }

    /// Waits until exactly `expected_count` connections to this store's database are open.
    pub fn wait_for_connection_count(&self, expected_count: u32) {
        self.wait_for_connections("id <> CONNECTION_ID()", expected_count);
    }

    fn wait_for_connections(&self, condition: &str, expected_count: u32) {
        let db = self.open_db();
        let sql = format!(
            "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND {condition}"
        );
        super::wait_until(&format!("{expected_count} connections have {condition}"), || {
            db.query_first(&sql, &[]).unwrap() == Some(expected_count)
        });
    }

    pub(super) fn open_db(&self) -> Db {
        self.database.open_db()
    }
}

fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
