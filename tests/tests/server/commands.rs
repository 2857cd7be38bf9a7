//! A request is one command: it is taken whole or leaves no trace, and costs what is new.

use crate::{races::slow, *};
use std::collections::BTreeMap;

#[derive(State, Default)]
struct Till {
    #[reducer(sum)]
    cents: u8,
    region: String,
}

async fn locate(_: &Till, cx: &Ctx) -> Result<TillUpdate> {
    let _: bool = cx.interrupt("sure", "open?").await?;
    let mut context: BTreeMap<String, String> = cx.context()?;
    Ok(Till::update().region(context.remove("region").unwrap_or_default()))
}

graph! { Shop<Till> { START -> locate -> END; } }

fn shop(mut fields: Value) -> Value {
    fields["assistant_id"] = json!("shop");
    run(fields)
}

#[tokio::test]
async fn a_refused_request_leaves_no_rewind_abandon_or_run() {
    let site = Site::new();
    let server = serve(site.server().graph("shop", Shop::new())).await;
    server.post("/threads/t/runs/wait", shop(json!({"input": {"cents": 200}}))).await;
    server.post("/threads/t/state", json!({"values": {"cents": 1}})).await;
    let before = site.checkpointer.head("t").await.unwrap().unwrap();
    let overflow = json!({"cents": 200});
    for (route, request) in [
        ("runs", shop(json!({"input": overflow, "multitask_strategy": "interrupt"}))),
        ("runs", shop(json!({"input": overflow, "checkpoint_id": "0"}))),
        ("runs", shop(json!({"command": {"update": overflow}, "checkpoint_id": "0"}))),
        ("runs", shop(json!({"command": {"resume": "yes"}}))),
        ("state", json!({"values": overflow, "checkpoint_id": "0"})),
    ] {
        assert_eq!(server.send("POST", &format!("/threads/t/{route}"), &request).await.status, 422);
        let after = site.checkpointer.head("t").await.unwrap().unwrap();
        assert_eq!(
            (after.last.seq, &after.summary),
            (before.last.seq, &before.summary),
            "{request}"
        );
    }
}

#[tokio::test]
async fn the_context_reaches_the_nodes_through_a_pause_and_is_not_shown() {
    let server = serve(Site::new().server().graph("shop", Shop::new())).await;
    server
        .post("/threads/t/runs/wait", shop(json!({"input": {}, "context": {"region": "north"}})))
        .await;
    assert!(!server.get("/threads/t/runs").await.to_string().contains("north"));
    let answer = shop(json!({"command": {"resume": true}, "context": {}}));
    assert_eq!(server.post("/threads/t/runs/wait", answer).await["region"], "north");
}

async fn trip(_: &Job, cx: &Cx) -> Result<Sees> {
    let _: bool = cx.interrupt("sure", "trip?").await?;
    Err("it tripped".into())
}

graph! {
    Both<Job, Probe> {
        START -> [ask("a".to_owned()), trip];
        ask(String) -> END;
        trip -> END;
    }
}

#[tokio::test]
async fn a_failed_step_shows_each_tasks_own_error_and_input_drops_no_question() {
    let site = Site::new();
    let server = serve(site.server().graph("both", Both::new(site.probe.clone()))).await;
    let request = run(json!({"assistant_id": "both", "input": {}}));
    let asked = server.post("/threads/t/runs/wait", request.clone()).await["__interrupt__"].take();
    let answer = json!({"resume": {asked[1]["id"].as_str().unwrap(): true}});
    server.post("/threads/t/runs/wait", json!({"assistant_id": "both", "command": answer})).await;
    assert_eq!(server.get("/threads/t").await["status"], "error");
    server.send("POST", "/threads/t/runs", request).await.refused(409, "open question").await;
    let state = server.get("/threads/t/state").await;
    assert_eq!(each(&state["interrupts"], "value"), json!(["a"]));
    let own = server.get("/agentflow/threads/t").await["snapshot"]["tasks"].take();
    assert_eq!(
        (each(&own, "status"), &own[0]["item"]),
        (json!(["waiting", "failed"]), &json!("a"))
    );
    for tasks in [&state["tasks"], &own] {
        assert!(
            tasks[0]["error"].is_null() && tasks[1]["error"].to_string().contains("tripped"),
            "{tasks}"
        );
    }
}

#[tokio::test]
async fn a_checkpoints_parent_is_the_step_that_it_branched_from() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    server.post("/threads/t/state", json!({"values": {}, "checkpoint_id": "1"})).await;
    let state = server.get("/threads/t/state").await;
    let ids = ["checkpoint", "parent_checkpoint"].map(|it| &state[it]["checkpoint_id"]);
    assert_eq!(ids, ["000000000004", "000000000001"]);
}

#[tokio::test]
async fn a_streamed_turn_reads_no_record() {
    let (probe, server) = slow().await;
    let request = run(json!({"input": {}, "stream_mode": ["messages-tuple", "updates"]}));
    for _ in 0..20 {
        let events = server.send("POST", "/threads/t/runs/stream", &request).await.events().await;
        assert_eq!(names(&events), ["metadata", "updates", "updates", "updates"]);
    }
    assert_eq!(probe.count("read"), 0);
    server.get("/threads/t/state").await;
    assert_ne!(probe.count("read"), 0);
}
