//! The demo's web server: a `php -S` child on loopback, started on first use.
//!
//! All processes that use one demo directory share one server, and therefore its APCu. The process
//! that started the server holds `running.lock` while the server runs.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use melbis_engine::{PhpServer, StorePhp, list_php_files};
use melbis_wire::db::Relation;
use melbis_wire::{Code, Refusal};

const SCRIPTS: [(&str, &[u8]); 2] = [
    ("router.php", include_bytes!("../php/router.php")),
    ("supervisor.php", include_bytes!("../php/supervisor.php")),
];
/// A page may send a request to its own site, which deadlocks a single worker. Windows supports only one.
const WORKER_COUNT: &str = "3";

/// The PHP server of one demo directory.
pub struct DemoPhp {
    site_directory: PathBuf,
    /// Contains the scripts, the lock files, the server's address and PHP's temporary files.
    directory: PathBuf,
    process: Mutex<Option<ServerProcess>>,
}

struct ServerProcess {
    supervisor: Child,
    _running_lock: File,
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        // `wait` first closes the supervisor's stdin, which signals it to exit.
        let _ = self.supervisor.wait();
    }
}

impl DemoPhp {
    /// Does not start the server.
    pub fn new(demo_directory: &Path) -> Self {
        let demo_directory =
            std::path::absolute(demo_directory).unwrap_or_else(|_| demo_directory.to_owned());
        Self {
            site_directory: demo_directory.join("site"),
            directory: demo_directory.join("php"),
            process: Mutex::default(),
        }
    }

    fn find_or_start_server(&self) -> io::Result<SocketAddr> {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        fs::create_dir_all(&self.directory)?;
        let startup_lock = File::create(self.directory.join("starting.lock"))?;
        startup_lock.lock()?;
        if let Some(address) = self.find_running_address() {
            return Ok(address);
        }
        *process = None;
        self.write_scripts()?;
        let running_lock = File::create(self.directory.join("running.lock"))?;
        running_lock.lock_shared()?;
        let (log, log_writer) = io::pipe()?;
        let supervisor = self.build_command().stdout(log_writer.try_clone()?).stderr(log_writer).spawn()?;
        let server = ServerProcess { supervisor, _running_lock: running_lock };
        let address = read_address(BufReader::new(log))?;
        fs::write(self.directory.join("address"), address.to_string())?;
        *process = Some(server);
        Ok(address)
    }

    fn find_running_address(&self) -> Option<SocketAddr> {
        let is_locked = File::open(self.directory.join("running.lock")).ok()?.try_lock().is_err();
        let address = fs::read_to_string(self.directory.join("address")).ok()?.parse().ok()?;
        // The lock proves that the port belongs to this demo, and the connection that PHP is still running.
        (is_locked && TcpStream::connect(address).is_ok()).then_some(address)
    }

    fn write_scripts(&self) -> io::Result<()> {
        let demo_scripts = SCRIPTS.map(|(name, content)| (name.to_owned(), content));
        for (name, content) in list_php_files().chain(demo_scripts) {
            let path = self.directory.join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, content)?;
        }
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(self.get_temp_directory())
    }

    fn get_temp_directory(&self) -> PathBuf {
        self.directory.join("temp")
    }

    fn build_command(&self) -> Command {
        let mut command = Command::new("php");
        command
            .arg(self.directory.join("supervisor.php"))
            .stdin(Stdio::piped())
            .current_dir(&self.site_directory);
        // OPcache is disabled so that an edited module takes effect immediately.
        for setting in ["apc.enabled=1", "apc.enable_cli=1", "opcache.enable=0"] {
            command.args(["-d", setting]);
        }
        command
            .args(["-q", "-S", "127.0.0.1:0", "-t"])
            .arg(&self.site_directory)
            .arg(self.directory.join("router.php"));
        command.envs(["TMPDIR", "TMP"].map(|name| (name, self.get_temp_directory())));
        if cfg!(unix) {
            command.env("PHP_CLI_SERVER_WORKERS", WORKER_COUNT);
        }
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command
    }
}

/// Reads `log` up to the line that contains the address. A background thread discards the remainder.
fn read_address(mut log: BufReader<io::PipeReader>) -> io::Result<SocketAddr> {
    let mut output = String::new();
    while log.read_line(&mut output)? > 0 {
        let address =
            output.split_once("(http://").and_then(|(_, rest)| rest.split_once(')')?.0.parse().ok());
        if let Some(address) = address {
            std::thread::spawn(move || io::copy(&mut log, &mut io::sink()));
            return Ok(address);
        }
    }
    Err(io::Error::other(output.rsplit("unfit: ").next().unwrap_or_default().trim()))
}

impl StorePhp for DemoPhp {
    fn get_server(&self) -> Result<PhpServer, Refusal> {
        let address = self.find_or_start_server().map_err(|cause| {
            let cause = match cause.kind() {
                io::ErrorKind::NotFound => "there is no `php` on the PATH".to_owned(),
                _ => format!("the `php` on the PATH cannot serve it: {cause}"),
            };
            Refusal::new(
                Code::NoPhp,
                format!(
                    "the demo's storefront needs PHP, and {cause}. The user must install PHP 8.2 or later \
                     with APCu, sodium and SQLite3 (on Debian and Ubuntu: php-cli php-apcu php-sqlite3). \
                     Every other tool works without it."
                ),
            )
        })?;
        let headers = vec![("Host", address.to_string())];
        Ok(PhpServer { address, root: "/".to_owned(), headers, temp_directory: self.get_temp_directory() })
    }

    fn is_running(&self) -> bool {
        self.find_running_address().is_some()
    }

    /// Lets the demo's data tools work without PHP.
    fn list_builtin_relations(&self) -> Option<Vec<Relation>> {
        Some(crate::shop::list_relations())
    }

    fn list_builtin_soft_relations(&self) -> Vec<Relation> {
        crate::shop::list_soft_relations()
    }
}
