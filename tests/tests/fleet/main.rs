//! Threads on a fleet, against a real Temporal server and a real Postgres.

mod client;
mod example;
mod takeover;
mod workers;

use agentflow::{Error, prelude::*};
use agentflow_tests::fleet::{Cluster, soon};

/// A takeover time longer than any test waits, so that nothing can move by timing out.
const NEVER: u64 = 120;

async fn cluster(takeover: u64) -> Cluster {
    Cluster::start(env!("CARGO_BIN_EXE_fleet"), takeover).await
}

#[track_caller]
fn refused<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("the call succeeded");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

/// Waits until no run of the workflow is open, and gives how the last one ended.
async fn ending(cluster: &Cluster, workflow: &str) -> String {
    soon(async {
        loop {
            let text = cluster.temporal.workflow(&["describe", "-w", workflow, "-o", "json"]);
            let described: serde_json::Value = serde_json::from_str(&text).unwrap();
            let status = described["workflowExecutionInfo"]["status"].as_str().unwrap();
            match status.trim_start_matches("WORKFLOW_EXECUTION_STATUS_") {
                "RUNNING" | "CONTINUED_AS_NEW" => tokio::task::yield_now().await,
                ended => return ended.to_owned(),
            }
        }
    })
    .await
}
