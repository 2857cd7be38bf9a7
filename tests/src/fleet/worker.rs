use super::soon;
use std::process::Stdio;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::watch,
};

/// A worker of the example, which is killed when dropped.
pub struct WorkerProcess {
    process: Child,
    /// All that it has printed: that it is ready, then a line for each upgrade that it began.
    lines: watch::Receiver<Vec<String>>,
}

impl WorkerProcess {
    pub(super) async fn start(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let (printed, lines) = watch::channel(Vec::new());
        tokio::spawn(async move {
            while let Ok(Some(line)) = output.next_line().await {
                printed.send_modify(|lines| lines.push(line));
            }
        });
        let worker = Self { process, lines };
        worker.has_begun(0).await;
        worker
    }

    /// Waits until it has begun this many upgrades.
    pub async fn has_begun(&self, upgrades: usize) {
        let mut lines = self.lines.clone();
        soon(lines.wait_for(|lines| lines.len() > upgrades)).await.expect("the worker has ended");
    }

    /// Sends it a signal, such as `STOP`.
    pub async fn signal(&self, name: &str) {
        let id = self.process.id().unwrap().to_string();
        assert!(Command::new("kill").args(["-s", name, &id]).status().await.unwrap().success());
    }

    /// Ends it with SIGKILL, and gives the upgrades that it began.
    pub async fn kill(mut self) -> Vec<String> {
        self.process.kill().await.unwrap();
        self.upgrades().await
    }

    /// Ends it with SIGTERM, and gives the upgrades that it began.
    pub async fn terminate(mut self) -> Vec<String> {
        self.signal("TERM").await;
        let status = soon(self.process.wait()).await.unwrap();
        assert!(status.success(), "the worker ended with {status}");
        self.upgrades().await
    }

    async fn upgrades(mut self) -> Vec<String> {
        while self.lines.changed().await.is_ok() {}
        self.lines.borrow()[1..].to_vec()
    }
}
