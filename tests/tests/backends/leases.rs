//! That a live runner keeps its lease, and that a dropped call or claim leaves nothing behind.

use crate::{
    networked::{await_unclaimed, is_unclaimed},
    records::{fill, is_busy, record, step},
};
use agentflow::{
    checkpoint::{Checkpointer, Postgres, Redis},
    testing::When,
};
use agentflow_tests::{place::LEASE, servers::Server};
use std::{sync::Arc, time::Duration};
use tokio::time::{sleep, timeout};

async fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let wait = async {
        while !is_so() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(LEASE * 30, wait).await.expect(what);
}

async fn a_blocked_runtime_keeps_its_lease(server: &Server) {
    let (first, second) = (server.place().open().await, server.place().open().await);
    let claim = fill(&first, "blocked", 1, 8).await;
    std::thread::sleep(LEASE * 2);
    assert!(is_busy(&second, "blocked").await);
    claim.commit(&step(record(1, 8))).await.unwrap();
}

async fn a_refused_renewal_tells_the_runner(server: &Server) {
    let ((proxy, place), second) = (server.proxied().await, server.place().open().await);
    let claim = fill(&place.open().await, "refused", 1, 8).await;
    proxy.stall(true);
    await_unclaimed(&second, "refused").await;
    let winner = second.claim("refused").await.unwrap();
    assert!(winner.took_over && !claim.is_lost());
    proxy.stall(false);
    eventually("the claim does not learn that it is lost", || claim.is_lost()).await;
}

async fn a_dropped_call_gives_up_a_silent_connection(server: &Server) {
    let (proxy, place) = server.proxied().await;
    let storage = place.open().await;
    storage.head("t").await.unwrap();
    proxy.silence();
    timeout(Duration::from_millis(100), storage.head("t")).await.unwrap_err();
    storage.head("t").await.unwrap();
}

/// `release` is a text by which the proxy knows that request.
async fn a_failed_release_is_repeated<C: Checkpointer>(
    server: &Server,
    release: &'static str,
    long_lease: impl AsyncFn(&str) -> C,
) {
    let ((proxy, place), second) = (server.proxied().await, server.place().open().await);
    let storage = long_lease(&place.0).await;
    let claim = fill(&storage, "outage", 1, 8).await;
    proxy.cut(release, When::Before);
    claim.release().await.unwrap_err();
    proxy.cut(release, When::Before);
    assert!(is_unclaimed(&second, "outage").await);
    // Only another process would find it busy, so look at the storage itself.
    let is_held = || match place.0.starts_with("redis") {
        true => server.command("EXISTS agentflow:lease:outage") != "0",
        false => server.sql("SELECT count(*) FROM agentflow_claims WHERE thread = 'outage'") != "0",
    };
    eventually("the claim is never released", || !is_held()).await;
}

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[tokio::test]
async fn on_postgres() {
    let server = Server::postgres();
    a_blocked_runtime_keeps_its_lease(&server).await;
    a_refused_renewal_tells_the_runner(&server).await;
    a_dropped_call_gives_up_a_silent_connection(&server).await;
    a_failed_release_is_repeated(&server, "_release(", async |url| {
        Postgres::connect(url).await.unwrap().with_lease(DAY)
    })
    .await;
}

#[tokio::test]
async fn on_redis() {
    let server = Server::redis();
    a_blocked_runtime_keeps_its_lease(&server).await;
    a_refused_renewal_tells_the_runner(&server).await;
    a_dropped_call_gives_up_a_silent_connection(&server).await;
    a_failed_release_is_repeated(&server, "\nrelease\r", async |url| {
        Redis::connect(url).await.unwrap().with_lease(DAY)
    })
    .await;
}

#[tokio::test]
async fn on_s3() {
    let server = Server::s3();
    a_blocked_runtime_keeps_its_lease(&server).await;
    a_refused_renewal_tells_the_runner(&server).await;
    a_dropped_call_gives_up_a_silent_connection(&server).await;
}

#[tokio::test]
async fn neither_a_full_pool_nor_a_locked_row_holds_up_other_renewals() {
    let server = Server::postgres();
    let storage = Postgres::connect(&server.place().0).await.unwrap();
    let storage = storage.with_lease(LEASE).with_max_connections(1);
    let (slow, other) = (fill(&storage, "slow", 1, 8).await, fill(&storage, "other", 1, 8).await);
    // The commit has the only connection, and its claim's row, until the test lets it go.
    server.sql(
        "CREATE TABLE go ();
        CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NEW;
        END $$;
        CREATE TRIGGER linger BEFORE INSERT ON agentflow_records FOR EACH ROW EXECUTE FUNCTION linger()",
    );
    let (second, commit) = (server.place().open().await, step(record(1, 8)));
    let meanwhile = async {
        sleep(LEASE * 2).await;
        assert!(is_busy(&second, "other").await);
        server.sql("INSERT INTO go DEFAULT VALUES");
    };
    tokio::join!(slow.commit(&commit), meanwhile).0.unwrap();
    assert!(is_busy(&second, "slow").await && !slow.is_lost() && !other.is_lost());
}

#[tokio::test]
async fn a_claim_is_one_round_trip_and_so_is_a_commit_that_releases_it() {
    for server in [Server::postgres(), Server::redis()] {
        let (proxy, place) = server.proxied().await;
        let storage: Arc<dyn Checkpointer> = match place.0.starts_with("redis") {
            true => Arc::new(Redis::connect(&place.0).await.unwrap().with_lease(DAY)),
            false => Arc::new(Postgres::connect(&place.0).await.unwrap().with_lease(DAY)),
        };
        fill(&storage, "t", 1, 8).await.release().await.unwrap();
        let before = proxy.round_trips();
        let mut commit = step(record(1, 8));
        (commit.standing, commit.release) = (Some(crate::records::running()), true);
        storage.claim("t").await.unwrap().claim.commit(&commit).await.unwrap();
        storage.head("t").await.unwrap();
        assert_eq!(proxy.round_trips() - before, 3);
    }
}
