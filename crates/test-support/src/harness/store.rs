//! An isolated store for one test.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use melbis_demo::{Demo, shop};
use melbis_engine_client::Client;
use melbis_session::{EmbeddedStore, canonicalize_path};
use melbis_store_db::{Cell, Db, quote_identifier};
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Agent;
#[cfg(target_os = "linux")]
use super::hosted::{Database, HostedStore};

pub struct Store {
    /// Declared first, so that the servers stop before `root` is deleted.
    #[cfg(target_os = "linux")]
    hosting: Option<HostedStore>,
    /// Replaces the `melbis-mcp` of this build.
    executable: Option<PathBuf>,
    /// Whether opening the database leaves its format at 1, which every build accepts.
    keeps_first_format: bool,
    root: TempDir,
}

impl Store {
    /// Creates the demo shop on the backend that `MELBIS_TEST_STORE` selects.
    #[expect(clippy::new_without_default, reason = "it starts servers, which `default` would not suggest")]
    pub fn new() -> Self {
        match std::env::var("MELBIS_TEST_STORE").as_deref() {
            Err(_) | Ok("demo") => Self::new_demo(),
            #[cfg(target_os = "linux")]
            Ok("hosted") => Self::new_hosted(),
            Ok(other) => panic!("MELBIS_TEST_STORE is {other}; it can be demo or, on Linux, hosted"),
        }
    }

    /// Creates a temporary directory without a store.
    pub fn new_empty() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            hosting: None,
            executable: None,
            keeps_first_format: false,
            root: TempDir::new().unwrap(),
        }
    }

    /// Creates the demo shop on MySQL behind Apache and TLS, with the engine installed and the user logged in.
    #[cfg(target_os = "linux")]
    pub fn new_hosted() -> Self {
        Self::new_hosted_on(Database::create_on_default_server(), 1)
    }

    /// Like [`Store::new_hosted`], in `database` and with `apache_count` Apache instances.
    #[cfg(target_os = "linux")]
    pub fn new_hosted_on(database: Database, apache_count: usize) -> Self {
        let store = Self::start_hosting(database, apache_count);
        store.hosting().symlink_engine();
        store.hosting().write_login_files();
        store
    }

    /// Creates the hosted shop in its state before `install` and `login`.
    #[cfg(target_os = "linux")]
    pub fn new_hosted_without_engine() -> Self {
        Self::start_hosting(Database::create_on_default_server(), 1)
    }

    #[cfg(target_os = "linux")]
    fn start_hosting(database: Database, apache_count: usize) -> Self {
        let store = Self::new_empty();
        Self { hosting: Some(HostedStore::start_servers(&store.root(), database, apache_count)), ..store }
    }

    /// Returns the web servers, or `None` if the store is not hosted.
    #[cfg(target_os = "linux")]
    pub fn get_web_stack(&self) -> Option<&super::hosted::WebStack> {
        self.hosting.as_ref().map(|hosting| &hosting.web)
    }

    /// Returns the hosting environment. Panics if the store is not hosted.
    #[cfg(target_os = "linux")]
    #[track_caller]
    pub fn hosting(&self) -> &HostedStore {
        self.hosting.as_ref().expect("the store must be hosted")
    }

    /// Creates the demo shop on SQLite, with the engine in the server's process.
    pub fn new_demo() -> Self {
        let store = Self::new_empty();
        Demo::new(&store.root()).get_connection_params(None).unwrap();
        store
    }

    /// Lets an older build open the database.
    pub fn with_first_format(mut self) -> Self {
        self.keeps_first_format = true;
        self.open_db();
        self
    }

    /// Serves the store with another build of `melbis-mcp`, and installs that build's engine if it is hosted.
    pub fn with_executable(mut self, executable: &Path) -> Self {
        self.executable = Some(executable.into());
        let gateway_directory = self.get_site_root().join(melbis_engine::gateway::DIRECTORY);
        if gateway_directory.join(melbis_engine::gateway::EXECUTABLE_PATH).exists() {
            std::fs::remove_dir_all(gateway_directory).unwrap();
            let output =
                self.build_command().args(["install", "--root"]).arg(self.get_site_root()).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        self
    }

    /// Returns the directory that contains all files of this test.
    pub fn root(&self) -> PathBuf {
        canonicalize_path(self.root.path())
    }

    pub fn get_site_root(&self) -> PathBuf {
        self.root().join("site")
    }

    /// Returns the engine processes that are running behind this store's gateway.
    #[cfg(target_os = "linux")]
    pub fn find_engines(&self) -> Vec<super::Process> {
        super::Process::find_by_path(&self.get_site_root().join(melbis_engine::gateway::DIRECTORY))
    }

    /// Returns the store directory on the user's computer.
    pub fn get_store_directory(&self) -> PathBuf {
        self.root().join("local")
    }

    /// Opens a direct database connection, as the Melbis desktop application or the storefront does.
    pub fn open_db(&self) -> Db {
        let db = self.open_migrated_db();
        if self.keeps_first_format {
            db.execute_sql("UPDATE {DBNICK}_mcp_state SET format = 1", &[]).unwrap();
        }
        db
    }

    fn open_migrated_db(&self) -> Db {
        #[cfg(target_os = "linux")]
        if let Some(hosting) = &self.hosting {
            return hosting.open_db();
        }
        Db::open_sqlite(&self.root().join("store.sqlite"), shop::PREFIX).unwrap()
    }

    /// Runs `statement` directly on the database, bypassing the engine.
    #[track_caller]
    pub fn run_sql(&self, statement: &str) {
        self.open_db().execute_sql(statement, &[]).unwrap();
    }

    /// Builds a `melbis-mcp` command without arguments, isolated from this machine's settings.
    pub fn build_command(&self) -> Command {
        let mut command =
            Command::new(self.executable.clone().unwrap_or_else(|| super::find_executable("melbis-mcp")));
        command.current_dir(self.root()).env("MELBIS_HOME", self.root().join("home"));
        command.env_remove("MELBIS_PASSWORD_FILE").env_remove("MELBIS_ID");
        // If the variable were unset, the default bus and the developer's keyring would be used.
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/no-bus", self.root().display()));
        #[cfg(target_os = "linux")]
        if let Some(hosting) = &self.hosting {
            command.env("SSL_CERT_FILE", hosting.web.get_certificate_path()).env_remove("SSL_CERT_DIR");
        }
        command
    }

    /// Builds a `melbis-mcp` command that serves this store as `login`.
    pub fn build_server_command(&self, login: &str) -> Command {
        let mut command = self.build_command();
        #[cfg(target_os = "linux")]
        if let Some(hosting) = &self.hosting {
            command.env("MELBIS_PASSWORD_FILE", hosting.get_password_path());
            command.arg("--store").arg(self.get_store_directory()).args(["--user", login]);
            return command;
        }
        command.arg("--demo").arg(self.root()).args(["--user", login]);
        command
    }

    /// Creates a library client for this store as `login`.
    pub fn create_client(&self, login: &str) -> Client {
        #[cfg(target_os = "linux")]
        if let Some(hosting) = &self.hosting {
            return Client::new(hosting.build_account(login), melbis_engine_client::Http::new_network());
        }
        let connection_params = Demo::new(&self.root()).get_connection_params(Some(login)).unwrap();
        Client::new(connection_params.account, connection_params.http)
    }

    /// Starts a server for `login` without connecting a session.
    pub fn start_server(&self, login: &str) -> Agent {
        Agent::start_server(self.build_server_command(login))
    }

    /// Starts an agent for `admin`, connected to the topic `test` with all preconditions satisfied.
    pub fn start_agent(&self) -> Agent {
        self.start_agent_as("admin")
    }

    pub fn start_agent_as(&self, login: &str) -> Agent {
        let mut agent = self.start_server(login);
        agent.connect_session("test");
        agent
    }

    /// Sets `key` to `value` in `config.json`.
    pub fn set_config(&self, key: &str, value: impl Into<Value>) {
        let file = self.get_site_root().join("config.json");
        let mut config: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        config[key] = value.into();
        std::fs::write(file, serde_json::to_vec_pretty(&config).unwrap()).unwrap();
    }

    /// Returns every path of the site with its file content, except `config.json`, `core` and `mcp-engine`.
    pub fn snapshot_site(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let site = self.get_site_root();
        let is_included =
            |path: &Path| ["config.json", "core", "mcp-engine"].iter().all(|name| path != site.join(name));
        let entries = WalkDir::new(&site)
            .into_iter()
            .filter_entry(|entry| is_included(entry.path()))
            .map(Result::unwrap);
        entries
            .map(|entry| (entry.path().strip_prefix(&site).unwrap().into(), std::fs::read(entry.path()).ok()))
            .collect()
    }

    /// Returns all rows of `table`, ordered by the first column.
    pub fn dump_table(&self, table: &str) -> Vec<Vec<Cell>> {
        let db = self.open_db();
        db.query_rows(
            &format!("SELECT * FROM {} ORDER BY 1", quote_identifier(&db.to_prefixed_name(table))),
            &[],
        )
        .unwrap()
    }
}
