//! What Postgres, Redis and S3 all promise.

use crate::{
    processes::undisturbed,
    records::{fill, is_busy, record, step},
};
use agentflow::{
    checkpoint::{Checkpointer, Query, StorageErrorKind},
    prelude::*,
    testing::{When, conformance},
};
use agentflow_tests::{
    place::{LEASE, Place},
    servers::Server,
    workloads::{Counter, STEPS, Tally, Watcher},
};
use tokio::sync::SetOnce;

pub async fn is_unclaimed(storage: &dyn Checkpointer, id: &str) -> bool {
    let mut query = Query::first(usize::MAX);
    query.unclaimed = true;
    storage.list(&query).await.unwrap().iter().any(|listing| listing.id == id)
}

/// Waits for a lease to end, and leaves the thread as its runner did.
pub async fn await_unclaimed(storage: &dyn Checkpointer, id: &str) {
    let started = std::time::Instant::now();
    while !is_unclaimed(storage, id).await {
        assert!(started.elapsed() < LEASE * 30, "{id} stays claimed");
        tokio::time::sleep(LEASE / 8).await;
    }
}

pub async fn conforms(server: &Server) {
    let (proxy, through_proxy) = server.proxied().await;
    let place = server.place();
    let (first, second) = tokio::join!(place.open(), place.open());
    conformance::check(&first, &second).await;

    let expired = SetOnce::new();
    let cut_off = async |id: &str| {
        proxy.stall(true);
        await_unclaimed(&second, id).await;
        expired.set(id.to_owned()).unwrap();
    };
    // Any sooner, and a renewal that was held back could save the claim.
    let reconnect_once_taken = async {
        let id = expired.wait().await;
        while is_unclaimed(&second, id).await {}
        proxy.stall(false);
    };
    let stale = through_proxy.open().await;
    tokio::join!(conformance::check_takeover(&stale, &second, cut_off), reconnect_once_taken);
}

pub async fn a_claim_outlasts_its_lease_unpolled(server: &Server) {
    let (first, second) = (server.place().open().await, server.place().open().await);
    let claim = fill(&first, "idle", 1, 8).await;
    for _ in 0..4 {
        tokio::time::sleep(LEASE / 2).await;
        assert!(is_busy(&second, "idle").await);
    }
    claim.commit(&step(record(1, 8))).await.unwrap();
}

pub async fn a_step_is_one_round_trip(server: &Server) {
    let (proxy, place) = server.proxied().await;
    let claim = fill(&place.open().await, "trips", 1, 8).await;
    let (before, started) = (proxy.round_trips(), std::time::Instant::now());
    for seq in 1..=100 {
        claim.commit(&step(record(seq, 8))).await.unwrap();
    }
    // A renewal may have to connect and sign in first.
    let heartbeats = started.elapsed().div_duration_f64(LEASE / 3).ceil() as usize;
    let trips = proxy.round_trips() - before;
    assert!((100..=100 + 7 * heartbeats).contains(&trips), "{trips} round trips");
}

/// `claim` and `append` are texts by which the proxy knows those requests.
pub async fn dropped_connections_cost_nothing(
    server: &Server,
    claim: &'static str,
    append: &'static str,
) {
    let (proxy, place) = server.proxied().await;
    let (watcher, mut nodes) = Watcher::channel();
    let thread =
        Counter::new(watcher).checkpointer(place.open().await).thread("dropped connections");
    proxy.cut(claim, When::After);
    let cutter = async {
        for count in 0..STEPS {
            let node = nodes.recv().await.unwrap();
            assert_eq!(node.count, count, "each node runs once");
            match count {
                2 | 9 => proxy.cut(append, When::Before),
                3 | 20 | 21 => proxy.cut(append, When::After),
                _ if count == STEPS - 1 => proxy.cut(append, When::After),
                _ => {}
            }
        }
    };
    let (outcome, ()) = tokio::join!(async { thread.run(Tally::update()).await.unwrap() }, cutter);
    assert!(proxy.has_cut());
    let expected = undisturbed().await;
    assert!(matches!(outcome, Outcome::Done(state) if state == expected));
    assert!(thread.snapshot().await.unwrap().unwrap().state == expected);
}

/// Stops the server. `refused` is what it says to a wrong password.
pub async fn errors_name_the_cause_and_no_password(server: Server, refused: &str) {
    let Place(url) = server.place();
    let bad_port = url.replace("127.0.0.1:", "127.0.0.1:x");
    for (url, cause) in [(url.replace("hunter2", "hunter3"), refused), (bad_port, "invalid URL")] {
        let error = Place(url).refusal().await;
        assert_eq!(error.kind(), StorageErrorKind::Other, "{error}");
        assert!(
            error.to_string().contains(cause) && !format!("{error:?}").contains("hunter"),
            "{error}"
        );
    }
    an_outage_is_transient(server).await;
}

/// Stops the server.
pub async fn an_outage_is_transient(server: Server) {
    let place = server.place();
    let storage = place.open().await;
    drop(server);
    for error in [
        storage.head("t").await.unwrap_err(),
        storage.head("t").await.unwrap_err(),
        place.refusal().await,
    ] {
        assert_eq!(error.kind(), StorageErrorKind::Transient, "{error}");
        assert!(!format!("{error:?}").contains("hunter"), "{error}");
    }
}
