//! Threads in a SQLite file.

mod claim;
mod database;
mod setup;
mod writer;

pub(crate) use database::{Database, Failure};

use super::{
    Checkpointer, Claim, Entry, Filter, Listing, Message, Pending, Query, StorageError, Summary,
    support::{
        blocking, cannot_open,
        columns::{Columns, millis},
        sql,
    },
};
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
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
}

impl fmt::Debug for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sqlite").field(&self.database.path).finish()
    }
}

impl Checkpointer for Sqlite {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        Box::pin(claim::take(&self.database, thread))
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        let id = thread.as_bytes().to_vec();
        Box::pin(self.database.read(move |connection| {
            Ok(connection.prepare_cached(sql::LAST)?.query_row([id], entry).optional()?)
        }))
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        let bounds =
            (thread.as_bytes().to_vec(), sql::integer(range.start), sql::integer(range.end));
        Box::pin(self.database.read(move |connection| rows(connection, sql::READ, bounds, entry)))
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(async move {
            let id = thread.as_bytes().to_vec();
            let posted = self.database.write(move |connection| {
                let values = params![id, message.id.cast_signed(), &*message.bytes];
                connection.prepare_cached(sql::POST)?.execute(values)?;
                Ok(())
            });
            posted.await
        })
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        let id = thread.as_bytes().to_vec();
        Box::pin(self.database.read(move |connection| {
            rows(connection, sql::INBOX, [id], |row| {
                entry(row).map(|Entry { seq, bytes }| Message { id: seq, bytes })
            })
        }))
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        let id = thread.to_owned();
        Box::pin(self.database.read(move |connection| {
            let mut statement = connection.prepare_cached(sql::SUMMARY)?;
            let found = statement.query_row([id.as_bytes()], listed).optional()?;
            Ok(found.map(|(_, columns)| columns.into_summary(&id)).transpose()?)
        }))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        let after = query.after.clone().unwrap_or_default().into_bytes();
        let (filter, limit) = (query.filter, sql::integer(query.limit));
        Box::pin(self.database.read(move |connection| {
            let (statement, values) = match filter {
                Filter::All => (sql::LIST_ALL, params![after, limit]),
                Filter::Status(status) => {
                    (sql::LIST_BY_STATUS, params![after, status.name(), limit])
                }
                Filter::Due(now) => (sql::LIST_DUE, params![after, millis(now), limit]),
            };
            let found = rows(connection, statement, values, listed)?;
            found.into_iter().map(|(id, columns)| Ok(columns.into_listing(id)?)).collect()
        }))
    }
}

fn rows<T>(
    connection: &Connection,
    statement: &str,
    values: impl Params,
    convert: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Failure> {
    Ok(connection
        .prepare_cached(statement)?
        .query_map(values, convert)?
        .collect::<Result<_, _>>()?)
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let seq = row.get::<_, i64>(0)?.cast_unsigned();
    Ok(Entry { seq, bytes: row.get_ref(1)?.as_bytes()?.into() })
}

fn listed(row: &Row<'_>) -> rusqlite::Result<(Vec<u8>, Columns)> {
    let (id, graph, status, since, wake_at, awaits_signal) = row.try_into()?;
    Ok((id, Columns { graph, status, since, wake_at, awaits_signal }))
}
