//! Background processes of a test, and their ports.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tokio::net::TcpSocket;

use crate::shell::get_workspace_root;

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A process that is killed, with all its children, on drop or when the test process dies.
pub struct Service(Child);

impl Service {
    /// Builds the command that runs `executable` as a service. Add arguments, then pass it to
    /// [`Service::spawn_command`].
    pub fn build_command(executable: impl AsRef<OsStr>) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#""$@" & read -r _; kill -KILL 0"#, "sh"]).arg(executable);
        shell.stdin(Stdio::piped()).process_group(0);
        shell
    }

    /// Like [`Service::build_command`], for a web server, which refuses to serve as root. A user namespace
    /// maps root to `www-data` and drops its privileges, while the test still owns the site's files.
    pub(super) fn build_web_server_command(executable: &str) -> Command {
        if fs::metadata("/proc/self").unwrap().uid() != 0 {
            return Self::build_command(executable);
        }
        let mut unshare = Self::build_command("unshare");
        unshare.args(["--map-user=www-data", "--map-group=www-data", executable]);
        unshare
    }

    /// Spawns a command from [`Service::build_command`] and appends its output to `log_path`.
    pub fn spawn_command(command: &mut Command, log_path: &Path) -> Self {
        let log_file = File::options().create(true).append(true).open(log_path).unwrap();
        Self(command.stdout(log_file.try_clone().unwrap()).stderr(log_file).spawn().unwrap())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // `wait` closes the shell's stdin first, which makes the shell kill the process group.
        self.0.wait().unwrap();
    }
}

/// Copies `fixtures/hosting/<name>` into `runtime_directory`, replacing `@RUN@` and `substitutions`.
pub(super) fn write_config(name: &str, runtime_directory: &Path, substitutions: &[(&str, String)]) {
    let text = fs::read_to_string(get_workspace_root().join("fixtures/hosting").join(name)).unwrap();
    let rendered = substitutions.iter().fold(text, |text, (name, value)| text.replace(name, value));
    fs::write(runtime_directory.join(name), rendered.replace("@RUN@", runtime_directory.to_str().unwrap()))
        .unwrap();
}

/// Polls `is_ready` until it returns true. After `START_TIMEOUT`, panics with the content of `log_path`.
pub fn wait_for_start(log_path: &Path, mut is_ready: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !is_ready() {
        assert!(
            start_time.elapsed() < START_TIMEOUT,
            "a service did not start within {START_TIMEOUT:?}; run `cargo xtask prepare`. {}:\n{}",
            log_path.display(),
            fs::read_to_string(log_path).unwrap_or_default()
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A loopback port that is bound but not listening, so a server can bind it and no other test is assigned it.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve_loopback() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn get_address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub fn is_listening(&self) -> bool {
        TcpStream::connect(self.get_address()).is_ok()
    }
}
