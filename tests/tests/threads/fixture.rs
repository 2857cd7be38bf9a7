//! A database written in format 1, paused inside a subgraph. Every later version must finish it,
//! so neither the file nor what is asserted here may change.

use crate::*;
use agentflow::checkpoint::Sqlite;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
    time::{Duration, SystemTime},
};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1.sqlite");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    sku: String,
    count: u32,
}

fn line(sku: &str, count: u32) -> Line {
    Line { sku: sku.to_owned(), count }
}

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Order {
    customer: String,
    #[reducer(append)]
    events: Vec<String>,
    #[reducer(union)]
    tags: BTreeSet<String>,
    #[reducer(merge(sum))]
    cents: BTreeMap<u8, u128>,
    #[reducer(upsert(key = sku))]
    lines: Vec<Line>,
}

type Events = Update![Order: events];

fn event(what: impl ToString) -> Result<Events> {
    Ok(Order::update().events([what.to_string()]))
}

async fn price(_: &Order, _: &Cx) -> Result<OrderUpdate> {
    let update = Order::update().tags(["priced".to_owned()]).cents([(1, 50), (2, u128::MAX)]);
    Ok(update.remove_lines(["gone"]).lines([line("tea", 3), line("cup", 1)]))
}

async fn pack(_: &Order, sku: &str, cx: &Cx) -> Result<Update![Order: events]> {
    cx.deps().run("pack")?;
    event(format!("packed {sku}"))
}

async fn pay(state: &Order, cx: &Cx) -> Result<Update![Order: events]> {
    let initial = Order { customer: state.customer.clone(), ..Order::default() };
    Ok(Order::update()
        .events(cx.subgraph("payment", Payment::new(cx.deps().clone()), initial).await?.events))
}

async fn ship(_: &Order, cx: &Cx) -> Result<Update![Order: events]> {
    event(cx.wait_for::<String>("courier").await?)
}

async fn reserve(_: &Order, cx: &Cx) -> Result<Update![Order: events]> {
    cx.deps().run("reserve")?;
    event("reserved")
}

async fn capture(state: &Order, cx: &Cx) -> Result<Update![Order: events]> {
    let charge = async { cx.deps().run("charge").map(|()| cx.idempotency_key("charge")) };
    let same_key = cx.once("charge", charge).await? == cx.idempotency_key("charge");
    let code: u32 = cx.wait_for("code").await?;
    let note: String = cx.interrupt("note", &()).await?;
    let shown = (&state.customer, HashSet::from([1, 2, 3]), BTreeMap::from([("due", 1.5)]));
    let far_off = SystemTime::UNIX_EPOCH + Duration::from_secs(10_000_000_000);
    let ok: Option<bool> = cx.interrupt("capture", &shown).until(far_off).await?;
    event(format!("{same_key} {code} {note} {ok:?}"))
}

graph! { Payment<Order, Probe> { START -> reserve -> capture -> END; } }

graph! {
    Shop<Order, Probe> {
        START -> price;
        price -> [ship, pay, for line in &state.lines { pack(line.sku.clone()) }];
        pack(String) -> ship;
        #[subgraph(Payment)]
        pay -> ship;
        #[join]
        ship -> END;
    }
}

async fn open(file: &Path, probe: &Probe) -> Thread<Shop> {
    Shop::new(probe.clone()).checkpointer(Sqlite::open(file).await.unwrap()).thread("order/é")
}

/// How the fixture was made.
async fn begin(file: &Path) {
    let thread = open(file, &Probe::default()).await;
    thread.signal("code", 42).await.unwrap();
    thread.signal("courier", "by bike").await.unwrap();
    let input =
        Order::update().customer("c-1").cents([(1, 50)]).lines([line("gone", 1), line("tea", 1)]);
    let pause = paused(thread.run(input).await);
    paused(thread.answer(&pause.questions[0].id, "fragile").await);
}

async fn finish(file: &Path) {
    let probe = Probe::default();
    let thread = open(file, &probe).await;
    let Snapshot { status, next, questions, .. } = now(&thread).await;
    assert!(
        status == Status::Paused
            && next == ["pack", "pay", "ship"]
            && questions[0].path == ["payment"]
    );
    let expected = Order {
        customer: "c-1".into(),
        events: ["packed tea", "packed cup", "reserved", "true 42 fragile Some(true)", "by bike"]
            .map(Into::into)
            .into(),
        tags: ["priced".into()].into(),
        cents: [(1, 100), (2, u128::MAX)].into(),
        lines: vec![line("tea", 3), line("cup", 1)],
    };
    assert_eq!(done(thread.answer(&questions[0].id, true).await), expected);
    assert_eq!(probe.marks(), [""; 0], "nothing that had finished ran again");
    let history = history(&thread).await;
    assert_eq!((history.len(), &history[0].state), (4, &expected));
    assert_eq!(history[3].state.lines, [line("gone", 1), line("tea", 1)]);
}

#[tokio::test]
async fn the_committed_database_opens_and_finishes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(FIXTURE, folder.path().join("copy.db")).unwrap();
    finish(&folder.path().join("copy.db")).await;
}

#[tokio::test]
async fn a_database_written_today_finishes_the_same_way() {
    let folder = tempfile::tempdir().unwrap();
    begin(&folder.path().join("new.db")).await;
    finish(&folder.path().join("new.db")).await;
}
