//! A temporary MySQL server on loopback, with no root password.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::shell::{self, build_command};

/// A default store's settings come first. The rest isolate the server.
const SETTINGS: &str = "--no-defaults --user=root --concurrent-insert=2 \
    --bind-address=127.0.0.1 --mysqlx=OFF --socket=socket --log-error=errors.log --max-connections=500 \
    --performance-schema=OFF --innodb-use-native-aio=OFF";
/// These trade durability for speed.
const NO_FLUSH_SETTINGS: &str = "--sync-binlog=0 --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF \
    --innodb-flush-method=nosync --innodb-file-per-table=OFF --innodb-stats-persistent=OFF \
    --innodb-log-writer-threads=OFF";
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// The default is the fastest server: no binary log, and no flushes to disk.
#[derive(Clone, Copy, Default)]
pub struct MysqlOptions {
    pub has_binary_log: bool,
    pub has_flushes: bool,
    /// The IANA name of the server's system time zone.
    pub time_zone: Option<&'static str>,
}

impl MysqlOptions {
    fn format_arguments(self) -> String {
        let binary_log = if self.has_binary_log { "" } else { "--skip-log-bin" };
        let flushes = if self.has_flushes { "" } else { NO_FLUSH_SETTINGS };
        format!("{SETTINGS} {binary_log} {flushes}")
    }
}

/// Stops the server and removes its data when dropped.
pub struct Mysql {
    launch_command: Command,
    server: Child,
    address: SocketAddr,
    data_directory: PathBuf,
}

impl Mysql {
    /// Deletes the contents of `data_directory` first. The server is killed when the calling thread exits.
    pub fn start_server(mysqld: &Path, data_directory: &Path, address: SocketAddr) -> Result<Self> {
        Self::start_with_options(mysqld, data_directory, address, MysqlOptions::default())
    }

    pub(crate) fn start_with_options(
        mysqld: &Path,
        data_directory: &Path,
        address: SocketAddr,
        options: MysqlOptions,
    ) -> Result<Self> {
        let arguments = options.format_arguments();
        if data_directory.exists() {
            fs::remove_dir_all(data_directory)?;
        }
        fs::create_dir_all(data_directory)?;
        shell::run_command(
            build_command(mysqld, &arguments)
                .arg("--initialize-insecure")
                .arg("--datadir")
                .arg(data_directory),
        )?;
        // MySQL ignores Ctrl-C, so the parent-death signal kills it.
        let mut launch_command = build_command("setpriv", "--pdeathsig KILL");
        launch_command
            .arg(mysqld)
            .envs(options.time_zone.map(|name| ("TZ", name)))
            .args(arguments.split_whitespace())
            .arg(format!("--port={}", address.port()));
        let server = launch_command.arg("--datadir").arg(data_directory).spawn()?;
        let mut mysql = Self { launch_command, server, address, data_directory: data_directory.into() };
        mysql.wait_until_ready()?;
        Ok(mysql)
    }

    /// Stops the server with SIGTERM, as a service manager does, and starts it again.
    pub fn restart_server(&mut self) -> Result<()> {
        build_command("kill", "-s TERM").arg(self.server.id().to_string()).status()?;
        let status = self.server.wait()?;
        ensure!(status.success(), "MySQL did not stop cleanly ({status})");
        fs::write(self.get_log_path(), "")?;
        self.server = self.launch_command.spawn()?;
        self.wait_until_ready()
    }

    /// `host:port`.
    pub fn format_address(&self) -> String {
        self.address.to_string()
    }

    fn get_log_path(&self) -> PathBuf {
        self.data_directory.join("errors.log")
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let start = Instant::now();
        loop {
            let log = fs::read_to_string(self.get_log_path())?;
            if log.contains("ready for connections") {
                return Ok(());
            }
            let is_starting = self.server.try_wait()?.is_none() && start.elapsed() < START_TIMEOUT;
            ensure!(is_starting, "MySQL did not start:\n{log}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Mysql {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
        let _ = fs::remove_dir_all(&self.data_directory);
    }
}
