//! One more turn of a chat on SQLite, called directly and over HTTP: the median of 21. Then a
//! late turn against an early one, where a turn should cost only what is new.

use agentflow::{
    agent::Conversation, checkpoint::Sqlite, prelude::*, server::Server, store::Store,
};
use agentflow_tests::{
    chatter::{Shape, chatter, question},
    http::Client,
};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

async fn median(turn: impl AsyncFn()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..21 {
        let started = Instant::now();
        turn().await;
        times.push(started.elapsed());
    }
    times.sort();
    times[times.len() / 2]
}

/// How many turns come before the late ones.
const LATE: usize = 3000;

/// Takes turns on two threads by turns, so that a change in the machine's load meets both.
async fn late_against_early(what: &str, turn: impl AsyncFn(&str)) {
    let (early, late) = (format!("{what}-early"), format!("{what}-late"));
    for (thread, turns) in [(&early, 10), (&late, LATE)] {
        for _ in 0..turns {
            turn(thread).await;
        }
    }
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..101 {
        for (thread, times) in [&early, &late].into_iter().zip(&mut times) {
            let started = Instant::now();
            turn(thread).await;
            times.push(started.elapsed());
        }
    }
    let [(early, early_mean), (late, late_mean)] = times.map(|mut times| {
        times.sort();
        (times[times.len() / 2], times.iter().sum::<Duration>() / times.len() as u32)
    });
    let (ratio, of_means) = (late.div_duration_f64(early), late_mean.div_duration_f64(early_mean));
    println!("| {what} | {early:.2?} | {late:.2?} | {ratio:.2} | {of_means:.2} |");
}

async fn say(client: &Client, path: &str, modes: &Value) {
    let input = json!({"messages": [{"type": "human", "content": question()}]});
    let request = json!({"assistant_id": "chat", "input": input, "stream_mode": modes, "if_not_exists": "create"});
    let text = client.send("POST", path, request).await.text().await;
    assert!(text.contains("and ") && !text.contains("\"error\""), "{text:.200}");
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sqlite = Sqlite::open(folder.path().join("chat.db")).await?;
    let agent = chatter(Shape::RunPerTurn, 1);
    let server = Server::new(sqlite.clone(), Store::sqlite(&sqlite).await?);
    let listener = server.graph("chat", agent.clone()).bind(0).await?;
    let (client, app) = (Client::new(listener.address()), agent.checkpointer(sqlite));
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));

    println!(
        "| turns so far | `thread.run` | `runs/wait` | stream of tokens | of tokens and states |"
    );
    for turns in [10, 100, 1000] {
        let id = turns.to_string();
        let direct = async || _ = app.thread(&id).run(Conversation::say(question())).await.unwrap();
        for _ in 0..turns {
            direct().await;
        }
        let start = app.thread(&id).snapshot().await?.ok_or("no thread")?.step;
        let mut times = Vec::new();
        let fork = app.thread(&id).fork(start, format!("{id}-direct")).await?;
        times.push(
            median(async || _ = fork.run(Conversation::say(question())).await.unwrap()).await,
        );
        for (route, modes) in [
            ("wait", json!(null)),
            ("stream", json!(["messages-tuple"])),
            ("stream", json!(["messages-tuple", "values"])),
        ] {
            let fork = app.thread(&id).fork(start, format!("{id}-{}", times.len())).await?;
            let path = format!("/threads/{}/runs/{route}", fork.id());
            times.push(median(async || say(&client, &path, &modes).await).await);
        }
        println!(
            "| {turns} | {} |",
            times.iter().map(|it| format!("{it:.2?}")).collect::<Vec<_>>().join(" | ")
        );
    }

    println!("\n| how | an early turn | one after {LATE} | ratio of medians | of means |");
    late_against_early("shared", async |id| {
        app.thread(id).run(Conversation::say(question())).shared().await.unwrap();
    })
    .await;
    late_against_early("tokens", async |id| {
        say(&client, &format!("/threads/{id}/runs/stream"), &json!("messages-tuple")).await;
    })
    .await;
    Ok(())
}
