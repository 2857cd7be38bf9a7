//! A database that a server wrote in format 1: an agent that waits for an approval, the server's
//! own records, and a store. Every later version must finish it, so neither the file nor what is
//! asserted here may change.

use crate::*;
use agentflow::{agent::*, checkpoint::Sqlite, testing::ScriptedModel};
use std::path::Path;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1-served-agent.sqlite");

#[derive(Deserialize, schemars::JsonSchema)]
struct Nothing {}

async fn open(file: &Path, model: ScriptedModel, probe: &Probe) -> (Sqlite, Served) {
    let tool = |name: &'static str| {
        let probe = probe.clone();
        Tool::new(name, "", async move |Nothing {}| {
            probe.mark(name);
            Ok(name)
        })
    };
    let agent = Agent::new(model).tools([tool("look"), tool("pay").needs_approval()]);
    let sqlite = Sqlite::open(file).await.unwrap();
    let server = Server::new(sqlite.clone(), Store::sqlite(&sqlite).await.unwrap());
    (sqlite, serve(server.graph("clerk", ToolLoop::new(agent))).await)
}

/// How the fixture was made.
async fn begin(file: &Path) {
    let calls = ["look", "pay"].map(|name| ToolCall::new(name, "{}"));
    let reply = calls.into_iter().fold(Reply::new("On it."), Reply::with_call);
    let model = ScriptedModel::new().then(reply.with_usage(Usage::new(7, 2)));
    let (sqlite, server) = open(file, model, &Probe::default()).await;
    server.post("/threads", json!({"thread_id": "t", "metadata": {"owner": "ada"}})).await;
    let item = json!({"namespace": ["users", "ada"], "key": "tone", "value": {"brief": true}});
    server.send("PUT", "/store/items", item).await.ok().await;
    let input = json!({"messages": [{"type": "human", "content": "Pay it."}]});
    server.post("/threads/t/runs/wait", json!({"assistant_id": "clerk", "input": input})).await;
    sqlite.close().await.unwrap();
}

async fn finish(file: &Path) {
    let probe = Probe::default();
    let (_, server) = open(file, ScriptedModel::new().say("Paid."), &probe).await;
    let metadata = server.get("/threads/t").await["metadata"].take();
    assert!(metadata["owner"] == "ada" && metadata["graph_id"] == "clerk", "{metadata}");
    assert_eq!(each(&server.get("/threads/t/runs").await, "status"), json!(["interrupted"]));
    let item = server.get("/store/items?namespace=users.ada&key=tone").await;
    assert_eq!(item["value"], json!({"brief": true}));

    // The edit discards held updates, so only the record of its effect keeps `look` from rerunning.
    let command = json!({"resume": true, "update": {}});
    let request = json!({"assistant_id": "clerk", "command": command});
    let done = server.post("/threads/t/runs/wait", request).await;
    let said = json!(["Pay it.", "On it.", "look", "pay", "Paid."]);
    assert_eq!((each(&done["messages"], "content"), &done["usage"]["input"]), (said, &json!(7)));
    assert_eq!(probe.marks(), ["pay"]);
}

#[tokio::test]
async fn the_committed_database_opens_and_finishes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(FIXTURE, folder.path().join("copy.db")).unwrap();
    finish(&folder.path().join("copy.db")).await;
}

#[tokio::test]
async fn a_database_written_today_finishes_the_same_way() {
    let folder = tempfile::tempdir().unwrap();
    begin(&folder.path().join("new.db")).await;
    finish(&folder.path().join("new.db")).await;
}
