//! What a stream carries, and what a client that is slow or gone does to a run.

use crate::*;

async fn stream(server: &Client, fields: Value) -> Response {
    server.send("POST", "/threads/t/runs/stream", run(fields)).await
}

fn header(response: &Response, name: &str) -> String {
    response.headers[name].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn modes_combine_and_values_begin_with_the_input() {
    let (_, server) = fresh().await;
    let request = json!({"input": {"size": 7}, "stream_mode": ["values", "updates", "custom"]});
    let events = stream(&server, request).await.events().await;
    assert_eq!(names(&events)[..5], ["metadata", "values", "custom", "updates", "values"]);
    assert_eq!(events[1].data, json!({"topic": "", "size": 7, "seen": []}));
    assert_eq!(events[2].data, "hello");
    assert_eq!(events[3].data, json!({"first": {"seen": ["first"]}}));
    assert_eq!((events.len(), &events[8].data["seen"][2]), (9, &json!("last")));
}

#[tokio::test]
async fn a_question_and_a_failure_each_end_a_stream() {
    let (probe, server) = fresh().await;
    let request = json!({"input": {"topic": "ask"}, "stream_mode": ["values", "updates"]});
    let events = stream(&server, request).await.events().await;
    assert_eq!(names(&events), ["metadata", "values", "updates", "values"]);
    assert!(events[2..].iter().all(|sent| sent.data["__interrupt__"][0]["value"] == "a"));
    probe.switch(&["fail first"]);
    let events = server.send("POST", "/runs/stream", on("")).await.events().await;
    assert_eq!(names(&events), ["metadata", "values", "error"]);
}

#[tokio::test]
async fn a_subgraphs_events_come_only_when_asked_for_and_bear_its_node() {
    let (_, server) = fresh().await;
    for (subgraphs, expected) in
        [(false, &["metadata", "updates"][..]), (true, &["metadata", "updates|nest:0", "updates"])]
    {
        let request = json!({"input": {"topic": "nest"}, "stream_mode": "updates", "stream_subgraphs": subgraphs});
        assert_eq!(names(&stream(&server, request).await.events().await), expected);
    }
}

#[tokio::test]
async fn a_run_outlives_its_connection_and_a_client_rejoins_where_it_left() {
    let (probe, server) = fresh().await;
    probe.switch(&["hold"]);
    let mut response =
        stream(&server, json!({"input": {}, "stream_mode": ["updates", "custom"]})).await;
    let location = header(&response, "location");
    let seen = [response.event().await, response.event().await, response.event().await];
    drop(response);
    let again = server.with("last-event-id", seen[2].clone().unwrap().id.unwrap());
    let rest = again.send("GET", &location, "").await;
    probe.mark("go");
    let nodes = [json!({"middle": {"seen": ["middle"]}}), json!({"last": {"seen": ["last"]}})];
    assert_eq!(rest.events().await.into_iter().map(|it| it.data).collect::<Vec<_>>(), nodes);

    let only = server.send("GET", &format!("{location}?stream_mode=custom"), "").await;
    assert_eq!(names(&only.events().await), ["metadata", "custom"]);
    let other = server.send("GET", &format!("{location}?stream_mode=values"), "").await;
    other.refused(422, "without the `stream_mode` \"values\"").await;
}

#[tokio::test]
async fn a_closed_connection_cancels_the_run_if_the_client_asked() {
    let (probe, server) = fresh().await;
    probe.switch(&["hold"]);
    let response = stream(&server, json!({"input": {}, "on_disconnect": "cancel"})).await;
    let run = header(&response, "content-location");
    probe.after("middle").await;
    drop(response);
    until(&server, &run, "interrupted").await;
    assert_eq!(probe.count("last"), 0);
}

#[tokio::test]
async fn a_stalled_client_holds_no_run_up_and_is_told_what_it_missed() {
    let site = Site::new();
    let server = serve(site.server().limits(Limits { stream_bytes: 1 << 20, ..limits() })).await;
    // 64 MiB, which is more than the sockets between them hold.
    let request =
        json!({"input": {"topic": "flood", "size": 1000}, "stream_mode": ["custom", "updates"]});
    let stalled = stream(&server, request).await;
    until(&server, &header(&stalled, "content-location"), "success").await;
    let events = stalled.events().await;
    let gap = events.iter().rposition(|sent| sent.event == "gap").expect("no gap");
    assert_eq!(events[gap].data, json!({"reason": "expired"}));
    assert!(events.len() - gap <= 18, "{} events were kept", events.len() - gap);
    assert_eq!(events.last().unwrap().data, json!({"last": {"seen": ["last"]}}));
}

#[tokio::test]
async fn ended_runs_give_up_their_events_for_newer_ones() {
    let site = Site::new();
    let server = serve(site.server().limits(Limits { ended_bytes: 1, ..limits() })).await;
    let response = stream(&server, json!({"input": {}})).await;
    let location = header(&response, "location");
    let events = response.events().await;
    assert_eq!(server.send("GET", &location, "").await.events().await, events);
    server.post("/runs/wait", on("")).await;
    let late = server.send("GET", &location, "").await.events().await;
    assert_eq!((names(&late), &late[1].data), (vec!["gap", "values"], &events[4].data));
}

#[tokio::test]
async fn a_long_wait_begins_its_response_and_ends_it_with_the_result() {
    let site = Site::new();
    let eager = Limits { heartbeat: Duration::from_millis(1), ..limits() };
    let server = serve(site.server().limits(eager)).await;
    site.probe.switch(&["hold"]);
    let waiting = server.send("POST", "/threads/t/runs/wait", on("")).await;
    let joining = server.send("GET", &header(&waiting, "location"), "").await;
    site.probe.mark("go");
    for response in [waiting, joining] {
        assert_eq!(response.ok().await["seen"], json!(["first", "middle", "last"]));
    }
}

#[tokio::test]
async fn a_client_that_takes_nothing_for_too_long_is_disconnected() {
    let site = Site::new();
    site.thread("t").run(Job::update().topic("x".repeat(8 << 20))).await.unwrap();
    let limits = Limits { request_time: Duration::from_secs(1), ..limits() };
    let server = serve(site.server().limits(limits)).await;
    site.probe.switch(&["hold"]);
    let request = run(json!({"input": {}, "on_disconnect": "cancel"}));
    let unread = server.send("POST", "/threads/t/runs/stream", request).await;
    until(&server, unread.headers["content-location"].to_str().unwrap(), "interrupted").await;
}
