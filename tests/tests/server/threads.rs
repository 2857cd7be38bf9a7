//! Making, finding, copying and deleting threads.

use crate::*;

#[tokio::test]
async fn a_thread_exists_before_its_first_run_and_keeps_its_metadata() {
    let (_, server) = fresh().await;
    let made =
        server.post("/threads", json!({"thread_id": "t", "metadata": {"user": "ada"}})).await;
    assert_eq!((&made["status"], &made), (&json!("idle"), &server.get("/threads/t").await));
    assert_eq!(server.get("/threads/t/state").await["values"], json!({}));
    assert_eq!(server.post("/threads/t/history", json!({})).await, json!([]));
    server.send("POST", "/threads", json!({"thread_id": "t"})).await.refused(409, "exists").await;
    assert_eq!(
        server.post("/threads", json!({"thread_id": "t", "if_exists": "do_nothing"})).await,
        made
    );
    server.post("/threads/t/runs/wait", on("ask")).await;
    let thread =
        server.send("PATCH", "/threads/t", json!({"metadata": {"pin": 1}})).await.ok().await;
    let metadata = json!({"user": "ada", "pin": 1, "graph_id": "jobs", "assistant_id": "jobs"});
    assert_eq!(thread["metadata"], metadata);
    assert_eq!(thread["interrupts"]["ask:0"][0]["value"], "a");
}

/// Threads are sorted by times that are no finer.
async fn next_millisecond() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

#[tokio::test]
async fn search_filters_sorts_and_pages_over_threads_however_they_were_made() {
    let site = Site::new();
    let server = serve(site.server()).await;
    site.thread("b").run(Job::update()).await.unwrap();
    for (id, user) in [("d", "ada"), ("a", "ada"), ("c", "bob")] {
        next_millisecond().await;
        server.post("/threads", json!({"thread_id": id, "metadata": {"user": user}})).await;
    }
    next_millisecond().await;
    server.post("/threads/a/runs/wait", on("ask")).await;
    for (search, ids) in [
        (json!({}), json!(["c", "a", "d", "b"])),
        (json!({"limit": 1, "offset": 1}), json!(["a"])),
        (json!({"sort_by": "thread_id", "sort_order": "asc"}), json!(["a", "b", "c", "d"])),
        (json!({"sort_by": "updated_at", "limit": 1}), json!(["a"])),
        (json!({"metadata": {"user": "ada"}}), json!(["a", "d"])),
        (json!({"metadata": {"graph_id": "jobs"}}), json!(["a", "b"])),
        (json!({"status": "interrupted"}), json!(["a"])),
        (json!({"ids": ["b", "x", "c"]}), json!(["c", "b"])),
    ] {
        assert_eq!(
            each(&server.post("/threads/search", search.clone()).await, "thread_id"),
            ids,
            "{search}"
        );
    }
    let selected = server.post("/threads/search", json!({"limit": 1, "select": ["status"]})).await;
    assert_eq!(selected, json!([{"status": "idle"}]));
    assert_eq!(server.post("/threads/count", json!({"status": "idle"})).await, 3);
}

#[tokio::test]
async fn a_copy_goes_its_own_way_and_a_delete_leaves_nothing() {
    let site = Site::new();
    let server = serve(site.server()).await;
    server.post("/threads/t/runs/wait", on("ask")).await;
    let copy = server.post("/threads/t/copy", json!({})).await;
    let copy = format!("/threads/{}", copy["thread_id"].as_str().unwrap());
    server.send("DELETE", "/threads/t", "").await.ok().await;
    server.send("GET", "/threads/t", "").await.refused(404, "no thread").await;
    server.post(&format!("{copy}/runs/wait"), run(json!({}))).await;
    let done =
        server.post(&format!("{copy}/runs/wait"), run(json!({"command": {"resume": true}}))).await;
    assert_eq!(done["seen"], json!(["a true"]));
    server.send("DELETE", &copy, "").await.ok().await;
    assert_eq!(site.store.root().page(None, 10).await.unwrap().items, []);
}

#[tokio::test]
async fn ids_that_are_near_each_other_or_awkward_stay_apart() {
    let (_, server) = fresh().await;
    let longest = "x".repeat(512);
    let ids =
        ["a", "a%00", "a%00%00", "ab", "b", "%F4%8F%BF%BF", "%EE%80%80", "a%2Fb%0D%0A", &longest];
    for (size, id) in ids.iter().enumerate() {
        server.send("GET", &format!("/threads/{id}"), "").await.refused(404, "no thread").await;
        let request = run(json!({"input": {"size": size}}));
        let response = server.send("POST", &format!("/threads/{id}/runs/wait"), request).await;
        let run = server.get(response.headers["content-location"].to_str().unwrap()).await;
        assert_eq!(run["status"], "success");
    }
    for (size, id) in ids.iter().enumerate() {
        assert_eq!(server.get(&format!("/threads/{id}")).await["values"]["size"], size);
    }
}

#[tokio::test]
async fn no_route_makes_a_thread_that_cannot_be_reached() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    for (path, request) in [
        ("/threads", json!({"thread_id": "search"})),
        ("/threads/count/runs", on("")),
        ("/agentflow/threads/t/fork", json!({"step": 1, "thread_id": ".."})),
    ] {
        server.send("POST", path, request).await.refused(422, "no route could reach").await;
    }
    assert_eq!(server.post("/threads/count", json!({})).await, 1);
}

#[tokio::test]
async fn metadata_that_could_not_be_read_back_is_refused() {
    let (_, server) = fresh().await;
    // As text, since this key must come second here and be sorted to the front later.
    let body = r#"{"metadata": {"k": [{"z": 1, "$serde_json::private::RawValue": 1}]}}"#;
    server.send("POST", "/threads", body).await.refused(422, "no key in metadata").await;
    assert_eq!(server.post("/threads/search", json!({})).await, json!([]));
}

#[tokio::test]
async fn metadata_does_not_make_another_programs_thread_ours() {
    let site = Site::new();
    let foreign = Inner::new(site.probe.clone()).checkpointer(site.checkpointer.clone());
    foreign.thread("t").run(Job::update()).await.unwrap();
    let server = serve(site.server()).await;
    for (method, body) in [("PATCH", r#"{"metadata": {"mine": true}}"#), ("DELETE", "")] {
        server.send(method, "/threads/t", body).await.refused(409, "is not served here").await;
    }
}
