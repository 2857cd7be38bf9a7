//! Reads that fail in the middle of a run do not cost it its place before queued input.

use agentflow::{
    checkpoint::{Memory, StorageErrorKind},
    prelude::*,
    testing::{Faulty, Method, When},
};

#[derive(State, Default)]
struct Order {
    #[reducer(append)]
    lines: Vec<String>,
}

async fn ask(_: &Order, cx: &Ctx) -> Result<OrderUpdate> {
    // Large enough for a snapshot to be due at the pause.
    Ok(Order::update().lines([cx.interrupt("sure", &"?".repeat(50_000)).await?]))
}

graph! { Asking<Order> { START -> ask -> END; } }

#[tokio::test(start_paused = true)]
async fn a_run_pauses_even_if_its_snapshot_cannot_be_made() {
    for kind in [StorageErrorKind::Transient, StorageErrorKind::Other] {
        let storage = Faulty::new(Memory::new());
        let thread = Asking::new().checkpointer(storage.clone()).thread("t");
        storage.fail_from(Method::Read, 1, When::Before, kind);
        let pause = thread.run(Order::update()).await.unwrap().paused().unwrap();
        assert!(storage.count(Method::Read) > 0);
        storage.heal();
        let outcome = thread.answer(&pause.questions[0].id, "yes").await.unwrap();
        assert_eq!(outcome.done().unwrap().lines, ["yes"]);
    }
}

async fn listen(_: &Order, cx: &Ctx) -> Result<OrderUpdate> {
    Ok(Order::update().lines([cx.wait_for("paid").await?]))
}

graph! { Listening<Order> { START -> listen -> END; } }

#[tokio::test(start_paused = true)]
async fn an_outage_while_signals_are_read_leaves_the_run_to_be_recovered() {
    let storage = Faulty::new(Memory::new());
    let thread = Listening::new().checkpointer(storage.clone()).thread("t");
    storage.fail_from(Method::Inbox, 1, When::Before, StorageErrorKind::Transient);
    let error = thread.run(Order::update()).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Storage);
    storage.heal();
    thread.run(Order::update().lines(["later".to_owned()])).queued().submit().await.unwrap();
    thread.signal("paid", "first").await.unwrap();
    assert_eq!(thread.wake().await.unwrap().done().unwrap().lines, ["first"]);
}
