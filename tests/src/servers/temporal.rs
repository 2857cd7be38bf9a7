use super::{Server, free_ports, output};
use std::process::Command;

/// Temporal's CLI, which reads no settings of the user's and does not look for a newer version.
fn program() -> Command {
    let mut command = Command::new("temporal");
    command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    command.args(["--disable-config-env", "--disable-config-file"]);
    command
}

impl Server {
    /// Temporal's development server, which keeps its data in memory.
    pub fn temporal() -> Self {
        let (folder, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        let mut command = program();
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        command.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        // In place of 10,000, so that a test can reach it.
        command.args(["--dynamic-config-value", "history.maximumSignalsPerExecution=250"]);
        command.args(["--port", &port.to_string()]);
        let mut server = Self::start(&mut command, folder, port, format!("127.0.0.1:{port}"));
        server.wait_until(|server| {
            let list = ["workflow", "list", "--address", &server.url];
            program().args(list).output().unwrap().status.success()
        });
        server
    }

    /// Runs `temporal workflow ..` on this Temporal, and gives what it printed.
    pub fn workflow(&self, arguments: &[&str]) -> String {
        output(program().arg("workflow").args(arguments).args(["--address", &self.url]))
    }
}
