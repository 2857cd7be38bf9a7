//! The program `runner`, as a child process.

use agentflow_tests::place::Place;
use std::{process::Stdio, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_runner");

/// A count that no node sees.
pub const NEVER: u64 = u64::MAX;

pub struct Runner {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Runner {
    pub fn command(place: &Place, thread: &str, hold_at: u64) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args([&place.0, thread, &hold_at.to_string()]);
        command
    }

    /// Starts the process, and waits until it has opened its storage.
    pub async fn ready(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut runner = Self { process, output };
        assert_eq!(runner.line().await.as_deref(), Some("ready"));
        runner
    }

    /// A runner of the counter, whose node waits at the count `hold_at`.
    pub async fn counting(place: &Place, thread: &str, hold_at: u64) -> Self {
        let mut runner = Self::ready(&mut Self::command(place, thread, hold_at)).await;
        runner.proceed().await;
        runner
    }

    pub async fn proceed(&mut self) {
        self.process.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    }

    pub async fn line(&mut self) -> Option<String> {
        let line = tokio::time::timeout(Duration::from_secs(120), self.output.next_line());
        line.await.expect("the runner hangs").unwrap()
    }

    pub async fn reaches(&mut self, count: u64) {
        for count in 0..=count {
            assert_eq!(self.line().await, Some(format!("node {count}")));
        }
    }

    /// All that it prints from here to its end.
    pub async fn rest(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(line) = self.line().await {
            lines.push(line);
        }
        lines
    }

    pub async fn signal(&self, name: &str) {
        let id = self.process.id().unwrap().to_string();
        assert!(Command::new("kill").args([name, &id]).status().await.unwrap().success());
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }
}
