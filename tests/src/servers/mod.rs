//! Real servers, each on loopback ports of its own, and stopped when dropped.
//!
//! A program that is not installed fails the test. `.ci/servers` installs them all.

mod postgres;
mod proxy;
mod redis;
mod s3;
mod temporal;

pub use proxy::Proxy;
pub use s3::bucket;

use crate::place::Place;
use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// A running server.
pub struct Server {
    process: Child,
    /// The signal that stops it and its children at once.
    stop_signal: &'static str,
    folder: TempDir,
    port: u16,
    url: String,
}

impl Server {
    fn start(command: &mut Command, folder: TempDir, port: u16, url: String) -> Self {
        let log = File::create(folder.path().join("log")).unwrap();
        command
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let process = command.spawn().unwrap_or_else(|error| not_installed(command, &error));
        let mut server = Self { process, stop_signal: "-KILL", folder, port, url };
        server.wait_until(|_| TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    fn wait_until(&mut self, ready: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !ready(self) {
            if self.process.try_wait().unwrap().is_some() || started.elapsed().as_secs() > 120 {
                let log = fs::read_to_string(self.file("log")).unwrap_or_default();
                panic!("the server for {} did not start:\n{log}", self.url);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// A file in its folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Its address.
    pub fn place(&self) -> Place {
        Place(self.url.clone())
    }

    /// A proxy in front of it, and its address through that proxy.
    pub async fn proxied(&self) -> (Proxy, Place) {
        let proxy = Proxy::to(self.port).await;
        let mut url = self.url.replace(&format!(":{}", self.port), &format!(":{}", proxy.port));
        if url.starts_with("postgres") {
            url.push_str("?sslmode=disable");
        }
        (proxy, Place(url))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = Command::new("kill")
                .args([self.stop_signal, &self.process.id().to_string()])
                .status();
            let _ = self.process.wait();
        }
    }
}

fn not_installed(command: &Command, error: &std::io::Error) -> ! {
    panic!("cannot run {:?}: {error}; `.ci/servers` installs it", command.get_program())
}

/// Runs a program that must succeed, and gives what it printed.
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| not_installed(command, &error));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Ports that are free, and below those that the system hands to outgoing connections.
fn free_ports<const N: usize>() -> [u16; N] {
    use std::sync::atomic::{AtomicU32, Ordering};
    static TRIED: AtomicU32 = AtomicU32::new(0);

    let next =
        || 15_000 + (std::process::id() * 200 + TRIED.fetch_add(1, Ordering::Relaxed)) % 15_000;
    let mut candidates =
        std::iter::repeat_with(next).take(1000).map(|port| u16::try_from(port).unwrap());
    [(); N]
        .map(|()| candidates.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap())
}

/// Writes `server.crt`, which signs itself and names 127.0.0.1, and `server.key`.
pub fn create_certificate(folder: &Path) {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
        -keyout server.key -out server.crt";
    let config = ["-config", "/dev/null"];
    output(
        Command::new("openssl").args(arguments.split_whitespace()).args(config).current_dir(folder),
    );
}
