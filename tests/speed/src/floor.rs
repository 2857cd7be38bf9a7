//! The compared workloads by hand, with no engine: the least that each can cost.

use crate::{
    graphs::crunch,
    sample::{self, check_chat, message, serve_in_folder, sum_below},
};
use rusqlite::Connection;
use std::{hint::black_box, path::Path, time::Instant};

async fn node(result: u64) -> u64 {
    black_box(result)
}

pub async fn serve(workload: &str, size: u64) {
    match workload {
        "loop" => sample::serve(size, async || count(size).await).await,
        "chain" => sample::serve(1, async || count(size).await).await,
        "fan" => sample::serve(2 * size, async || fan(size).await).await,
        "map" => sample::serve(size, async || map(size).await).await,
        "spawn" => sample::serve(1, async || assert_eq!(crunch() + crunch(), size)).await,
        "chat" => sample::serve(size, async || drop(chat(size, |_| {}))).await,
        "chat-memory" => {
            let logged = async || {
                let mut log = Vec::new();
                chat(size, |message| log.push(rmp_serde::to_vec(message).unwrap()));
                black_box(log);
            };
            sample::serve(size, logged).await
        }
        // For many threads too, the floor is one commit after another.
        "chat-sqlite" | "threads-sqlite" => sqlite(size).await,
        "open-memory" | "open-sqlite" => {
            let bytes = rmp_serde::to_vec(&chat(size, |_| {})).unwrap();
            let decode = || rmp_serde::from_slice::<Vec<String>>(black_box(&bytes)).unwrap();
            sample::serve(1, async || check_chat(&decode(), size)).await
        }
        #[cfg(feature = "servers")]
        "chat-postgres" => crate::servers::postgres_floor(1, size).await,
        #[cfg(feature = "servers")]
        "threads-postgres" => {
            crate::servers::postgres_floor(size, crate::graphs::THREAD_STEPS).await
        }
        _ => panic!("no workload is called {workload}"),
    }
}

async fn count(steps: u64) {
    let mut total = 0;
    while total < steps {
        total += node(1).await;
    }
    assert_eq!(total, steps);
}

async fn fan(rounds: u64) {
    let mut total = 0;
    while total < 9 * rounds {
        let results =
            tokio::join!(node(1), node(1), node(1), node(1), node(1), node(1), node(1), node(1));
        total += <[u64; 8]>::from(results).iter().sum::<u64>() + node(1).await;
    }
    assert_eq!(total, 9 * rounds);
}

async fn map(items: u64) {
    let mut total = 0;
    for item in 0..items {
        total += node(item).await;
    }
    assert_eq!(total, sum_below(items));
}

fn chat(steps: u64, mut save: impl FnMut(&str)) -> Vec<String> {
    let mut messages = Vec::new();
    for _ in 0..steps {
        let message = message();
        save(&message);
        messages.push(message);
    }
    check_chat(&messages, steps);
    messages
}

/// One synced insert for each message, on the caller's own thread.
async fn sqlite(steps: u64) {
    let sample = async |folder: &Path| {
        let connection = Connection::open(folder.join("floor.db")).unwrap();
        // A short log is soon written over in place, which syncs faster than a file that grows.
        let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
            PRAGMA wal_autocheckpoint = 200; CREATE TABLE log (message TEXT)";
        connection.execute_batch(setup).unwrap();
        let mut insert = connection.prepare("INSERT INTO log VALUES ($1)").unwrap();
        let started = Instant::now();
        chat(steps, |message| assert_eq!(insert.execute([message]), Ok(1)));
        started.elapsed()
    };
    serve_in_folder(steps, sample).await
}
