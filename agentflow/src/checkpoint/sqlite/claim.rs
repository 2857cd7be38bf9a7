//! Owning and writing one thread.

use super::{Database, Failure, writer::Durability};
use crate::checkpoint::{
    Claim, Entry, Pending, StorageError, StorageErrorKind, Summary,
    support::{columns::Columns, sql::integer, ticket::Ticket},
};
use rusqlite::{Connection, OptionalExtension, Params, params};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::runtime::Handle;

const HOLDER: &str = "SELECT ticket, runner FROM agentflow_claims WHERE thread = $1";
const TAKE: &str = "REPLACE INTO agentflow_claims (thread, ticket, runner) VALUES ($1, $2, $3)";
const RELEASE: &str = "DELETE FROM agentflow_claims WHERE thread = $1 AND ticket = $2";
const FENCE: &str = "
    SELECT t.number, (SELECT max(seq) + 1 FROM agentflow_records WHERE thread = t.number)
    FROM agentflow_claims c LEFT JOIN agentflow_threads t ON t.id = c.thread
    WHERE c.thread = $1 AND c.ticket = $2";
const CREATE: &str = "INSERT INTO agentflow_threads (id) VALUES ($1)";
const SUMMARIZE: &str = "
    UPDATE agentflow_threads SET graph = $1, status = $2, since = $3, wake_at = $4, awaits_signal = $5
    WHERE number = $6";
const APPEND: &str = "INSERT INTO agentflow_records (thread, seq, bytes) VALUES ($1, $2, $3)";
const DISCARD: &str = "DELETE FROM agentflow_inbox WHERE thread = $1 AND id = $2";
const OVERWRITE: &str = "UPDATE agentflow_records SET bytes = $1 WHERE thread = $2 AND seq = $3";
const REMOVE_BEFORE: &str = "DELETE FROM agentflow_records WHERE thread = $1 AND seq < $2";
const REMOVE_INBOX: &str = "DELETE FROM agentflow_inbox WHERE thread = $1";
const REMOVE_THREAD: &str = "DELETE FROM agentflow_threads WHERE id = $1";

pub(super) async fn take(
    database: &Arc<Database>,
    thread: &str,
) -> Result<Box<dyn Claim>, StorageError> {
    // Made before the row is written, so that dropping this future releases the row.
    let claim = SqliteClaim {
        database: database.clone(),
        id: thread.as_bytes().into(),
        ticket: Ticket::issue(),
        released: AtomicBool::new(false),
    };
    let (id, ticket) = claim.key();
    let presence = database.presence.clone();
    let taken = database.writer().submit(Durability::Unsynced, move |connection| {
        let holder: Option<(String, String)> = connection
            .prepare_cached(HOLDER)?
            .query_row([&*id], |row| row.try_into())
            .optional()?;
        if let Some((held_by, runner)) = holder
            && !Ticket::was_dropped(&held_by)
            && presence.finds_alive(&runner)?
        {
            return Err(StorageErrorKind::Busy.into());
        }
        execute(connection, TAKE, (&*id, &*ticket, presence.name()))
    });
    taken.await.inspect_err(|_| claim.released.store(true, Ordering::Relaxed))?;
    Ok(Box::new(claim))
}

fn execute(connection: &Connection, statement: &str, values: impl Params) -> Result<(), Failure> {
    connection.prepare_cached(statement)?.execute(values)?;
    Ok(())
}

fn release(
    database: &Database,
    (id, ticket): (Arc<[u8]>, Arc<str>),
) -> impl Future<Output = Result<(), StorageError>> + use<> {
    let work = move |connection: &Connection| execute(connection, RELEASE, (&*id, &*ticket));
    database.writer().submit(Durability::Unsynced, work)
}

struct SqliteClaim {
    database: Arc<Database>,
    id: Arc<[u8]>,
    ticket: Ticket,
    released: AtomicBool,
}

/// A thread as the transaction that writes it finds it.
struct Held<'a> {
    id: &'a [u8],
    /// Its row, if it has a log.
    number: Option<i64>,
    next_seq: i64,
}

impl SqliteClaim {
    fn key(&self) -> (Arc<[u8]>, Arc<str>) {
        (self.id.clone(), self.ticket.name().clone())
    }

    /// Runs `work` in a transaction that has found the claim to be ours still.
    fn fenced(
        &self,
        work: impl Fn(&Connection, Held<'_>) -> Result<(), Failure> + Send + 'static,
    ) -> Pending<'_, ()> {
        let (id, ticket) = self.key();
        let checked = move |connection: &Connection| {
            let mut fence = connection.prepare_cached(FENCE)?;
            let found = fence.query_row((&*id, &*ticket), |row| row.try_into()).optional()?;
            let (number, next_seq): (_, Option<i64>) = found.ok_or(StorageErrorKind::Lost)?;
            work(connection, Held { id: &id, number, next_seq: next_seq.unwrap_or(0) })
        };
        Box::pin(async move { self.database.write(checked).await })
    }
}

impl Claim for SqliteClaim {
    fn append<'a>(&'a self, entry: Entry, summary: Option<&'a Summary>) -> Pending<'a, ()> {
        let summary = summary.map(Columns::from);
        self.fenced(move |connection, held| {
            if integer(entry.seq) != held.next_seq {
                return Err(StorageErrorKind::Conflict.into());
            }
            let number = match held.number {
                Some(number) => number,
                None => connection.prepare_cached(CREATE)?.insert([held.id])?,
            };
            if let Some(Columns { graph, status, since, wake_at, awaits_signal }) = &summary {
                let values = params![graph, status, since, wake_at, awaits_signal, number];
                execute(connection, SUMMARIZE, values)?;
            }
            execute(connection, APPEND, (number, held.next_seq, &*entry.bytes))
        })
    }

    fn discard<'a>(&'a self, messages: &'a [u64]) -> Pending<'a, ()> {
        let messages = messages.to_vec();
        self.fenced(move |connection, held| {
            messages
                .iter()
                .try_for_each(|id| execute(connection, DISCARD, (held.id, id.cast_signed())))
        })
    }

    fn trim(&self, first: Entry) -> Pending<'_, ()> {
        self.fenced(move |connection, held| {
            let seq = integer(first.seq);
            if connection.prepare_cached(OVERWRITE)?.execute((&*first.bytes, held.number, seq))?
                == 0
            {
                return Err(StorageErrorKind::Conflict.into());
            }
            execute(connection, REMOVE_BEFORE, (held.number, seq))
        })
    }

    fn delete(&self) -> Pending<'_, ()> {
        self.fenced(|connection, held| {
            execute(connection, REMOVE_BEFORE, (held.number, held.next_seq))?;
            execute(connection, REMOVE_INBOX, [held.id])?;
            execute(connection, REMOVE_THREAD, [held.id])
        })
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            release(&self.database, self.key()).await?;
            self.released.store(true, Ordering::Relaxed);
            Ok(())
        })
    }
}

impl Drop for SqliteClaim {
    fn drop(&mut self) {
        if *self.released.get_mut() {
            return;
        }
        let mut attempt = release(&self.database, self.key());
        let Ok(runtime) = Handle::try_current() else { return };
        // Other processes find the thread busy until the row is gone or the database is closed.
        let (database, key) = (Arc::downgrade(&self.database), self.key());
        runtime.spawn(async move {
            while attempt.await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let Some(database) = database.upgrade() else { return };
                attempt = release(&database, key.clone());
            }
        });
    }
}
