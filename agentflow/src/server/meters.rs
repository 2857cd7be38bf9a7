//! The server's own metrics. No label holds anything that a client chose.

use super::wire::run::RunStatus;
use crate::checkpoint::Status;
use axum::{extract::Request, middleware::Next, response::Response};
use metrics::{Gauge, counter, describe_counter, describe_gauge, gauge};
use std::time::Instant;
use tokio::sync::Mutex;

const RUNS: &str = "agentflow_server_runs_total";
const ACTIVE_RUNS: &str = "agentflow_server_runs_active";
const THREADS: &str = "agentflow_server_threads";
const NEW_THREADS: &str = "agentflow_server_threads_created_total";
const REQUESTS: &str = "agentflow_server_requests_total";

#[derive(Default)]
pub struct Meters {
    pub render: Option<Box<dyn Fn() -> String + Send + Sync>>,
    pub counted_at: Mutex<Option<Instant>>,
}

pub fn describe() {
    describe_counter!(RUNS, "Runs that have ended, by graph and status");
    describe_gauge!(ACTIVE_RUNS, "Runs that this process is running, by graph");
    describe_gauge!(THREADS, "Threads of the served graphs, by status");
    describe_counter!(NEW_THREADS, "Threads that this process has made");
    describe_counter!(REQUESTS, "Requests, by the status code of the response");
}

/// Counts as an active run until it is dropped.
pub struct Active(Gauge);

impl Drop for Active {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}

pub fn run_began(graph: &str) -> Active {
    let active = gauge!(ACTIVE_RUNS, "graph" => graph.to_owned());
    active.increment(1);
    Active(active)
}

pub fn run_ended(graph: &str, status: RunStatus) {
    let status = format!("{status:?}").to_lowercase();
    counter!(RUNS, "graph" => graph.to_owned(), "status" => status).increment(1);
}

pub fn thread_created() {
    counter!(NEW_THREADS).increment(1);
}

pub async fn count_request(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    counter!(REQUESTS, "code" => response.status().as_str().to_owned()).increment(1);
    response
}

pub fn threads_counted(status: Status, count: u32) {
    gauge!(THREADS, "status" => status.name()).set(count);
}
