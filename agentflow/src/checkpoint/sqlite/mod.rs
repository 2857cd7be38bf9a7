//! Threads in a SQLite file.

mod claim;
mod database;
mod read;
mod schema;
mod setup;
mod watch;
mod write;
mod writer;

pub(crate) use database::{Database, Failure};

use super::{
    Amendment, Checkpointer, Claimed, Entry, Head, Listing, Message, Pending, Query, StorageError,
    Summary, Topic, Watch,
    support::{Schema, blocking, cannot_open},
};
use rusqlite::Connection;
use std::{fmt, ops::Range, path::Path, sync::Arc};

/// Keeps threads in a SQLite file, which the processes of one machine can share.
///
/// Every step is synced before it counts, and threads that commit at the same time share a sync.
/// Clones share their connections.
#[derive(Clone)]
pub struct Sqlite {
    pub(crate) database: Arc<Database>,
}

impl Sqlite {
    /// Opens the database at `path`, or creates it so that only its owner can read it.
    ///
    /// The file may hold other tables too. It is put in WAL mode, so it must be on a local disk.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StorageError> {
        let path = path.as_ref().to_owned();
        let database = blocking(move || {
            Database::open(&path).map_err(|failure| {
                cannot_open(format_args!("the database {}", path.display()), failure.into())
            })
        });
        Ok(Self { database: Arc::new(database.await?) })
    }

    /// Moves everything from the write-ahead log into the database file, and drops this handle.
    ///
    /// Call it before copying the file. Nothing is lost without it.
    pub async fn close(self) -> Result<(), StorageError> {
        blocking(move || Ok(self.database.empty_wal()?)).await
    }

    fn view<T: Send + 'static>(
        &self,
        thread: &str,
        work: impl FnOnce(&Connection, Schema, &[u8]) -> Result<T, Failure> + Send + 'static,
    ) -> Pending<'_, T> {
        let id = thread.as_bytes().to_vec();
        Box::pin(self.database.view(move |connection, schema| work(connection, schema, &id)))
    }
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.database.path).finish()
    }
}

impl Checkpointer for Sqlite {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        Box::pin(claim::take(&self.database, thread))
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        self.view(thread, read::head)
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        self.view(thread, read::summary)
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        self.view(thread, |connection, schema, id| read::records(connection, schema, id, range))
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        self.view(thread, move |connection, schema, id| {
            read::newest_records(connection, schema, id, range, bytes)
        })
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        self.view(thread, move |connection, schema, thread| {
            read::attachment(connection, schema, thread, id)
        })
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(async move {
            self.database.migrate().await?;
            let id = thread.as_bytes().to_vec();
            let post = move |connection: &Connection| write::post(connection, &id, &message);
            self.database.announce(thread.as_bytes(), writer::Durability::Synced, post).await
        })
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        self.view(thread, move |connection, schema, id| {
            read::inbox(connection, schema, id, topic, limit)
        })
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        Box::pin(async move {
            self.database.migrate().await?;
            let (id, change) = (thread.as_bytes().to_vec(), change.clone());
            self.database.write(move |connection| write::amend(connection, &id, &change)).await
        })
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        let (query, presence) = (query.clone(), self.database.presence.clone());
        Box::pin(
            self.database
                .view(move |connection, schema| read::list(connection, schema, &query, &presence)),
        )
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        Box::pin(watch::start(&self.database, thread))
    }
}
