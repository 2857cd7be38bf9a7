//! Polls a file until it holds some text, and sleeps in between.
//!
//! The sleep is a row in a database, so the process can exit, or be killed, and go on later.

use agentflow::{checkpoint::Sqlite, prelude::*};
use clap::{Parser, value_parser};
use std::{
    io::ErrorKind::NotFound,
    path::{PathBuf, absolute},
    process::ExitCode,
    time::{Duration, SystemTime},
};

#[derive(State, Default, Serialize, Deserialize)]
struct Watch {
    file: PathBuf,
    wanted: String,
    every: Duration,
    #[state(per_run)]
    found: bool,
    #[state(per_run)]
    #[reducer(sum)]
    polls: u64,
}

graph! {
    Watcher<Watch> {
        START -> poll;
        #[retry(3)]
        poll -> if state.found { END } else { sleep };
        sleep -> poll;
    }
}

async fn sleep(watch: &Watch, cx: &Ctx) -> Result<WatchUpdate> {
    cx.sleep_until("next poll", SystemTime::now() + watch.every).await?;
    Ok(WatchUpdate::default())
}

async fn poll(watch: &Watch, _: &Ctx) -> Result<WatchUpdate> {
    let found = match tokio::fs::read(&watch.file).await {
        Ok(bytes) => String::from_utf8_lossy(&bytes).contains(&watch.wanted),
        Err(error) if error.kind() == NotFound => false,
        Err(error) => return Err(error.into()),
    };
    println!("poll {}: {}", watch.polls + 1, if found { "found" } else { "not yet" });
    Ok(Watch::update().found(found).polls(1))
}

/// Polls a file until it holds some text. Exits with 0 once it does, and with 2 on an error.
#[derive(Parser)]
#[command(name = "watcher")]
struct Arguments {
    /// The file, which need not exist yet.
    file: PathBuf,
    /// The text to wait for.
    text: String,
    /// The time between polls. A watch that is under way keeps its own.
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    every: u32,
    /// Exit with 1 instead of sleeping, as a job for cron would.
    #[arg(long)]
    no_wait: bool,
    /// The SQLite file for checkpoints.
    #[arg(long, value_name = "FILE", default_value = "watches.db")]
    db: PathBuf,
}

#[tokio::main]
async fn main() -> ExitCode {
    watch(Arguments::parse()).await.unwrap_or_else(|error| {
        eprintln!("watcher: {error}");
        ExitCode::from(2)
    })
}

async fn watch(Arguments { file, text, every, no_wait, db }: Arguments) -> Result<ExitCode> {
    let (file, every) = (absolute(file)?, Duration::from_secs(every.into()));
    let app = Watcher::new().checkpointer(Sqlite::open(db).await?);
    let thread = app.thread(format!("{text:?} in {}", file.display()));

    let mut outcome = match thread.snapshot().await? {
        Some(snapshot) if snapshot.status != Status::Done => thread.resume().await?,
        _ => thread.run(Watch::update().file(file).wanted(text).every(every)).await?,
    };
    while let Some(wake_at) = outcome.paused().and_then(|pause| pause.wake_at) {
        // A watch may last for years, and needs no history.
        thread.prune(10).await?;
        if no_wait {
            return Ok(ExitCode::FAILURE);
        }
        tokio::time::sleep(wake_at.duration_since(SystemTime::now()).unwrap_or_default()).await;
        outcome = thread.resume().await?;
    }
    Ok(ExitCode::SUCCESS)
}
