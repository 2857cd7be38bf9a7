use super::{Server, create_certificate, free_ports, output};
use std::process::Command;

impl Server {
    /// A durable Redis, which asks for a password.
    pub fn redis() -> Self {
        Self::redis_with("redis", "--port")
    }

    /// A durable Redis that speaks only TLS, with the certificate `server.crt`.
    pub fn redis_over_tls() -> Self {
        let tls = "--port 0 --tls-cert-file server.crt --tls-key-file server.key --tls-auth-clients no --tls-port";
        Self::redis_with("rediss", tls)
    }

    fn redis_with(scheme: &str, before_port: &str) -> Self {
        let (folder, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        create_certificate(folder.path());
        let arguments = format!(
            "--bind 127.0.0.1 --requirepass hunter2 --appendonly yes --appendfsync always {before_port} {port}"
        );
        let url = format!("{scheme}://default:hunter2@127.0.0.1:{port}");
        Self::start(Command::new("redis-server").args(arguments.split(' ')), folder, port, url)
    }

    /// Runs a command on this Redis, and gives what it printed.
    pub fn command(&self, command: &str) -> String {
        output(Command::new("redis-cli").args(["-e", "-u", &self.url]).args(command.split(' ')))
    }
}
