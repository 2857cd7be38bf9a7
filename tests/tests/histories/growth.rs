//! Bytes read and written at N and at 10 N: none grows faster than its work.

use agentflow::{checkpoint::Memory, prelude::*, testing::Faulty};
use futures_util::TryStreamExt;
use std::time::SystemTime;

type Storage = Faulty<Memory>;

#[derive(State, Default)]
struct Doc {
    size: usize,
    draft: String,
    #[reducer(append)]
    lines: Vec<String>,
    #[reducer(sum)]
    count: usize,
}

/// Ten times the work, with room for where the last snapshot happens to fall.
const LINEAR: usize = 15;
/// The same work.
const FLAT: usize = 2;

/// Runs `shape` at `n` and ten times that. It forgets the calls that are not to be counted.
async fn assert_grows(name: &str, n: usize, most: usize, shape: impl AsyncFn(Storage, usize)) {
    let measure = async |n| {
        let storage = Faulty::new(Memory::new());
        shape(storage.clone(), n).await;
        [storage.bytes_read(), storage.bytes_written()]
    };
    let (small, large) = (measure(n).await, measure(10 * n).await);
    let figures = format!("{name}: read and wrote {small:?} at {n}, {large:?} at {}", 10 * n);
    println!("{figures}");
    assert!(large[0] <= most * small[0] && large[1] <= most * small[1], "{figures}");
}

fn text(bytes: usize) -> String {
    "x".repeat(bytes)
}

async fn reply(_: &Doc, _: &Ctx) -> Result<DocUpdate> {
    Ok(Doc::update().count(1))
}

graph! { Chat<Doc> { START -> reply -> END; } }

async fn turns(app: &App<Chat>, n: usize, input: fn() -> DocUpdate) {
    for _ in 0..n {
        app.thread("t").run(input()).shared().await.unwrap();
    }
}

fn one_more_line() -> DocUpdate {
    Doc::update().lines([text(1000)])
}

#[tokio::test]
async fn warm_turns_cost_what_is_new() {
    assert_grows("warm turns", 100, LINEAR, async |storage, n| {
        turns(&Chat::new().checkpointer(storage), n, one_more_line).await;
    })
    .await;
}

#[tokio::test]
async fn cold_turns_cost_the_state_and_not_the_history() {
    assert_grows("cold turns, a state of one size", 100, LINEAR, async |storage, n| {
        let app = Chat::new().checkpointer(storage).keep_warm(0);
        turns(&app, n, || Doc::update().draft(text(1000))).await;
    })
    .await;
    assert_grows("a cold turn, a state that grows", 100, LINEAR, async |storage, n| {
        let app = Chat::new().checkpointer(storage.clone());
        turns(&app, n, one_more_line).await;
        storage.take_calls();
        turns(&app.keep_warm(0), 1, one_more_line).await;
    })
    .await;
}

async fn approve(_: &Doc, item: &usize, cx: &Ctx) -> Result<Update![Doc: count]> {
    let yes: bool = cx.interrupt("approve", &format!("{item:01000}")).await?;
    Ok(Doc::update().count(usize::from(yes)))
}

graph! {
    Fan<Doc> {
        START -> for item in 0..state.size { approve(item) } else { END };
        approve(usize) -> END;
    }
}

async fn ask(state: &Doc, cx: &Ctx) -> Result<DocUpdate> {
    let yes: bool = cx.interrupt("more", &format!("{:01000}", state.count)).await?;
    Ok(Doc::update().count(usize::from(yes)))
}

graph! { Loop<Doc> { START -> ask; ask -> if state.count < state.size { ask } else { END }; } }

async fn child(state: &Doc, cx: &Ctx<bool>) -> Result<DocUpdate> {
    let input = Doc::update().size(state.size);
    let done = match cx.deps() {
        true => cx.subgraph("fan", Fan::new(), input).await?,
        false => cx.subgraph("loop", Loop::new(), input).await?,
    };
    Ok(Doc::update().count(done.count))
}

// Its deps say whether the child asks all its questions at once.
graph! { Parent<Doc, bool> { START -> child -> END; } }

async fn answer_each(app: App<Parent>, n: usize) {
    let thread = app.thread("t");
    let mut outcome = thread.run(Doc::update().size(n)).shared().await.unwrap();
    while let Outcome::Paused(pause) = outcome {
        outcome = thread.answer(&pause.questions[0].id, true).shared().await.unwrap();
    }
    assert_eq!(outcome.done().unwrap().count, n);
}

#[tokio::test]
async fn questions_that_a_subgraph_asks_at_once_are_each_stored_once() {
    assert_grows("questions at once in a subgraph", 20, LINEAR, async |storage, n| {
        answer_each(Parent::new(true).checkpointer(storage), n).await;
    })
    .await;
}

#[tokio::test]
async fn questions_that_a_subgraph_asks_in_turn_do_not_pile_up() {
    for (name, warm) in [("questions in turn, warm", 1 << 26), ("questions in turn, cold", 0)] {
        assert_grows(name, 100, LINEAR, async |storage, n| {
            answer_each(Parent::new(false).checkpointer(storage).keep_warm(warm), n).await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_paused_thread_does_not_read_all_its_edits() {
    assert_grows("cold edits of a paused thread", 20, LINEAR, async |storage, n| {
        let thread = Loop::new().checkpointer(storage).keep_warm(0).thread("t");
        thread.run(Doc::update()).await.unwrap();
        for _ in 0..n {
            thread.update(Doc::update().draft(text(20_000))).await.unwrap();
            assert_eq!(thread.snapshot().await.unwrap().unwrap().questions.len(), 1);
        }
    })
    .await;
}

async fn listen(_: &Doc, cx: &Ctx) -> Result<DocUpdate> {
    Ok(Doc::update().draft(cx.wait_for::<String>("line").await?).count(1))
}

graph! {
    Listener<Doc> { START -> listen; listen -> if state.count < state.size { listen } else { END }; }
}

#[tokio::test]
async fn a_backlog_of_signals_is_not_read_at_each_step() {
    assert_grows("a backlog of signals", 100, LINEAR, async |storage, n| {
        let thread = Listener::new().checkpointer(storage).thread("t");
        thread.run(Doc::update().size(n)).step_limit(u64::MAX).await.unwrap();
        for _ in 0..n {
            thread.signal("stray", text(1000)).await.unwrap();
            thread.signal("line", text(1000)).await.unwrap();
        }
        assert_eq!(thread.resume().await.unwrap().done().unwrap().count, n);
    })
    .await;
}

#[tokio::test]
async fn due_does_not_load_threads_that_hold_a_stray_signal() {
    assert_grows("due, among stray signals", 20, FLAT, async |storage, n| {
        let app = Listener::new().checkpointer(storage.clone());
        for id in 0..n {
            let thread = app.thread(id.to_string());
            thread.run(Doc::update().draft(text(50_000))).await.unwrap();
            thread.signal("stray", true).await.unwrap();
        }
        app.thread("7").signal("line", "awaited").await.unwrap();
        storage.take_calls();
        assert_eq!(app.due(SystemTime::now()).await.unwrap(), ["7"]);
        assert!(storage.calls().len() < 4, "{:?}", storage.calls());
    })
    .await;
}

#[tokio::test]
async fn one_timeline_entry_does_not_read_the_history() {
    assert_grows("the newest two timeline entries", 50, FLAT, async |storage, n| {
        let app = Chat::new().checkpointer(storage.clone());
        turns(&app, n, || Doc::update().lines([text(100_000)])).await;
        storage.take_calls();
        let mut timeline = app.thread("t").timeline();
        for back in 1..=2 {
            assert_eq!(timeline.try_next().await.unwrap().unwrap().step, (2 * n - back) as u64);
        }
    })
    .await;
    assert_grows("a timeline entry behind a long step", 50, FLAT, async |storage, n| {
        let thread = Parent::new(false).checkpointer(storage.clone()).thread("t");
        let mut outcome = thread.run(Doc::update().size(n + 1)).await.unwrap();
        for _ in 0..n {
            let pause = outcome.paused().unwrap();
            outcome = thread.answer(&pause.questions[0].id, true).await.unwrap();
        }
        storage.take_calls();
        assert_eq!(thread.timeline().try_next().await.unwrap().unwrap().step, 0);
    })
    .await;
}
