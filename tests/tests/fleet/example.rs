//! The example's commands, as a person would give them.

use crate::*;
use agentflow::{Cause, Outcome};
use std::time::SystemTime;

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_finishes_a_paused_thread_after_every_worker_is_replaced() {
    let cluster = cluster(3).await;
    let old = [cluster.worker("old", 1).await, cluster.worker("old", 1).await];
    let start = "start v2 --approval --hosts 2 --pace-ms 0 --request-id r --wait";
    let paused = "v2: Paused, 0 of 2 hosts upgraded\n  asks: Upgrade 2 hosts?\n";
    assert_eq!(cluster.cli(start).await.unwrap(), paused);
    assert_eq!(ending(&cluster, "agentflow/Deployer/v2").await, "COMPLETED");
    for worker in old {
        worker.kill().await;
    }

    assert_eq!(cluster.cli(start).await.unwrap(), paused);
    assert!(cluster.cli("start v2").await.unwrap_err().contains("takes no new input"));
    let _new = cluster.worker("new", 1).await;
    let done = "v2: Done, 2 of 2 hosts upgraded\n";
    assert_eq!(cluster.cli("answer v2 yes --wait").await.unwrap(), done);
    assert_eq!(cluster.cli(start).await.unwrap(), done);
    assert_eq!(cluster.cli("status v2").await.unwrap(), done);
    assert_eq!(cluster.cli("status").await.unwrap(), "v2: Done\n");
    let state = cluster.app.thread("v2").done().await.unwrap();
    assert_eq!((state.rollouts, &*state.upgraded[0].by), (1, "new"));

    assert!(cluster.cli("answer v2 yes").await.unwrap_err().contains("no open question"));
    assert!(cluster.cli("status v3").await.unwrap_err().contains("no rollout \"v3\""));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_timer_that_fell_due_with_no_worker_fires_when_one_returns() {
    let cluster = cluster(NEVER).await;
    let (first, thread) = (cluster.worker("first", 1).await, cluster.app.thread("t"));
    cluster.cli("start t --delay 6 --hosts 1 --pace-ms 0 --wait").await.unwrap();
    assert_eq!(first.terminate().await, [""; 0]);
    let wake_at = thread.snapshot().await.unwrap().unwrap().wake_at.unwrap();
    tokio::time::sleep(wake_at.duration_since(SystemTime::now()).unwrap_or_default()).await;
    assert_eq!(thread.snapshot().await.unwrap().unwrap().status, Status::Paused);

    // No client speaks to Temporal here, so only the timer can start the upgrade.
    let second = cluster.worker("second", 1).await;
    second.has_begun(1).await;
    assert_eq!(soon(thread.done()).await.unwrap().upgraded[0].by, "second");

    cluster.cli("start t --delay 2 --hosts 1 --pace-ms 0").await.unwrap();
    second.has_begun(2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_drops_the_step_in_flight_and_frees_the_slot() {
    let cluster = cluster(3).await;
    let (worker, thread) = (cluster.worker("w", 1).await, cluster.app.thread("t"));
    cluster.cli("start t --pace-ms 3600000").await.unwrap();
    worker.has_begun(1).await;
    let (waited, cancelled) = tokio::join!(soon(thread.outcome()), cluster.cli("cancel t"));
    assert_eq!(cancelled.unwrap(), "t: Done, 0 of 5 hosts upgraded\n");
    refused(waited, ErrorKind::Stopped, "cancelled");

    let again = cluster.cli("start t --hosts 1 --pace-ms 0 --wait").await.unwrap();
    assert_eq!(again, "t: Done, 1 of 1 hosts upgraded\n");

    cluster.cli("start t --pace-ms 3600000").await.unwrap();
    worker.has_begun(3).await;
    cluster.temporal.workflow(&["cancel", "-w", "agentflow/Deployer/t"]);
    assert_eq!(ending(&cluster, "agentflow/Deployer/t").await, "CANCELED");
    refused(thread.outcome().await, ErrorKind::Stopped, "cancelled");
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_needs_no_worker_and_spares_the_next_run() {
    let cluster = cluster(3).await;
    let worker = cluster.worker("w", 1).await;
    cluster.cli("start asking --approval --wait").await.unwrap();
    cluster.cli("start sleeping --delay 3600 --wait").await.unwrap();
    cluster.cli("start running --pace-ms 3600000").await.unwrap();
    worker.has_begun(1).await;
    worker.kill().await;

    let asking = cluster.app.thread("asking");
    let Outcome::Paused(pause) = asking.outcome().await.unwrap() else { panic!("it is done") };
    for id in ["asking", "sleeping", "running"] {
        cluster.cli(&format!("cancel {id}")).await.unwrap();
        let snapshot = cluster.app.thread(id).snapshot().await.unwrap().unwrap();
        assert_eq!((snapshot.change.cause, snapshot.wake_at), (Cause::Abandon, None));
    }
    refused(asking.answer(&pause.questions[0].id, true).await, ErrorKind::NotOpen, "not open");

    cluster.cli("start running --hosts 1 --pace-ms 0").await.unwrap();
    let worker = cluster.worker("w", 1).await;
    assert_eq!(soon(cluster.app.thread("running").done()).await.unwrap().rollouts, 2);
    assert_eq!(ending(&cluster, "agentflow/Deployer/sleeping").await, "COMPLETED");
    assert_eq!(worker.terminate().await, ["running: upgrading host 0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_node_shows_its_error_and_gets_only_its_own_tries() {
    let cluster = cluster(NEVER).await;
    let worker = cluster.worker("w", 1).await;
    let why = "step 3, node `upgrade`: host 1 did not come back";
    let complaint = cluster.cli("start t --broken 1 --pace-ms 0 --wait").await.unwrap_err();
    assert_eq!(complaint, format!("fleet: thread \"t\", {why}\n"));
    let status = cluster.cli("status t").await.unwrap();
    assert_eq!(status, format!("t: Failed, 1 of 5 hosts upgraded\n  {why}\n"));
    let error = cluster.app.thread("t").outcome().await.unwrap_err();
    assert_eq!((error.kind(), error.node()), (ErrorKind::Node, Some("upgrade")));

    assert_eq!(ending(&cluster, "agentflow/Deployer/t").await, "FAILED");
    let hosts = [0, 1, 1, 1].map(|host| format!("t: upgrading host {host}"));
    assert_eq!(worker.terminate().await, hosts);
}
