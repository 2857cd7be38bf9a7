use crate::{
    networked, processes,
    records::{self, fill, record, step},
    runner::{NEVER, Runner},
};
use agentflow::checkpoint::{Redis, StorageErrorKind};
use agentflow_tests::servers::Server;
use std::time::UNIX_EPOCH;

#[tokio::test]
async fn conforms() {
    networked::conforms(&Server::redis()).await;
}

#[tokio::test]
async fn runs_threads_across_processes_and_dropped_connections() {
    let server = Server::redis();
    records::any_string_names_a_thread(server.place().open().await).await;
    networked::a_step_is_one_round_trip(&server).await;
    networked::a_claim_outlasts_its_lease_unpolled(&server).await;
    networked::dropped_connections_cost_nothing(&server, "\nacquire\r", "\ncommit\r").await;
    processes::races(&server.place()).await;
    networked::errors_name_the_cause_and_no_password(server, "password").await;
}

#[tokio::test]
async fn killed_runners_lose_nothing() {
    processes::kills(&Server::redis().place(), 50).await;
}

#[tokio::test]
async fn a_server_that_can_lose_steps_is_refused_unless_unchecked() {
    for (change, advice) in [
        ("CONFIG SET appendonly no", "`appendonly yes`"),
        ("CONFIG SET appendfsync everysec", "`appendfsync always`"),
        ("CONFIG SET no-appendfsync-on-rewrite yes", "`no-appendfsync-on-rewrite no`"),
        ("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru", "`maxmemory-policy noeviction`"),
        ("ACL SETUSER default -config", "allow CONFIG GET"),
    ] {
        let server = Server::redis();
        server.command(change);
        let error = server.place().refusal().await.to_string();
        assert!(error.contains(advice), "{error}");
        fill(&Redis::connect_unchecked(&server.place().0).await.unwrap(), "t", 1, 8).await;
    }
}

#[tokio::test]
async fn a_full_server_refuses_a_step_whole_and_a_newer_schema_is_refused() {
    let server = Server::redis();
    let storage = server.place().open().await;
    let claim = fill(&storage, "t", 1, 8).await;
    server.command("CONFIG SET maxmemory 1");
    let error = claim.commit(&step(record(1, 8))).await.unwrap_err();
    assert!(
        error.kind() == StorageErrorKind::Other && error.to_string().contains("maxmemory"),
        "{error}"
    );
    server.command("CONFIG SET maxmemory 0");
    server.command("SCRIPT FLUSH");
    claim.commit(&step(record(1, 8))).await.unwrap();
    assert!(server.command("KEYS *").lines().all(|key| key.starts_with("agentflow:")));

    server.command("SET agentflow:schema 3");
    let error = server.place().refusal().await.to_string();
    assert!(error.contains("schema version 3"), "{error}");
}

#[tokio::test]
async fn tls_needs_a_trusted_certificate() {
    let server = Server::redis_over_tls();
    let error = server.place().refusal().await.to_string();
    assert!(error.contains("certificate"), "{error}");

    let mut command = Runner::command(&server.place(), "t", NEVER);
    let mut runner = Runner::ready(command.env("SSL_CERT_FILE", server.file("server.crt"))).await;
    runner.proceed().await;
    assert_eq!(runner.rest().await.pop().unwrap(), "done");
}

#[tokio::test]
async fn a_claim_lasts_ten_seconds_by_default() {
    let server = Server::redis();
    let storage = Redis::connect(&server.place().0).await.unwrap();
    let millis = || UNIX_EPOCH.elapsed().unwrap().as_millis();
    let before = millis();
    let _claim = fill(&storage, "t", 1, 8).await;
    let expires: u128 = server.command("HGET agentflow:lease:t expires").trim().parse().unwrap();
    assert!((before..=millis()).contains(&(expires - 10_000)));
}
