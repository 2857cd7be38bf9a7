use crate::{
    networked, processes,
    records::{self, fill, message},
};
use agentflow::checkpoint::{Postgres, Query, StorageError, StorageErrorKind, Topic};
use agentflow_tests::{
    place::Place,
    servers::{Server, create_certificate},
};
use futures_util::future::join_all;

#[tokio::test]
async fn conforms() {
    networked::conforms(&Server::postgres()).await;
}

#[tokio::test]
async fn works_through_pgbouncer_in_transaction_mode() {
    let postgres = Server::postgres();
    let pooler = postgres.pgbouncer();
    networked::conforms(&pooler).await;
    networked::a_step_is_one_round_trip(&pooler).await;
    processes::races(&pooler.place()).await;
}

#[tokio::test]
async fn runs_threads_across_processes_and_dropped_connections() {
    let server = Server::postgres();
    records::any_string_names_a_thread(server.place().open().await).await;
    networked::a_step_is_one_round_trip(&server).await;
    networked::a_claim_outlasts_its_lease_unpolled(&server).await;
    networked::dropped_connections_cost_nothing(&server, "agentflow_claim(", "agentflow_commit")
        .await;
    processes::races(&server.place()).await;
    networked::errors_name_the_cause_and_no_password(server, "password authentication failed")
        .await;
}

#[tokio::test]
async fn killed_runners_lose_nothing() {
    processes::kills(&Server::postgres().place(), 50).await;
}

#[tokio::test]
async fn many_can_create_the_schema_at_once_and_a_newer_one_is_refused() {
    let server = Server::postgres();
    let place = server.place();
    join_all((0..8).map(|_| place.open())).await;
    assert_eq!(server.sql("SELECT version FROM agentflow_schema"), "2");

    server.sql(
        "CREATE USER limited PASSWORD 'hunter2';
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO limited",
    );
    fill(&Place(place.0.replace("tester", "limited")).open().await, "t", 2, 8).await;

    server.sql("UPDATE agentflow_schema SET version = 3");
    let error = place.refusal().await.to_string();
    assert!(error.contains("schema version 3"), "{error}");
}

#[tokio::test]
async fn writes_are_synced_where_the_default_is_not_to() {
    let server = Server::postgres();
    server.sql("ALTER DATABASE postgres SET synchronous_commit = off");
    let storage = server.place().open().await;
    // A deferred trigger runs at the commit, and sees the setting that the commit obeys.
    server.sql(
        "CREATE TABLE seen (setting text);
        CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER see AFTER INSERT ON agentflow_records INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION see();
        CREATE CONSTRAINT TRIGGER see AFTER INSERT ON agentflow_messages INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION see()",
    );
    fill(&storage, "t", 1, 8).await;
    storage.post("t", message(1, &[])).await.unwrap();
    assert_eq!(server.sql("SELECT setting FROM seen"), "on\non");
}

#[tokio::test]
async fn tls_is_used_and_checked_as_the_url_asks() {
    let server = Server::postgres();
    let (Place(url), root) = (server.place(), server.file("server.crt"));
    let trusted = format!("sslmode=verify-full&sslrootcert={}", root.display());
    for (name, options, encrypted) in
        [("a", &*trusted, "t"), ("b", "sslmode=prefer", "t"), ("c", "sslmode=disable", "f")]
    {
        let _storage =
            Postgres::connect(&format!("{url}?application_name={name}&{options}")).await.unwrap();
        let ask = format!(
            "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
        );
        assert_eq!(server.sql(&ask), encrypted, "{options}");
    }

    let stranger = tempfile::tempdir().unwrap();
    create_certificate(stranger.path());
    let pooler = server.pgbouncer();
    for (url, cause) in [
        (format!("{url}?sslmode=require"), "certificate"),
        (format!("{url}?sslrootcert={}/server.crt", stranger.path().display()), "certificate"),
        (format!("{}?{trusted}", url.replace("127.0.0.1", "localhost")), "not valid for name"),
        (format!("{}?{trusted}", pooler.place().0), "does not support TLS"),
    ] {
        let error = Place(url).refusal().await;
        assert!(
            error.kind() == StorageErrorKind::Other && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_post_and_a_commit_see_each_other_under_repeatable_read() {
    let server = Server::postgres();
    server.sql("ALTER DATABASE postgres SET default_transaction_isolation = 'repeatable read'");
    let (first, second) = (server.place().open().await, server.place().open().await);
    let mut waiting = records::running();
    waiting.awaits = vec![Topic::QUEUE];
    let mut commit = records::step(records::record(1, 8));
    commit.standing = Some(waiting);
    let is_transient = |result: Result<(), StorageError>| {
        result.inspect_err(|it| assert_eq!(it.kind(), StorageErrorKind::Transient, "{it}")).is_err()
    };
    for round in 0..30 {
        let id = round.to_string();
        let claim = fill(&first, &id, 1, 8).await;
        let post = async { while is_transient(second.post(&id, message(1, &[])).await) {} };
        tokio::join!(post, async { while is_transient(claim.commit(&commit).await) {} });
    }
    let mut due = Query::first(100);
    due.due_by = Some(std::time::UNIX_EPOCH);
    assert_eq!(first.list(&due).await.unwrap().len(), 30);
}
