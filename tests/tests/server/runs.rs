//! Starting, answering, joining and cancelling.

use crate::*;

#[tokio::test]
async fn a_background_run_is_listed_joined_and_keeps_its_thread_busy() {
    let (probe, server) = fresh().await;
    let path = held(&probe, &server, run(json!({"input": {}, "metadata": {"by": "ada"}}))).await;
    assert_eq!(server.get(&path).await["status"], "running");
    assert_eq!(server.get("/threads/t").await["status"], "busy");
    server.send("POST", "/threads/t/runs", on("")).await.refused(409, "busy").await;
    server.send("POST", "/threads/t/state", json!({"values": {}})).await.refused(409, "busy").await;
    server.send("DELETE", "/threads/t", "").await.refused(409, "busy").await;
    probe.mark("go");
    assert_eq!(
        server.get(&format!("{path}/join")).await["seen"],
        json!(["first", "middle", "last"])
    );
    server.post("/threads/t/runs/wait", on("ask")).await;
    let runs = server.get("/threads/t/runs").await;
    assert_eq!(each(&runs, "status"), json!(["interrupted", "success"]));
    assert_eq!(runs[1]["metadata"], json!({"by": "ada"}));
    server.send("DELETE", &path, "").await.ok().await;
    for route in ["", "/join", "/stream"] {
        server.send("GET", &format!("{path}{route}"), "").await.refused(404, "no run").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_runs_sent_to_one_thread_at_once_one_starts() {
    let (probe, server) = fresh().await;
    probe.switch(&["hold"]);
    let sent = (0..20).map(|_| server.send("POST", "/threads/t/runs", on("")));
    let responses = futures_util::future::join_all(sent).await;
    let count = |status| responses.iter().filter(|it| it.status == status).count();
    assert_eq!((count(200), count(409)), (1, 19));
    assert_eq!(each(&server.get("/threads/t/runs").await, "status"), json!(["running"]));
}

#[tokio::test]
async fn questions_are_answered_by_id_and_a_wrong_answer_leaves_them_open() {
    let (_, server) = fresh().await;
    let asked = server.post("/threads/t/runs/wait", on("ask twice")).await["__interrupt__"].take();
    assert_eq!(each(&asked, "value"), json!(["a", "b"]));
    let answer = async |resume: Value| {
        server
            .send("POST", "/threads/t/runs/wait", run(json!({"command": {"resume": resume}})))
            .await
    };
    let b = asked[1]["id"].as_str().unwrap();
    answer(json!(true)).await.refused(422, "2 questions are open").await;
    answer(json!({b: "yes"})).await.refused(422, "takes a `bool`").await;
    server.send("POST", "/threads/t/runs", on("")).await.refused(409, "command.resume").await;
    let left = answer(json!({b: false})).await.ok().await;
    assert_eq!(each(&left["__interrupt__"], "value"), json!(["a"]));
    answer(json!({b: true})).await.refused(409, "is not open").await;
    assert_eq!(answer(json!(true)).await.ok().await["seen"], json!(["a true", "b false"]));
    answer(json!(true)).await.refused(409, "no question is open").await;
}

#[tokio::test]
async fn a_command_updates_the_state_before_it_answers_unless_the_answer_is_refused() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("ask")).await;
    let misfit = json!({"command": {"resume": "yes", "update": {"seen": ["edit"]}}});
    let refused = server.send("POST", "/threads/t/runs/wait", &run(misfit).to_string()).await;
    refused.refused(422, "takes a `bool`").await;
    let command = json!({"command": {"resume": true, "update": {"seen": ["edit"]}, "goto": []}});
    let done = server.post("/threads/t/runs/wait", run(command)).await;
    assert_eq!(done["seen"], json!(["edit", "a true"]));
}

#[tokio::test]
async fn a_cancel_drops_the_step_in_flight_and_the_thread_can_go_on_or_take_new_input() {
    for (next, seen) in [
        (run(json!({})), json!(["first", "middle", "last"])),
        (on(""), json!(["first", "first", "middle", "last"])),
    ] {
        let (probe, server) = fresh().await;
        let path = held(&probe, &server, on("")).await;
        server.post(&format!("{path}/cancel?wait=0&action=interrupt"), json!({})).await;
        assert_eq!(server.get(&path).await["status"], "interrupted");
        assert_eq!(server.get("/threads/t/state").await["next"], json!(["middle"]));
        server.send("POST", &format!("{path}/cancel"), "").await.refused(409, "has ended").await;
        assert_eq!(server.post("/threads/t/runs/wait", next).await["seen"], seen);
    }
}

#[tokio::test]
async fn the_strategy_interrupt_replaces_a_run_that_is_going_on_or_paused() {
    let (probe, server) = fresh().await;
    let path = held(&probe, &server, on("")).await;
    let barge = |topic| run(json!({"input": {"topic": topic}, "multitask_strategy": "interrupt"}));
    server.post("/threads/t/runs/wait", barge("ask")).await;
    assert_eq!(server.get(&path).await["status"], "interrupted");
    let done = server.post("/threads/t/runs/wait", barge("")).await;
    assert_eq!(done["seen"], json!(["first", "first", "middle", "last"]));
}

#[tokio::test]
async fn the_strategy_interrupt_cancels_nothing_for_a_request_that_is_refused() {
    let (probe, server) = fresh().await;
    let path = held(&probe, &server, on("")).await;
    for (mut request, status, words) in [
        (json!({"input": {}, "checkpoint_id": "99"}), 404, "no step 99"),
        (json!({"command": {"resume": true}}), 409, "no question is open"),
    ] {
        request["multitask_strategy"] = json!("interrupt");
        server.send("POST", "/threads/t/runs", run(request)).await.refused(status, words).await;
        assert_eq!(server.get(&path).await["status"], "running");
    }
}

#[tokio::test]
async fn a_failure_shows_in_the_result_the_run_and_the_thread_and_can_be_resumed() {
    let (probe, server) = fresh().await;
    probe.switch(&["fail middle"]);
    let failed = server.post("/threads/t/runs/wait", on("")).await["__error__"].take();
    assert!(failed["message"].as_str().unwrap().contains("middle failed"), "{failed}");
    assert_eq!(server.get("/threads/t").await["status"], "error");
    assert_eq!(each(&server.get("/threads/t/runs?status=error").await, "status"), json!(["error"]));
    let task = &server.get("/threads/t/state").await["tasks"][0];
    assert!(task["error"].as_str().unwrap().contains("middle failed"));
    probe.switch(&[]);
    let done = server.post("/threads/t/runs/wait", run(json!({}))).await;
    assert_eq!(done["seen"], json!(["first", "middle", "last"]));
}

#[tokio::test]
async fn breakpoints_and_the_recursion_limit_hold() {
    let (_, server) = fresh().await;
    let request = run(json!({"input": {}, "interrupt_before": ["last"]}));
    assert_eq!(
        server.post("/threads/t/runs/wait", request).await["seen"],
        json!(["first", "middle"])
    );
    let request = run(json!({"input": {}, "config": {"recursion_limit": 2}}));
    assert_eq!(
        server.post("/threads/u/runs/wait", request).await["__error__"]["error"],
        "StepLimit"
    );
}

#[tokio::test]
async fn a_run_without_a_thread_leaves_none_unless_it_is_kept() {
    let (_, server) = fresh().await;
    assert_eq!(server.post("/runs/wait", on("")).await["seen"][2], "last");
    assert_eq!(server.post("/threads/count", json!({})).await, 0);
    server.post("/runs/wait", run(json!({"input": {}, "on_completion": "keep"}))).await;
    assert_eq!(server.post("/threads/count", json!({})).await, 1);
}

#[tokio::test]
async fn runs_past_the_limit_are_refused_and_leave_nothing() {
    let site = Site::new();
    let server = serve(site.server().limits(Limits { runs: 1, ..limits() })).await;
    held(&site.probe, &server, on("")).await;
    server.send("POST", "/threads/u/runs", on("")).await.refused(429, "limit of 1").await;
    server.send("GET", "/threads/u", "").await.refused(404, "no thread").await;
}
