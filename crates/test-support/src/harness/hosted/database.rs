//! A per-test database on a disposable MySQL server.

use std::sync::Mutex;

use melbis_demo::shop;
use melbis_store_db::{Db, MysqlSettings};
use melbis_wire::Nonce;
use mysql::prelude::Queryable;
use mysql::{Conn, Opts, OptsBuilder};

use super::{BareConnection, SqlError};

/// As on a real store, this account has no privileges on the system databases.
const USER: &str = "melbis";
const PASSWORD: &str = "melbis-test-password";

/// A database that is deleted on drop.
pub struct Database {
    /// `host:port`.
    server: String,
    name: String,
}

impl Database {
    /// Creates a database on the server at `MELBIS_TEST_MYSQL`.
    pub fn create_on_default_server() -> Self {
        let hint = "run `cargo xtask test`, or set MELBIS_TEST_MYSQL to the host:port of a disposable MySQL";
        Self::create_on_server(&std::env::var("MELBIS_TEST_MYSQL").expect(hint))
    }

    pub fn create_on_server(server: &str) -> Self {
        static SERVERS_WITH_ACCOUNT: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let database =
            Self { server: server.into(), name: format!("melbis_{}", &Nonce::new_random().as_str()[..12]) };
        let (mut root_connection, mut servers_with_account) =
            (database.connect_as_root().unwrap(), SERVERS_WITH_ACCOUNT.lock().unwrap());
        if !servers_with_account.contains(&database.server) {
            let account = format!("{USER}@'127.0.0.1'");
            root_connection
                .query_drop(format!("CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{PASSWORD}'"))
                .unwrap();
            root_connection.query_drop(format!(r"GRANT ALL ON `melbis\_%`.* TO {account}")).unwrap();
            servers_with_account.push(server.into());
        }
        root_connection
            .query_drop(format!("CREATE DATABASE {} CHARACTER SET utf8mb4", database.name))
            .unwrap();
        database
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Connects as `root`, with this database selected.
    pub fn connect_bare(&self) -> Result<BareConnection, SqlError> {
        let mut connection = self.connect_as_root()?;
        connection.select_db(&self.name)?;
        Ok(BareConnection(connection))
    }

    /// Connects with the store's account, whose connections the engine can see in the process list.
    pub fn connect_as_storefront(&self) -> Result<BareConnection, SqlError> {
        let url = format!("mysql://{}/{}?prefer_socket=false", self.server, self.name);
        let options = OptsBuilder::from_opts(Opts::from_url(&url).map_err(mysql::Error::from)?);
        Ok(BareConnection(Conn::new(options.user(Some(USER)).pass(Some(PASSWORD)))?))
    }

    pub(super) fn to_config(&self) -> shop::Database<'_> {
        shop::Database::MySql { address: &self.server, name: &self.name, user: USER, password: PASSWORD }
    }

    pub(super) fn open_db(&self) -> Db {
        let settings = MysqlSettings {
            time_zone: None,
            host: self.server.clone(),
            database: self.name.clone(),
            user: USER.into(),
            password: PASSWORD.into(),
            prefix: shop::PREFIX,
            command: String::new(),
        };
        Db::connect_mysql(&settings).unwrap()
    }

    fn connect_as_root(&self) -> mysql::Result<Conn> {
        Conn::new(format!("mysql://root@{}/?prefer_socket=false", self.server).as_str())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Ok(mut root_connection) = self.connect_as_root() else { return };
        // A statement that outlived its engine, or a lock acquired by the test, would block `DROP DATABASE`.
        let connection_ids =
            root_connection.exec("SELECT id FROM information_schema.processlist WHERE db = ?", (&self.name,));
        for id in connection_ids.unwrap_or_else(|_| Vec::<u64>::new()) {
            root_connection.query_drop(format!("KILL {id}")).ok();
        }
        root_connection.query_drop(format!("DROP DATABASE {}", self.name)).ok();
    }
}
