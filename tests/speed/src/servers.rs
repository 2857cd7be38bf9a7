//! The workloads on the other back ends. The servers are the tests' own, on loopback.

use crate::{
    graphs::THREAD_STEPS,
    ours::{talk_on, threads},
    sample::{message, serve_in_folder, timed},
};
use agentflow_tests::{place::Place, servers::Server};
use std::{env, path::Path, sync::Arc};
use tokio::task::JoinSet;

/// As many as agentflow opens.
const CONNECTIONS: u64 = 16;

/// Starts the server that a workload needs, and gives its URL.
pub fn start(workload: &str) -> Option<(Server, String)> {
    let (server, options) = match workload.rsplit_once('-')?.1 {
        "postgres" => (Server::postgres(), "?sslmode=disable"),
        "redis" => (Server::redis(), ""),
        "s3" => (Server::s3(), ""),
        _ => return None,
    };
    let url = server.place().0 + options;
    Some((server, url))
}

/// Serves `chat-BACKEND` or `threads-BACKEND`. A sample's folder names its threads.
pub async fn serve(workload: &str, size: u64) {
    let files = tempfile::tempdir().unwrap();
    let place = env::var("SERVER_URL").map_or_else(|_| Place::files(&files), Place);
    let checkpointer = place.open().await;
    let name = |folder: &Path| folder.display().to_string();
    if workload.starts_with("chat") {
        // In a task, as a handler and the floor are, and so on the same worker as its connection.
        let sample = async |it: &Path| {
            let (checkpointer, id) = (checkpointer.clone(), name(it));
            let chat = async move { talk_on(checkpointer, &id, size).await };
            timed(async { tokio::spawn(chat).await.unwrap() }).await
        };
        serve_in_folder(size, sample).await
    } else {
        let sample = async |it: &Path| threads(checkpointer.clone(), &name(it), size).await;
        serve_in_folder(size * THREAD_STEPS, sample).await
    }
}

/// A bare, prepared insert for each step of each thread.
pub async fn postgres_floor(threads: u64, steps: u64) {
    let (url, mut pool) = (env::var("SERVER_URL").unwrap(), Vec::new());
    for _ in 0..CONNECTIONS {
        let (client, io) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(io);
        client.batch_execute("CREATE TABLE IF NOT EXISTS floor (message TEXT)").await.unwrap();
        let insert = client.prepare("INSERT INTO floor VALUES ($1)").await.unwrap();
        pool.push(Arc::new((client, insert)));
    }
    let sample = async |_: &Path| {
        let chats = pool.iter().cycle().take(threads as usize).cloned().map(|it| async move {
            for _ in 0..steps {
                assert_eq!(it.0.execute(&it.1, &[&message()]).await.unwrap(), 1);
            }
        });
        timed(async { chats.collect::<JoinSet<_>>().join_all().await }).await
    };
    serve_in_folder(threads * steps, sample).await
}
