//! Threads on a fleet, against a real Temporal server and a real Postgres.

mod calls;
mod client;
mod example;
mod limits;
mod replay;
mod stranded;
mod takeover;
mod workers;

// Also for the library's sources in `replay`, which name these by `crate`.
use agentflow::{AnyThread, Error, Place, RunStatus, checkpoint, host, prelude::*};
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

/// What Temporal says of the workflow's latest run.
fn describe(cluster: &Cluster, workflow: &str) -> serde_json::Value {
    let text = cluster.temporal.workflow(&["describe", "-w", workflow, "-o", "json"]);
    serde_json::from_str(&text).unwrap()
}

/// Waits until no run of the workflow is open, and gives how the last one ended.
async fn ending(cluster: &Cluster, workflow: &str) -> String {
    soon(async {
        loop {
            let described = describe(cluster, workflow);
            let status = described["workflowExecutionInfo"]["status"].as_str().unwrap();
            match status.trim_start_matches("WORKFLOW_EXECUTION_STATUS_") {
                "RUNNING" | "CONTINUED_AS_NEW" => tokio::task::yield_now().await,
                ended => return ended.to_owned(),
            }
        }
    })
    .await
}

async fn last_run(thread: &AnyThread) -> agentflow::RunInfo {
    futures_util::TryStreamExt::try_next(&mut thread.runs()).await.unwrap().unwrap()
}
