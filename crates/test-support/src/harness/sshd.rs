//! An OpenSSH server on a loopback port, spawned per connection in inetd mode.
//!
//! nss_wrapper provides one account with the test's uid, a password and a temporary home directory, so
//! that no real account is read or modified.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

pub const PASSWORD: &str = "пароль of the server";
const PASSWORD_HASH: &str =
    "$6$test$AkmbsRLTIcxh5ZAZX73j8Kvq0.Ekoqjj9aTMvAHhT1/RO/trh8b/2jznlY.14Fn3nk5njNMOMOXPLjt.RCHCB0";

pub struct Sshd {
    directory: TempDir,
    port: u16,
    state: Arc<Mutex<ListenerState>>,
}

#[derive(Default)]
struct ListenerState {
    connections: Vec<TcpStream>,
    is_unresponsive: bool,
    is_stopped: bool,
}

impl Sshd {
    pub fn start_server() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let sshd = Self { directory: tempfile::tempdir().unwrap(), port, state: Arc::default() };
        sshd.create_account();
        sshd.change_host_key();
        sshd.write_config("Subsystem sftp internal-sftp");
        let (directory, state) = (sshd.directory.path().to_owned(), sshd.state.clone());
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                if state.is_stopped {
                    return;
                }
                if !state.is_unresponsive {
                    serve_connection(&directory, &connection);
                }
                state.connections.push(connection);
            }
        });
        sshd
    }

    pub fn get_address(&self) -> String {
        format!("owner@127.0.0.1:{}", self.port)
    }

    /// Returns the path of `name` in the account's home directory.
    pub fn get_home_path(&self, name: &str) -> PathBuf {
        self.directory.path().join("home").join(name)
    }

    /// Generates a key of `key_type`, writes it to `authorized_keys` and returns the private key's path.
    pub fn authorize_new_key(&self, key_type: &str, passphrase: &str) -> PathBuf {
        let file = self.directory.path().join(key_type);
        generate_key(&file, key_type, passphrase);
        fs::copy(file.with_extension("pub"), self.directory.path().join("authorized_keys")).unwrap();
        file
    }

    pub fn change_host_key(&self) {
        let file = self.directory.path().join("host_key");
        let _ = fs::remove_file(&file);
        generate_key(&file, "ed25519", "");
    }

    /// Returns the SSH server key's fingerprint in OpenSSH format.
    pub fn get_fingerprint(&self) -> String {
        let output =
            Command::new("ssh-keygen").arg("-lf").arg(self.directory.path().join("host_key")).output();
        String::from_utf8(output.unwrap().stdout).unwrap().split(' ').nth(1).unwrap().into()
    }

    /// Writes `sshd_config` with the base settings and `extra_lines`. It applies to later connections.
    pub fn write_config(&self, extra_lines: &str) {
        let directory = self.directory.path().display();
        let config = format!(
            "HostKey {directory}/host_key\nAuthorizedKeysFile {directory}/authorized_keys\nStrictModes no\n\
             PermitRootLogin yes\nUsePAM no\n{extra_lines}\n"
        );
        fs::write(self.directory.path().join("sshd_config"), config).unwrap();
    }

    pub fn count_connections(&self) -> usize {
        self.state.lock().unwrap().connections.len()
    }

    pub fn drop_connections(&self) {
        for connection in &self.state.lock().unwrap().connections {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    /// Closes all connections. Later connections are accepted but receive no data.
    pub fn stop_responding(&self) {
        self.state.lock().unwrap().is_unresponsive = true;
        self.drop_connections();
    }

    fn create_account(&self) {
        let (directory, home) = (self.directory.path(), self.get_home_path(""));
        fs::create_dir(&home).unwrap();
        let home_metadata = home.metadata().unwrap();
        let (uid, gid, home) = (home_metadata.uid(), home_metadata.gid(), home.display());
        if uid == 0 {
            // As root, sshd requires this privilege separation directory; its service normally creates it.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let users = format!(
            "owner:{PASSWORD_HASH}:{uid}:{gid}::{home}:/bin/bash\nsshd:*:65533:65533::/:/bin/false\n"
        );
        fs::write(directory.join("passwd"), users).unwrap();
        fs::write(directory.join("group"), format!("owner:x:{gid}:\n")).unwrap();
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_stopped = true;
        self.drop_connections();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve_connection(directory: &Path, connection: &TcpStream) {
    let clone_socket = || Stdio::from(OwnedFd::from(connection.try_clone().unwrap()));
    let mut sshd = Command::new("/usr/sbin/sshd")
        .args(["-i", "-q", "-f"])
        .arg(directory.join("sshd_config"))
        .env("LD_PRELOAD", "libnss_wrapper.so")
        .env("NSS_WRAPPER_PASSWD", directory.join("passwd"))
        .env("NSS_WRAPPER_GROUP", directory.join("group"))
        .stdin(clone_socket())
        .stdout(clone_socket())
        .spawn()
        .expect("cannot start sshd; `cargo xtask test` installs it");
    let connection = connection.try_clone().unwrap();
    std::thread::spawn(move || {
        sshd.wait().unwrap();
        let _ = connection.shutdown(Shutdown::Both);
    });
}

fn generate_key(file: &Path, key_type: &str, passphrase: &str) {
    let mut keygen = Command::new("ssh-keygen");
    assert!(
        keygen
            .args(["-q", "-a", "1", "-t", key_type, "-N", passphrase, "-f"])
            .arg(file)
            .status()
            .unwrap()
            .success()
    );
}
