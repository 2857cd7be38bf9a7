//! Moving the records of format 1 out of the store, with interruptions and rivals. The suite
//! `format_1` has the real ones.

use crate::{races::slow_site, *};

const AT: &str = "2026-01-02T03:04:05.678901Z";
const RUN: &str = "01a2e15f-088d-76b6-ab34-310a70ad8ed2";

/// Records the thread `t` with one run, as a server did.
async fn record(site: &Site) {
    let records = site.store.namespace(["agentflow-server"]);
    let thread =
        json!({"created_at": AT, "updated_at": AT, "graph": "jobs", "metadata": {"user": "ada"}});
    records.nested(["threads"]).put("t", &thread).await.unwrap();
    let settings = json!({
        "modes": ["values"], "subgraphs": false, "step_limit": null, "pause_before": [],
        "strategy": "reject", "is_temporary": false,
    });
    let mut run = thread;
    let more = json!({"id": RUN, "status": "error", "fault": {"error": "StepLimit", "message": "far"}, "settings": settings});
    run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    records.nested(["runs", "t"]).put("0", &run).await.unwrap();
}

async fn is_whole(site: &Site, server: &Client, user: &str) {
    let thread = server.get("/threads/t").await;
    assert_eq!([&thread["metadata"]["user"], &thread["created_at"]], [user, AT]);
    assert_eq!(each(&server.get("/threads/t/runs").await, "run_id"), json!([RUN]));
    let joined = server.get(&format!("/threads/t/runs/{RUN}/join")).await;
    assert_eq!(joined["__error__"], json!({"error": "StepLimit", "message": "far"}));
    assert_eq!(site.store.root().page(None, 10).await.unwrap().items, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_start_together_move_a_thread_once() {
    let site = Site::new();
    record(&site).await;
    let starts =
        (0..4).map(|_| async { is_whole(&site, &*serve(site.server()).await, "ada").await });
    futures_util::future::join_all(starts).await;
}

#[tokio::test]
async fn a_move_that_is_cut_short_is_finished_by_the_next_server() {
    let site = slow_site();
    record(&site).await;
    site.probe.switch(&["amendment"]);
    let first = site.server().start();
    site.probe.after("held").await;
    first.shutdown().await;
    assert_eq!(site.store.root().page(None, 10).await.unwrap().items.len(), 2);
    is_whole(&site, &*serve(site.server()).await, "ada").await;
}

#[tokio::test]
async fn records_that_outlive_their_move_undo_nothing() {
    let site = Site::new();
    record(&site).await;
    let server = serve(site.server()).await;
    server.send("PATCH", "/threads/t", json!({"metadata": {"user": "bob"}})).await.ok().await;
    record(&site).await;
    is_whole(&site, &*serve(site.server()).await, "bob").await;
}
