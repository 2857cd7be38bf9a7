//! Each run has its own outcome, on any server of its storage and at any later time.

use crate::*;

async fn two(site: &Site) -> (Served, Served) {
    (serve(site.server()).await, serve(site.server()).await)
}

#[tokio::test]
async fn a_run_is_joined_with_its_own_outcome_whatever_its_thread_has_done_since() {
    let site = Site::new();
    let (one, other) = two(&site).await;
    let mut outcomes = Vec::new();
    let answer = run(json!({"command": {"resume": true}}));
    for (switch, mut request) in
        [("", on("")), ("", on("ask")), ("", answer), ("fail last", on("")), ("", on(""))]
    {
        site.probe.switch(&[switch]);
        request["stream_mode"] = json!("values");
        let response = one.send("POST", "/threads/t/runs/wait", request).await;
        let path = response.headers["content-location"].to_str().unwrap().to_owned();
        outcomes.push((path, response.ok().await));
    }
    assert_eq!(outcomes[1].1["__interrupt__"][0]["value"], "a");
    assert_eq!(outcomes[3].1["__error__"]["error"], "Node");
    for (path, outcome) in outcomes {
        assert_eq!(other.get(&format!("{path}/join")).await, outcome);
        let events = other.send("GET", &format!("{path}/stream"), "").await.events().await;
        assert_eq!(events[1].data, *outcome.get("__error__").unwrap_or(&outcome));
    }
    let statuses = json!(["success", "error", "success", "interrupted", "success"]);
    assert_eq!(each(&other.get("/threads/t/runs").await, "status"), statuses);
}

#[tokio::test]
async fn a_run_is_cancelled_and_interrupted_from_another_server() {
    for interrupts in [false, true] {
        let site = Site::new();
        let (one, other) = two(&site).await;
        let path = held(&site.probe, &one, on("")).await;
        let (route, request) = match interrupts {
            true => (
                "/threads/t/runs/wait".into(),
                run(json!({"input": {"topic": "ask"}, "multitask_strategy": "interrupt"})),
            ),
            false => (format!("{path}/cancel"), json!({})),
        };
        other.post(&route, request).await;
        assert_eq!(one.get(&path).await["status"], "interrupted");
        assert_eq!(one.get(&format!("{path}/join")).await["seen"], json!(["first"]));
    }
}

#[tokio::test]
async fn a_run_without_a_thread_is_joined_from_another_server_and_is_in_no_list() {
    let site = Site::new();
    let (one, other) = two(&site).await;
    let started = one.post("/runs", on("")).await;
    assert_eq!(other.get(&format!("{}/join", path_of(&started))).await["seen"][2], "last");
    assert_eq!(
        other.post("/threads/search", json!({"ids": [started["thread_id"]]})).await,
        json!([])
    );
    assert_eq!(other.post("/threads/count", json!({})).await, 0);
    assert_eq!(other.get("/agentflow/threads").await["threads"], json!([]));
}

#[tokio::test]
async fn expired_threads_are_erased_and_those_of_single_runs_however_they_ended() {
    let site = Site::new();
    let brief = Limits { temporary_time: Duration::from_millis(1), ..limits() };
    let server = serve(site.server().limits(brief)).await;
    for (id, topic) in [("done", ""), ("paused", "ask")] {
        let run = site.thread(id).run(Job::update().topic(topic));
        run.expire_after(Duration::from_millis(1)).await.unwrap();
    }
    site.probe.switch(&["fail last"]);
    for topic in ["nest", "ask", "listen", ""] {
        server.post("/runs", on(topic)).await;
    }
    let left = async || agentflow::Threads::new(site.checkpointer.clone()).await.unwrap();
    eventually(async || left().await.len() == 1).await;
    assert_eq!(left().await[0].id, "paused");
}

#[tokio::test]
async fn queued_input_runs_in_order_and_can_be_streamed_and_cancelled() {
    let (probe, server) = fresh().await;
    held(&probe, &server, on("")).await;
    let queued = |it| {
        run(json!({"input": {"topic": "nest", "seen": [it]}, "multitask_strategy": "enqueue"}))
    };
    let dropped = server.post("/threads/t/runs", queued("dropped")).await;
    assert_eq!(dropped["status"], "pending");
    server.post("/threads/t/runs", queued("second")).await;
    let stream = server.send("POST", "/threads/t/runs/stream", queued("third")).await;
    server.post(&format!("{}/cancel", path_of(&dropped)), json!({})).await;
    probe.mark("go");
    let events = stream.events().await;
    assert_eq!(names(&events), ["metadata", "values", "values"]);
    let seen = json!(["first", "middle", "last", "second", "first", "third", "first"]);
    assert_eq!(events[2].data["seen"], seen);
    assert_eq!(server.get(&path_of(&dropped)).await["status"], "interrupted");
    assert_eq!(server.get(&format!("{}/join", path_of(&dropped))).await, json!({}));
}

#[tokio::test]
async fn a_programs_own_call_is_a_run_too() {
    let site = Site::new();
    site.thread("t").run(Job::update()).metadata(json!({"by": "cron"})).await.unwrap();
    let server = serve(site.server()).await;
    let run = server.get("/threads/t/runs").await[0].take();
    assert_eq!((&run["assistant_id"], &run["metadata"]), (&json!("jobs"), &json!({"by": "cron"})));
    assert_eq!(server.get(&format!("{}/join", path_of(&run))).await["seen"][2], "last");
}
