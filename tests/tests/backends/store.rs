//! The store on Postgres. The suite `store` has its other back ends.

use agentflow::{checkpoint::Postgres, store::Store, testing::conformance::check_store};
use agentflow_tests::{place::Place, servers::Server};

async fn open(Place(url): Place) -> Store {
    Store::postgres(&Postgres::connect(&url).await.unwrap()).await.unwrap()
}

#[tokio::test]
async fn it_conforms_directly_and_through_pgbouncer() {
    let server = Server::postgres();
    let pooler = server.pgbouncer();
    let (direct, pooled) = tokio::join!(open(server.place()), open(pooler.place()));
    check_store(&direct, &pooled).await;
    check_store(&pooled, &direct).await;
}

#[tokio::test]
async fn its_writes_are_synced_and_outlast_dropped_connections() {
    let server = Server::postgres();
    server.sql("ALTER DATABASE postgres SET synchronous_commit = off");
    let root = open(server.place()).await.root();
    // A deferred trigger sees the setting that the commit obeys.
    server.sql(
        "CREATE FUNCTION insist() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER insist AFTER INSERT OR DELETE ON agentflow_store
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION insist();
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'agentflow'",
    );
    assert!(root.put_if_absent("key", &1).await.unwrap());
    assert_eq!(root.get("key").await.unwrap(), Some(1));
    root.delete("key").await.unwrap();
}
