//! Shutdowns, crashes, timers and a second server on the same storage.

use crate::*;

/// Waits until a server has been through the threads that were left running, by leaving one.
async fn a_look_passes(site: &Site, server: &Client, id: &str) {
    site.thread(id).run(Job::update().topic("ask")).suspend_on(async {}).await.unwrap();
    until(server, &format!("/threads/{id}"), "interrupted").await;
}

#[tokio::test]
async fn a_shutdown_stops_at_the_barrier_and_the_next_server_goes_on_with_the_same_run() {
    let site = Site::new();
    let Served { client, stop, task } = serve(site.server()).await;
    let path = held(&site.probe, &client, on("")).await;
    let stream = client.send("GET", &format!("{path}/stream"), "").await;
    drop(stop);
    while client.send("GET", "/ok", "").await.status == 200 {}
    client.send("POST", "/runs", on("")).await.refused(503, "shutting down").await;
    site.probe.mark("go");
    let last_id = stream.events().await.pop().unwrap().id.unwrap();
    task.await.unwrap();
    assert_eq!(site.thread("t").snapshot().await.unwrap().unwrap().state.seen, ["first", "middle"]);

    let server = serve(site.server()).await;
    let again = server.with("last-event-id", last_id);
    let events = again.send("GET", &format!("{path}/stream"), "").await.events().await;
    assert_eq!(events[0].data, json!({"reason": "unknown_id"}));
    assert_eq!(events.last().unwrap().data["seen"], json!(["first", "middle", "last"]));
    assert_eq!(each(&server.get("/threads/t/runs").await, "status"), json!(["success"]));
    assert_eq!(site.probe.count("middle"), 1);
}

#[tokio::test]
async fn a_step_that_outlasts_the_shutdown_runs_again_and_its_run_keeps_its_breakpoints() {
    let site = Site::new();
    let hasty = Limits { shutdown_time: Duration::ZERO, ..limits() };
    let Served { client, stop, task } = serve(site.server().limits(hasty)).await;
    let path =
        held(&site.probe, &client, run(json!({"input": {}, "interrupt_before": ["last"]}))).await;
    drop(stop);
    task.await.unwrap();
    let server = serve(site.server()).await;
    assert_eq!(server.get(&format!("{path}/join")).await["seen"], json!(["first", "middle"]));
    assert_eq!((site.probe.count("middle"), site.probe.count("last")), (2, 0));
}

#[tokio::test]
async fn input_does_not_replace_a_run_that_waits_to_be_taken_up() {
    let site = Site::new();
    site.thread("t").run(Job::update()).submit().await.unwrap();
    let seldom = Limits { wake_every: Duration::from_secs(3600), ..limits() };
    let server = serve(site.server().limits(seldom)).await;
    server.send("POST", "/threads/t/runs", on("")).await.refused(409, "busy").await;
}

#[tokio::test]
async fn a_cancelled_run_stays_cancelled_after_a_restart() {
    let site = Site::new();
    let Served { client, stop, task } = serve(site.server()).await;
    let path = held(&site.probe, &client, on("")).await;
    client.post(&format!("{path}/cancel"), json!({})).await;
    drop(stop);
    task.await.unwrap();
    let server = serve(site.server()).await;
    a_look_passes(&site, &server, "u").await;
    assert_eq!(server.get(&path).await["status"], "interrupted");
    assert_eq!(site.probe.count("middle"), 1);
}

#[tokio::test]
async fn a_thread_that_another_server_holds_is_busy_and_its_run_can_be_joined() {
    let site = Site::new();
    let (one, other) = (serve(site.server()).await, serve(site.server()).await);
    let path = held(&site.probe, &one, on("")).await;
    a_look_passes(&site, &other, "u").await;
    for request in [on(""), run(json!({}))] {
        assert_eq!(other.send("POST", "/threads/t/runs", request).await.status, 409);
    }
    let stream = other.send("GET", &format!("{path}/stream"), "").await;
    site.probe.mark("go");
    assert_eq!(stream.events().await.pop().unwrap().data["seen"][2], "last");
    assert_eq!(each(&other.get("/threads/t/runs").await, "status"), json!(["success"]));
    assert_eq!(site.probe.count("middle"), 1);
}

#[tokio::test]
async fn a_due_timer_and_a_signal_each_wake_their_thread() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("nap")).await;
    assert_eq!(
        until(&server, "/threads/t", "idle").await["values"]["seen"],
        json!(["woke", "last"])
    );
    server.post("/threads/u/runs/wait", on("listen")).await;
    server.post("/agentflow/threads/u/signals", json!({"key": "number", "value": 7})).await;
    assert_eq!(until(&server, "/threads/u", "idle").await["values"]["seen"], json!(["7", "last"]));
}

#[tokio::test]
async fn the_threads_of_a_graph_that_is_not_served_are_left_alone() {
    let site = Site::new();
    let foreign =
        Inner::new(site.probe.clone()).checkpointer(site.checkpointer.clone()).thread("f");
    foreign.run(Job::update()).suspend_on(async {}).await.unwrap();
    let server = serve(site.server()).await;
    a_look_passes(&site, &server, "u").await;
    server.send("POST", "/threads/f/runs", run(json!({}))).await.refused(409, "`Inner`").await;
    server.send("DELETE", "/threads/f", "").await.refused(409, "`Inner`").await;
    assert_eq!(each(&server.post("/threads/search", json!({})).await, "thread_id"), json!(["u"]));
    assert_eq!(site.probe.count("first"), 0);
}

#[tokio::test]
async fn a_type_that_is_served_under_two_names_is_woken_with_the_right_deps() {
    let (site, second) = (Site::new(), Probe::default());
    let server = serve(site.server().graph("second", Jobs::new(second.clone()))).await;
    let request = run(json!({"assistant_id": "second", "input": {"topic": "nap"}}));
    server.post("/threads/t/runs", request).await;
    second.after("last").await;
    assert_eq!(site.probe.count("last"), 0);
}

#[tokio::test]
async fn a_thread_that_either_of_two_names_may_have_run_waits_to_be_told_which() {
    let (site, second) = (Site::new(), Probe::default());
    site.thread("t").run(Job::update()).submit().await.unwrap();
    let server = serve(site.server().graph("second", Jobs::new(second.clone()))).await;
    server.send("GET", "/threads/t/state", "").await.refused(409, "may be any of").await;
    // By the time that this is woken, the server has looked at the other too.
    server.post("/threads/u/runs", on("nap")).await;
    site.probe.after("last").await;
    server.post("/threads/t/runs/wait", run(json!({"assistant_id": "second"}))).await;
    assert_eq!((site.probe.count("first"), second.count("first")), (0, 1));
    assert_eq!(server.get("/threads/t").await["metadata"]["graph_id"], "second");
}

#[tokio::test]
async fn a_run_that_has_just_begun_elsewhere_is_left_alone() {
    let site = Site::new();
    site.thread("a").run(Job::update()).submit().await.unwrap();
    site.thread("b").run(Job::update().topic("listen")).await.unwrap();
    site.thread("b").signal("number", 1).await.unwrap();
    let seldom = Limits { wake_every: Duration::from_secs(3600), ..limits() };
    let server = serve(site.server().limits(seldom)).await;
    // The server's first look finds both, and takes them in this order.
    until(&server, "/threads/b", "idle").await;
    assert_eq!(site.probe.count("first"), 0);
}
