//! A fleet to test on: Temporal, Postgres, and processes of the example `fleet`.

#[path = "../../../examples/fleet/rollout.rs"]
pub mod rollout;
mod worker;

pub use worker::WorkerProcess;

use crate::servers::Server;
use agentflow::{
    checkpoint::Postgres,
    temporal::{Fleet, FleetApp},
};
use rollout::{Deployer, Operator, Plan, Rollout, RolloutUpdate};
use std::{process::Stdio, time::Duration};
use tokio::process::Command;

/// Servers of its own, and a client of them.
pub struct Cluster {
    /// The example's threads.
    pub app: FleetApp<Deployer>,
    /// The connection to Temporal.
    pub fleet: Fleet,
    /// The connection to Postgres.
    pub checkpointer: Postgres,
    /// The Temporal server.
    pub temporal: Server,
    postgres: Server,
    program: &'static str,
    takeover: u64,
}

impl Cluster {
    /// `program` is the example. A worker that is silent for `takeover` seconds loses its threads.
    pub async fn start(program: &'static str, takeover: u64) -> Self {
        let (postgres, temporal) = (Server::postgres(), Server::temporal());
        let lease = Duration::from_secs(takeover);
        let checkpointer = Postgres::connect(&postgres.place().0).await.unwrap().with_lease(lease);
        let fleet = Fleet::connect(&temporal.place().0).await.unwrap().with_takeover(lease);
        let operator = Operator { name: "client".to_owned() };
        let app = fleet.app(Deployer::new(operator).checkpointer(checkpointer.clone()));
        Self { app, fleet, checkpointer, temporal, postgres, program, takeover }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.program);
        command.args(["--postgres", &self.postgres.place().0]);
        command.env_clear().env("TEMPORAL_CONFIG_FILE", "/dev/null");
        command.env("TEMPORAL_ADDRESS", self.temporal.place().0);
        command.args(["--takeover", &self.takeover.to_string()]);
        command.args(arguments.split_whitespace()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Runs the example, and gives what it printed, or its complaint.
    pub async fn cli(&self, arguments: &str) -> Result<String, String> {
        let output = soon(self.command(arguments).output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// Starts a worker, and waits until it has connected.
    pub async fn worker(&self, name: &str, slots: usize) -> WorkerProcess {
        WorkerProcess::start(self.command(&format!("worker --name {name} --slots {slots}"))).await
    }
}

/// The input of a rollout that asks nothing and starts at once.
pub fn rollout_of(hosts: usize, pace_ms: u32) -> RolloutUpdate {
    Rollout::update().plan(Plan { hosts, pace_ms, ..Plan::default() }).rollouts(1)
}

/// Fails the test rather than let it hang.
pub async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(100), future).await.expect("it took too long")
}
