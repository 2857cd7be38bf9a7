//! That watches are woken by the storage, and by nothing but news.

use crate::records::{fill, message, record, step};
use agentflow::checkpoint::{Checkpointer, Watch};
use futures_util::FutureExt;
use std::time::{Duration, Instant};

/// Longer than any period at which a back end polls.
const QUIET: Duration = Duration::from_millis(1500);
const PATIENCE: Duration = Duration::from_secs(60);

/// Whether the watch wakes within `wait`, with tokio's clock stopped so that its safety tick cannot.
async fn is_woken(watch: &mut Watch, wait: Duration) -> bool {
    let started = Instant::now();
    while tokio::task::unconstrained(watch.changed()).now_or_never().is_none() {
        if started.elapsed() > wait {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Waits until the watch has slept for a while.
async fn settle(watch: &mut Watch) {
    let started = Instant::now();
    while is_woken(watch, QUIET).await {
        assert!(started.elapsed() < PATIENCE, "the watch keeps waking");
    }
}

/// Stops tokio's clock for as long as it lives.
struct Stopped {
    _keeps_it_from_jumping: std::sync::mpsc::Sender<()>,
}

impl Stopped {
    fn now() -> Self {
        tokio::time::pause();
        let (sender, receiver) = std::sync::mpsc::channel();
        tokio::task::spawn_blocking(move || receiver.recv());
        Self { _keeps_it_from_jumping: sender }
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        tokio::time::resume();
    }
}

pub async fn wake_at_news_alone(writer: &dyn Checkpointer, watcher: &dyn Checkpointer) {
    let _clock = Stopped::now();
    let claim = fill(writer, "t", 1, 8).await;
    let (mut one, mut all) =
        (watcher.watch(Some("t")).await.unwrap(), watcher.watch(None).await.unwrap());
    settle(&mut one).await;
    settle(&mut all).await;
    claim.commit(&step(record(1, 8))).await.unwrap();
    writer.post("another", message(1, &[])).await.unwrap();
    assert!(!is_woken(&mut one, QUIET).await, "a plain step is no news");

    writer.post("t", message(1, &[])).await.unwrap();
    assert!(is_woken(&mut one, PATIENCE).await);
    assert!(!is_woken(&mut all, QUIET).await, "nothing has become due");
    drop(claim);
    assert!(is_woken(&mut all, PATIENCE).await);
}

#[cfg(unix)]
#[tokio::test]
async fn sqlite_sees_the_writes_of_other_processes() {
    let folder = tempfile::tempdir().unwrap();
    let storage = agentflow_tests::place::Place::sqlite(&folder).open().await;
    let _clock = Stopped::now();
    let mut watch = storage.watch(Some("t")).await.unwrap();
    settle(&mut watch).await;
    let other = rusqlite::Connection::open(folder.path().join("runs.db")).unwrap();
    other.execute_batch("INSERT INTO agentflow_messages VALUES (1, x'74', 1, 1, x'')").unwrap();
    assert!(is_woken(&mut watch, PATIENCE).await);
}

#[cfg(feature = "servers")]
mod servers {
    use super::*;
    use agentflow_tests::servers::Server;

    /// `disconnect` ends the connection that listens.
    async fn listens_and_reconnects(server: &Server, disconnect: impl Fn() -> String) {
        let (writer, watcher) = (server.place().open().await, server.place().open().await);
        wake_at_news_alone(&writer, &watcher).await;

        let _clock = Stopped::now();
        let mut watch = watcher.watch(Some("u")).await.unwrap();
        settle(&mut watch).await;
        assert_eq!(disconnect(), "1", "all watches share one connection");
        assert!(is_woken(&mut watch, PATIENCE).await, "a gap wakes everyone");
        settle(&mut watch).await;
        writer.post("u", message(1, &[])).await.unwrap();
        assert!(is_woken(&mut watch, PATIENCE).await);
    }

    #[tokio::test]
    async fn postgres_listens_and_reconnects() {
        let server = Server::postgres();
        let disconnect = "SELECT count(pg_terminate_backend(pid))
            FROM (SELECT DISTINCT pid FROM pg_locks WHERE locktype = 'advisory') listeners";
        listens_and_reconnects(&server, || server.sql(disconnect)).await;
    }

    #[tokio::test]
    async fn redis_listens_and_reconnects() {
        let server = Server::redis();
        listens_and_reconnects(&server, || server.command("CLIENT KILL TYPE pubsub")).await;
    }

    #[tokio::test]
    async fn postgres_notifies_only_those_who_watch() {
        let server = Server::postgres();
        let told = |for_all: bool| {
            server
                .sql(&format!("LISTEN agentflow; SELECT agentflow_tell('7', {for_all})"))
                .contains("payload")
        };
        let storage = server.place().open().await;
        assert!(!told(false) && !told(true));
        let _clock = Stopped::now();
        let mut all = storage.watch(None).await.unwrap();
        assert!(is_woken(&mut all, PATIENCE).await);
        settle(&mut all).await;
        assert!(!told(false) && told(true));
    }

    #[tokio::test]
    async fn behind_pgbouncer_a_watch_goes_by_the_clock_and_holds_no_lock() {
        let server = Server::postgres();
        let pooler = server.pgbouncer();
        let storage = pooler.place().open().await;
        let _clock = Stopped::now();
        let mut watch = storage.watch(Some("t")).await.unwrap();
        // More wakes than come while it finds out.
        for _ in 0..25 {
            assert!(is_woken(&mut watch, PATIENCE).await);
        }
        assert_eq!(server.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0");
    }
}
