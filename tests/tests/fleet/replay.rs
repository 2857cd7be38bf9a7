//! Histories that version 0.1.0 left in Temporal, replayed on today's workflow.

// The workflow is private, so its sources are compiled here too.
#[path = "../../../agentflow/src/temporal/activity.rs"]
mod activity;
#[path = "../../../agentflow/src/temporal/cancel.rs"]
mod cancel;
#[path = "../../../agentflow/src/temporal/messages.rs"]
mod messages;
#[path = "../../../agentflow/src/temporal/steps.rs"]
mod steps;
#[path = "../../../agentflow/src/temporal/workflow.rs"]
mod workflow;

use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

#[tokio::test]
async fn the_histories_of_the_release_replay() {
    let options = WorkflowReplayerOptions::new().register_workflow::<workflow::ThreadWorkflow>();
    let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
    for name in ["asleep", "cancelled", "held", "nudged"] {
        let path = format!("{}/tests/fleet/histories/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let history = WorkflowHistory::from_json(&std::fs::read(path).unwrap()).unwrap();
        replayer.replay_workflow(history).await.unwrap_or_else(|why| panic!("{name}: {why:?}"));
    }
}
