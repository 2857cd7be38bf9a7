//! Threads: writing them, reading them back, and pausing them.

use super::running::Nested;
use crate::{
    graphs::{Chat, Count, CountUpdate, Loop, Map, Talk},
    ours::{chat, on_sqlite, sqlite},
    sample::{self, check_chat, serve_in_folder, sum_below, timed},
};
use agentflow::{
    Thread,
    checkpoint::{Checkpointer, Memory, Sqlite},
    graph::DurableGraph,
    prelude::*,
};
use futures_util::{Stream, StreamExt, stream};
use std::time::Duration;

async fn ask(_: &Count, item: &u64, cx: &Ctx<u64>) -> Result<CountUpdate> {
    Ok(Count::update().total(cx.interrupt("how many", item).await?))
}

async fn charge(_: &Count, _: &u64, cx: &Ctx<u64>) -> Result<CountUpdate> {
    Ok(Count::update().total(cx.once("charge", async { Ok(1) }).await?))
}

graph! {
    Ask<Count, u64> {
        START -> for item in 0..*deps { ask(item) } else { END };
        ask(u64) -> END;
    }
}

graph! {
    Once<Count, u64> {
        START -> for item in 0..*deps { charge(item) } else { END };
        charge(u64) -> END;
    }
}

pub async fn serve(workload: &str, size: u64) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let lasting = async || sqlite(folder.path()).await;
    match workload {
        "stored-loop" => {
            sample::serve(size, async || drop(count(Loop::new(size), Memory::new(), size).await))
                .await
        }
        "stored-map" => {
            let map = || count(Map::new(size), Memory::new(), sum_below(size));
            sample::serve(size, async || drop(map().await)).await
        }
        "stored-subgraphs" => {
            on_sqlite(size, async |it| timed(count(Nested::new(size), it, size)).await).await
        }
        "once" => on_sqlite(size, async |it| timed(count(Once::new(size), it, size)).await).await,
        "ask" => on_sqlite(size, async |it| timed(ask_all(it, size)).await).await,
        "answer" => on_sqlite(1, async |it| answer_one(it, size).await).await,
        "history" => {
            let thread = count(Loop::new(size), lasting().await, size).await;
            read_back(|| thread.history(), |it| it.state.total, size).await
        }
        "history-chat" => {
            let thread = chat(lasting().await, size).await;
            read_back(|| thread.history(), |it| it.state.messages.len() as u64, size).await
        }
        "timeline" => {
            let thread = chat(lasting().await, size).await;
            read_back(|| thread.timeline(), |it| it.step, size).await
        }
        "turn" => turn(lasting().await, size).await,
        "fork" => fork(chat(lasting().await, size).await, size).await,
        "list" => list(lasting().await, size).await,
        _ => return false,
    }
    true
}

async fn count<G: DurableGraph<State = Count>>(
    graph: G,
    checkpointer: impl Checkpointer,
    total: u64,
) -> Thread<G> {
    let thread = agentflow::App::new(graph, checkpointer).thread("count");
    let outcome = thread.run(Count::update()).step_limit(u64::MAX).await.unwrap();
    assert_eq!(outcome.done().unwrap().total, total);
    thread
}

async fn ask_all(sqlite: Sqlite, tasks: u64) {
    let thread = Ask::new(tasks).checkpointer(sqlite).thread("ask");
    let pause = thread.run(Count::update()).await.unwrap().paused().unwrap();
    let outcome = thread.answer_all(pause.questions.iter().map(|it| (&it.id, 1))).await.unwrap();
    assert_eq!(outcome.done().unwrap().total, tasks);
}

async fn answer_one(sqlite: Sqlite, tasks: u64) -> Duration {
    let thread = Ask::new(tasks).checkpointer(sqlite).thread("ask");
    let pause = thread.run(Count::update()).await.unwrap().paused().unwrap();
    let answer = async {
        let pause = thread.answer(&pause.questions[0].id, 1).await.unwrap().paused().unwrap();
        assert_eq!(pause.questions.len() as u64, tasks - 1);
    };
    timed(answer).await
}

/// Reads an item for each step from `last` back to 0.
async fn read_back<T, S: Stream<Item = Result<T, agentflow::Error>> + Unpin>(
    items: impl Fn() -> S,
    step_of: impl Fn(T) -> u64,
    last: u64,
) {
    let read_all = async || {
        let mut items = items();
        for step in (0..=last).rev() {
            assert_eq!(step_of(items.next().await.unwrap().unwrap()), step);
        }
    };
    sample::serve(last + 1, read_all).await
}

async fn turn(sqlite: Sqlite, mut messages: u64) {
    let thread = chat(sqlite, messages).await;
    let sample = async |_: &_| {
        messages += 1;
        let done = async { thread.run(Talk::update()).await.unwrap().done().unwrap() };
        timed(async { check_chat(&done.await.messages, messages) }).await
    };
    serve_in_folder(1, sample).await
}

async fn fork(thread: Thread<Chat>, steps: u64) {
    let sample = async |_: &_| {
        let mut fork = None;
        let took = timed(async { fork = thread.fork(steps, "fork").await.ok() }).await;
        let fork = fork.unwrap();
        check_chat(&fork.snapshot().await.unwrap().unwrap().state.messages, steps);
        fork.delete().await.unwrap();
        took
    };
    serve_in_folder(steps, sample).await
}

async fn list(sqlite: Sqlite, threads: u64) {
    let app = Loop::new(1).checkpointer(sqlite);
    let create = async |id: u64| app.thread(id.to_string()).update(Count::update()).await.unwrap();
    stream::iter(0..threads).for_each_concurrent(1000, create).await;
    let list_all = async || {
        let (mut page, mut listed) = (app.threads().limit(1000).await.unwrap(), 0);
        while let Some(last) = page.last() {
            listed += page.len() as u64;
            page = app.threads().after(&last.id).limit(1000).await.unwrap();
        }
        assert_eq!(listed, threads);
    };
    sample::serve(threads, list_all).await
}
