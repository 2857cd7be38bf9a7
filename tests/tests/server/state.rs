//! History, edits and travel in time.

use crate::*;

async fn steps(server: &Client, request: Value) -> Value {
    each(&each(&server.post("/threads/t/history", request).await, "metadata"), "step")
}

#[tokio::test]
async fn history_pages_back_and_each_checkpoint_opens() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    let history = server.post("/threads/t/history", json!({})).await;
    assert_eq!(each(&history, "next"), json!([[], ["last"], ["middle"], ["first"]]));
    let checkpoint = &history[1]["checkpoint"];
    assert_eq!(history[0]["parent_checkpoint"], *checkpoint);
    let id = checkpoint["checkpoint_id"].as_str().unwrap();
    for before in [json!(id), checkpoint.clone(), json!({"configurable": checkpoint})] {
        assert_eq!(steps(&server, json!({"before": before})).await, json!([1, 0]));
    }
    assert_eq!(steps(&server, json!({"limit": 1})).await, json!([3]));
    assert_eq!(steps(&server, json!({"checkpoint": checkpoint})).await, json!([2]));
    assert_eq!(server.get(&format!("/threads/t/state/{id}")).await, history[1]);
    let at = server.post("/threads/t/state/checkpoint", json!({"checkpoint": checkpoint})).await;
    assert_eq!(at, history[1]);
    server.send("GET", "/threads/t/state/99", "").await.refused(404, "no step 99").await;
}

#[tokio::test]
async fn an_update_at_an_old_checkpoint_forks_the_thread_from_there() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    for (values, node, words) in [(json!({"sen": []}), "first", "`sen`"), (json!({}), "no", "`no`")]
    {
        let bad = json!({"values": values, "as_node": node, "checkpoint_id": "1"});
        server.send("POST", "/threads/t/state", bad).await.refused(422, words).await;
    }
    assert_eq!(steps(&server, json!({"limit": 1})).await, json!([3]));
    let edit = json!({"values": {"seen": ["edit"]}, "checkpoint_id": "1"});
    let checkpoint = server.post("/threads/t/state", edit).await["checkpoint"].take();
    let done = server.post("/threads/t/runs/wait", run(json!({"checkpoint": checkpoint}))).await;
    assert_eq!(done["seen"], json!(["first", "edit", "middle", "last"]));
    let replayed = server.post("/threads/t/runs/wait", run(json!({"checkpoint_id": "2"}))).await;
    assert_eq!(replayed["seen"], json!(["first", "middle", "last"]));
}

#[tokio::test]
async fn an_update_as_a_node_reroutes_and_one_as_the_end_drops_the_run() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("ask")).await;
    server.post("/threads/t/state", json!({"values": {}, "as_node": "middle"})).await;
    assert_eq!(server.get("/threads/t/state").await["next"], json!(["last"]));
    server.post("/threads/t/state", json!({"values": null, "as_node": "__end__"})).await;
    assert_eq!(server.get("/threads/t").await["status"], "idle");
}
