//! Waking watchers: at once for this process's writes, and within a moment for those of others.

use super::{Database, Failure, writer::Durability};
use crate::{
    checkpoint::{
        StorageError, Watch,
        support::{blocking, explain, watching::SAFETY_TICK},
        watch::{POLL_ALL, POLL_ONE},
        watchers::{Audience, Key},
    },
    plumbing::lock,
};
use futures_util::TryFutureExt;
use rusqlite::Connection;
use std::{
    sync::{Arc, Weak},
    time::Instant,
};

impl Database {
    /// Queues `work` at once, and wakes the audience that it gives when it has been committed.
    pub(super) fn announce<W>(
        &self,
        thread: &[u8],
        durability: Durability,
        work: W,
    ) -> impl Future<Output = Result<(), StorageError>> + use<W>
    where
        W: FnMut(&Connection) -> Result<Option<Audience>, Failure> + Send + 'static,
    {
        let (watchers, key) = (self.watchers.clone(), Key::of(thread));
        let wake =
            move |news: &Option<Audience>| news.iter().for_each(|&it| watchers.wake(key, it));
        self.writer().submit(durability, work, wake).map_ok(drop)
    }

    /// Differs once a connection other than our writer has committed. It reads only shared memory.
    fn data_version(&self) -> Option<i64> {
        self.writer().connection().query_row("PRAGMA data_version", [], |row| row.get(0)).ok()
    }
}

pub(super) async fn start(
    database: &Arc<Database>,
    thread: Option<&str>,
) -> Result<Watch, StorageError> {
    let watch = database.watchers.watch(thread, SAFETY_TICK);
    let database = database.clone();
    blocking(move || {
        let mut is_polled = lock(&database.is_polled);
        if !*is_polled {
            let (database, seen) = (Arc::downgrade(&database), database.data_version());
            let thread = std::thread::Builder::new().name("agentflow-watch".to_owned());
            thread
                .spawn(move || poll(&database, seen))
                .map_err(|it| explain("SQLite", &it, true))?;
            *is_polled = true;
        }
        Ok(watch)
    })
    .await
}

/// Looks for other processes' commits, for as long as anyone watches.
fn poll(database: &Weak<Database>, mut seen: Option<i64>) {
    let (mut seen_by_all, mut woke_all) = (seen, Instant::now());
    loop {
        std::thread::sleep(POLL_ONE);
        let Some(database) = database.upgrade() else { return };
        {
            let mut is_polled = lock(&database.is_polled);
            *is_polled = !database.watchers.interest().is_none();
            if !*is_polled {
                return;
            }
        }
        let version = database.data_version();
        let all = version != seen_by_all && woke_all.elapsed() >= POLL_ALL;
        if all {
            (seen_by_all, woke_all) = (version, Instant::now());
        }
        if std::mem::replace(&mut seen, version) != version || all {
            database.watchers.wake_each(all);
        }
    }
}
