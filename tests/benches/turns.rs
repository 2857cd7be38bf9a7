//! One more turn of a chat on SQLite, called directly and over HTTP: the median of 21.

use agentflow::{
    agent::Conversation, checkpoint::Sqlite, prelude::*, server::Server, store::Store,
};
use agentflow_tests::{
    chatter::{Shape, chatter, question},
    http::Client,
};
use serde_json::json;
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
            let input = json!({"messages": [{"type": "human", "content": question()}]});
            let request = json!({"assistant_id": "chat", "input": input, "stream_mode": modes});
            let turn = async || {
                let text = client.send("POST", &path, &request).await.text().await;
                assert!(text.contains("and ") && !text.contains("\"error\""), "{text:.200}");
            };
            times.push(median(turn).await);
        }
        println!(
            "| {turns} | {} |",
            times.iter().map(|it| format!("{it:.2?}")).collect::<Vec<_>>().join(" | ")
        );
    }
    Ok(())
}
