//! Many shapes of work, each at its usual size and at ten times that.

#[cfg(feature = "large")]
mod large;
mod reducers;
mod running;
mod threads;

use crate::{
    built_in,
    contest::{contest, digits, time},
};

/// A workload, its usual size, and what a figure is the time of.
const ROWS: &[(&str, u64, &str)] = &[
    ("suspend-loop", 1000, "a step whose node yields"),
    ("suspend-fan", 8, "a task that yields, in steps of N"),
    ("suspend-map", 1000, "a task that yields, in a step of N"),
    ("policies", 1000, "a step with `#[retry]` and `#[timeout]`"),
    ("spawn-map", 1000, "a `#[spawn]` task, in a step of N"),
    ("stream-updates", 1000, "a step, streaming `UPDATES`"),
    ("stream-values", 1000, "a step, streaming `VALUES`"),
    ("stream-tasks", 1000, "a step, streaming `TASKS`"),
    ("emit", 1000, "an `emit` that is streamed"),
    ("emit-unheard", 1000, "an `emit` that is not"),
    ("subgraphs", 1000, "a task that runs two nested subgraphs, in a step of N"),
    ("scalars", 1000, "a step that writes `last`, `min`, `max` and `with` fields"),
    ("upsert", 10_000, "one of N steps that each upsert an item of N"),
    ("upsert-map", 1000, "a task that upserts one item of N, in a step of N"),
    ("union-set", 10_000, "one of N steps that add to a set of N"),
    ("union-list", 10_000, "one of N steps that add to a list of N, without repeats"),
    ("merge", 10_000, "one of N steps that merge a key into a map of N"),
    ("merge-large", 10_000, "a key, in a merge of N"),
    ("stored-loop", 1000, "a step of a counter on `Memory`"),
    ("stored-map", 1000, "a task on `Memory`, in a step of N"),
    ("stored-upsert", 10_000, "`upsert`, on `Memory`"),
    ("stored-merge", 10_000, "`merge`, on `Memory`"),
    ("stored-merge-large", 10_000, "`merge-large`, on `Memory`"),
    ("stored-subgraphs", 100, "`subgraphs`, on SQLite"),
    ("turn", 100, "a run of one step on a chat of N KiB, on SQLite"),
    ("history", 1000, "a snapshot of a counter's N steps, on SQLite"),
    ("history-chat", 100, "a snapshot of a chat's N steps, on SQLite"),
    ("timeline", 1000, "an entry of a chat's N steps, on SQLite"),
    ("fork", 1000, "a message, in a fork of a chat of N, on SQLite"),
    ("ask", 1000, "a task that asks and is answered, in a step of N, on SQLite"),
    ("answer", 100, "one answer, while N questions are open, on SQLite"),
    ("once", 1000, "a task that calls `once`, in a step of N, on SQLite"),
    ("list", 10_000, "a thread, in listing all N, on SQLite"),
    #[cfg(feature = "large")]
    ("ring", 100, "a step in a graph of N nodes"),
    #[cfg(feature = "servers")]
    ("chat-postgres", 100, "a step of a chat of N, on Postgres"),
    #[cfg(feature = "servers")]
    ("threads-postgres", 10, "a step, with N threads at once, on Postgres"),
    #[cfg(feature = "servers")]
    ("chat-redis", 100, "a step of a chat of N, on Redis"),
    #[cfg(feature = "servers")]
    ("threads-redis", 10, "a step, with N threads at once, on Redis"),
    #[cfg(feature = "servers")]
    ("chat-files", 100, "a step of a chat of N, on a folder"),
    #[cfg(feature = "servers")]
    ("threads-files", 10, "a step, with N threads at once, on a folder"),
    #[cfg(feature = "servers")]
    ("chat-s3", 20, "a step of a chat of N, on S3"),
    #[cfg(feature = "servers")]
    ("threads-s3", 4, "a step, with N threads at once, on S3"),
];

pub fn workloads() -> Vec<&'static str> {
    ROWS.iter().map(|row| row.0).collect()
}

pub fn report(chosen: &[&str]) {
    println!("| workload | time of | N | at N | at 10 N | growth |");
    println!("|---|---|--:|--:|--:|--:|");
    let wide = built_in("wide");
    let rows = ROWS.iter().filter(|row| chosen.is_empty() || chosen.contains(&row.0));
    for &(workload, size, unit) in rows {
        let figures = contest(workload, &[(&wide, size), (&wide, 10 * size)]);
        let (usual, larger) = (figures[0].seconds, figures[1].seconds);
        let (growth, usual, larger) = (digits(larger / usual), time(usual), time(larger));
        println!("| {workload} | {unit} | {size} | {usual} | {larger} | {growth} |");
    }
}

pub async fn serve(workload: &str, size: u64) {
    #[cfg(feature = "large")]
    if workload == "ring" {
        return large::serve(size).await;
    }
    #[cfg(feature = "servers")]
    if workload.starts_with("chat-") || workload.starts_with("threads-") {
        return crate::servers::serve(workload, size).await;
    }
    let served = running::serve(workload, size).await
        || reducers::serve(workload, size).await
        || threads::serve(workload, size).await;
    assert!(served, "no workload is called {workload}");
}
