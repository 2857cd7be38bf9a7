//! A thread's metadata is part of the thread, and the index finds it.

use crate::{races::slow, *};
use agentflow::host::GRAPH_LABEL;

#[tokio::test]
async fn metadata_changes_during_a_run_and_goes_with_its_thread() {
    let site = Site::new();
    let server = serve(site.server()).await;
    server.post("/threads", json!({"thread_id": "t", "metadata": {"a": "text", "b": 1}})).await;
    let path = held(&site.probe, &server, on("")).await;
    server.send("PATCH", "/threads/t", json!({"metadata": {"a": 1, "b": "text"}})).await.ok().await;
    site.probe.mark("go");
    server.get(&format!("{path}/join")).await;
    let metadata = json!({"a": 1, "b": "text", "graph_id": "jobs", "assistant_id": "jobs"});
    assert_eq!(server.get("/threads/t").await["metadata"], metadata);
    site.thread("t").delete().await.unwrap();
    for path in ["/threads/t", &path] {
        server.send("GET", path, "").await.refused(404, "no thread").await;
    }
    assert_eq!(site.store.root().page(None, 10).await.unwrap().items, []);
}

#[tokio::test]
async fn no_metadata_reaches_the_owner_or_the_hosts_and_servers_marks() {
    let site = Site::new();
    let server = serve(site.server()).await;
    site.thread("t").run(Job::update()).caller("ada").await.unwrap();
    server.post("/threads/t/runs/wait", on("")).await;
    let metadata = json!({
        GRAPH_LABEL: "other", "agentflow.temporary": "true", "owner": "eve", "": "", "nul": "\0",
        "k".repeat(600): "v", "long": "v".repeat(600),
    });
    server.send("PATCH", "/threads/t", json!({"metadata": metadata})).await.ok().await;
    let summary = site.thread("t").summary().await.unwrap().unwrap();
    assert_eq!((summary.owner.as_deref(), &*summary.labels[GRAPH_LABEL]), (Some("ada"), "jobs"));
    assert_eq!(server.post("/threads/count", json!({"metadata": metadata})).await, 1);
}

#[tokio::test]
async fn a_search_reads_only_the_threads_that_the_index_finds() {
    let (probe, server) = slow().await;
    for number in 0..60 {
        let metadata = json!({"user": format!("u{}", number % 20)});
        server.post("/threads", json!({"metadata": metadata})).await;
    }
    for (search, count) in [
        (json!({"metadata": {"user": "u7"}}), 3),
        (json!({"limit": 5}), 5),
        (json!({"status": "error"}), 0),
    ] {
        let before = probe.count("listed");
        let found = server.post("/threads/search", search).await;
        assert_eq!(
            (found.as_array().unwrap().len(), probe.count("listed") - before),
            (count, count)
        );
    }
}

#[tokio::test]
async fn a_thread_with_more_texts_than_labels_is_found_once_by_any_of_them() {
    let (_, server) = fresh().await;
    let metadata: Value = (0..100).map(|it| (format!("k{it:02}"), "v")).collect();
    server.post("/threads", json!({"thread_id": "t", "metadata": metadata})).await;
    for wanted in [json!({"k00": "v"}), json!({"k99": "v"}), metadata] {
        assert_eq!(server.post("/threads/count", json!({"metadata": wanted})).await, 1);
    }
    assert_eq!(server.post("/threads/count", json!({"metadata": {"k99": "w"}})).await, 0);
}
