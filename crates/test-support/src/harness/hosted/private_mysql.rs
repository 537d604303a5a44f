//! A MySQL server for one test or benchmark, which may restart it or change its global settings.

use tempfile::TempDir;

use super::{Database, Port};
use crate::{Mysql, MysqlOptions};

pub struct PrivateMysql {
    /// Declared first, so that the server stops before its directory and port are released.
    pub server: Mysql,
    _data_directory: TempDir,
    _port: Port,
}

impl PrivateMysql {
    /// Starts the executable at `MELBIS_TEST_MYSQLD`, or else the `mysqld` on the `PATH`.
    pub fn start_server(options: MysqlOptions) -> Self {
        let mysqld = std::env::var_os("MELBIS_TEST_MYSQLD").unwrap_or("mysqld".into());
        // MySQL cannot start in a hidden directory, and the default prefix starts with a dot.
        let (data_directory, port) = (TempDir::with_prefix("mysql-").unwrap(), Port::reserve_loopback());
        let server =
            Mysql::start_with_options(mysqld.as_ref(), data_directory.path(), port.get_address(), options);
        Self { server: server.unwrap(), _data_directory: data_directory, _port: port }
    }

    pub fn create_database(&self) -> Database {
        Database::create_on_server(&self.server.format_address())
    }
}
