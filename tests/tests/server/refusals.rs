//! Bad input is refused by name, and changes nothing.

use crate::*;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

#[tokio::test]
async fn a_bad_run_names_its_mistake_and_leaves_no_thread() {
    let (_, server) = fresh().await;
    for (fields, words) in [
        (json!({"input": {"topc": "x"}}), "unknown field `topc`"),
        (json!({"input": {"size": "big"}}), "`size`"),
        (json!({"input": {"seen": ["a", 1]}}), "seen[1]"),
        (json!({"input": "text"}), "`input`"),
        (json!({"input": {}, "inptu": {}}), "`inptu`"),
        (json!({"input": {}, "webhook": "/hook"}), "`webhook`: this is not supported"),
        (json!({"input": {}, "after_seconds": 5}), "`after_seconds`"),
        (json!({"input": {}, "interrupt_after": ["first"]}), "`interrupt_after`"),
        (json!({"input": {}, "interrupt_before": ["frist"]}), "`frist`"),
        (json!({"input": {}, "stream_mode": ["values", "debug"]}), "`debug`"),
        (json!({"input": {}, "multitask_strategy": "rollback"}), "`rollback`"),
        (json!({"input": {}, "config": {"configurable": {"model": "x"}}}), "configurable.model"),
        (json!({"input": {}, "config": {"configurable": {"thread_id": "u"}}}), "another thread"),
        (json!({"input": {}, "metadata": {"a": "x".repeat(20_000)}}), "at most 16384"),
        (json!({"input": {}, "checkpoint_id": "abc"}), "`checkpoint_id`"),
        (json!({"input": {}, "command": {"resume": true}}), "not both"),
        (json!({"command": {"goto": "last"}}), "`command.goto`"),
    ] {
        server.send("POST", "/threads/t/runs/stream", run(fields)).await.refused(422, words).await;
    }
    let unknown = run(json!({"assistant_id": "job", "input": {}}));
    server.send("POST", "/threads/t/runs", unknown).await.refused(404, "\"jobs\"").await;
    let strict = json!({"assistant_id": "jobs", "input": {}});
    server.send("POST", "/threads/t/runs", strict).await.refused(404, "no thread").await;
    assert_eq!(server.post("/threads/count", json!({})).await, 0);
}

#[tokio::test]
async fn what_is_not_supported_or_past_a_limit_is_refused_by_name() {
    let (_, server) = fresh().await;
    server.post("/threads/t/runs/wait", on("")).await;
    let long = format!("/threads/{}", "x".repeat(513));
    for (method, path, body, status, words) in [
        ("POST", "/runs/crons", "{}", 404, "`POST /runs/crons` is not supported"),
        ("PATCH", "/threads/t/state", "{}", 405, "`PATCH /threads/t/state`"),
        ("POST", "/threads", r#"{"ttl": {"ttl": 5}}"#, 422, "`ttl`"),
        ("POST", "/threads?ttl=5", "{}", 422, "`ttl`"),
        ("POST", "/threads", "{", 422, "EOF"),
        ("POST", "/threads", "{} {}", 422, "trailing"),
        ("POST", "/threads/search", r#"{"values": {"a": 1}}"#, 422, "`values`"),
        ("POST", "/threads/search", r#"{"limit": 1001}"#, 422, "from 1 to 1000"),
        ("POST", "/threads/search", r#"{"offset": 100001}"#, 422, "`offset`"),
        ("POST", "/threads/search", r#"{"select": ["config"]}"#, 422, "`config`"),
        ("GET", "/threads/t?include=ttl", "", 422, "`include`"),
        ("GET", "/threads/t/state?subgraphs=true", "", 422, "subgraphs"),
        ("GET", "/threads/t/runs/7", "", 422, "UUID"),
        ("GET", &long, "", 422, "1 to 512 bytes"),
        ("POST", "/store/items/search", r#"{"query": "tides"}"#, 422, "`query`"),
    ] {
        server.send(method, path, body).await.refused(status, words).await;
    }
    let deep = format!(r#"{{"metadata": {{"a": {}}}}}"#, "[".repeat(100_000));
    server.send("POST", "/threads", deep).await.refused(422, "").await;
}

#[tokio::test]
async fn bodies_and_pages_keep_to_their_limits() {
    let small = Limits { body_bytes: 1000, page_bytes: 1500, ..limits() };
    let server = serve(Site::new().server().limits(small)).await;
    server.send("POST", "/runs", on(&"x".repeat(1000))).await.refused(413, "at most 1000").await;
    server.post("/threads/t/runs/wait", on(&"x".repeat(900))).await;
    server.send("POST", "/threads/t/history", "").await.refused(422, "lower `limit` to 1").await;
    server.post("/threads/t/history", json!({"limit": 1})).await;
}

#[tokio::test]
async fn a_request_that_stalls_is_given_up() {
    let hasty = Limits { request_time: Duration::from_millis(300), ..limits() };
    let server = serve(Site::new().server().limits(hasty)).await;
    let head = "POST /threads HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n";
    for (sent, start) in [(head.to_owned(), ""), (format!("{head}\r\n{{"), "HTTP/1.1 408")] {
        let (mut socket, mut reply) =
            (TcpStream::connect(server.address).await.unwrap(), String::new());
        socket.write_all(sent.as_bytes()).await.unwrap();
        socket.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with(start), "{reply}");
    }
}

#[tokio::test]
async fn a_head_just_past_the_limit_is_refused() {
    let (_, server) = fresh().await;
    for (bytes, status) in [(63 << 10, 200), (65 << 10, 431)] {
        let padded = server.with("x-padding", "x".repeat(bytes));
        assert_eq!(padded.send("GET", "/ok", "").await.status, status);
    }
}

#[tokio::test]
async fn a_connection_past_the_limit_is_closed_and_the_others_are_served() {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };
    let server = Site::new().server().limits(Limits { connections: 1, ..limits() });
    let listener = server.bind(0).await.unwrap();
    let address = listener.address();
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));
    let mut first = TcpStream::connect(address).await.unwrap();
    let mut second = TcpStream::connect(address).await.unwrap();
    second.write_all(b"GET /ok HTTP/1.0\r\nhost: localhost\r\n\r\n").await.unwrap();
    assert!(second.read_u8().await.is_err());

    first.write_all(b"GET /ok HTTP/1.0\r\nhost: localhost\r\n\r\n").await.unwrap();
    let mut response = String::new();
    first.read_to_string(&mut response).await.unwrap();
    assert!(response.contains("200 OK"), "{response}");
}
