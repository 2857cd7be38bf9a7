//! Threads in a Postgres database.

mod database;
mod tls;

pub(crate) use database::{Database, Value, column};

use super::{
    Checkpointer, Claim, Entry, Filter, Listing, Message, Pending, Query, StorageError,
    StorageErrorKind, Summary,
    support::{
        columns::{Columns, millis},
        lease::{self, Change, Lease, Lessor, Tenancy},
        sql,
    },
};
use std::{fmt, ops::Range, sync::LazyLock, time::Duration};
use tokio_postgres::{Row, types::Type};

const ACQUIRE: &str = "SELECT agentflow_acquire($1, $2, $3, $4)";
const RENEW: &str = "
    UPDATE agentflow_claims SET expires = clock_timestamp() + $3 * interval '1 millisecond'
    WHERE thread = $1 AND ticket = $2 RETURNING true";
const RELEASE: &str =
    "DELETE FROM agentflow_claims WHERE thread = $1 AND ticket = $2 RETURNING true";
const APPEND: &str = "SELECT agentflow_append($1, $2, $3, $4, $5, $6, $7, $8, $9)";
const DISCARD: &str = "SELECT agentflow_discard($1, $2, $3)";
const TRIM: &str = "SELECT agentflow_trim($1, $2, $3, $4)";
const DELETE: &str = "SELECT agentflow_delete($1, $2)";
static POST: LazyLock<String> =
    LazyLock::new(|| format!("{} RETURNING agentflow_sync() IS NULL", sql::POST));

/// Keeps threads in Postgres, for runners on any number of machines.
///
/// A step is one round trip. No session state is kept, so PgBouncer works in transaction mode.
/// Clones share their connections.
#[derive(Clone)]
pub struct Postgres {
    pub(crate) database: Database,
    lease: Lease,
}

impl Postgres {
    /// Connects to `postgres://user:password@host/database`, and creates the tables if need be.
    ///
    /// With `?sslmode=require` or `verify-full`, the server's certificate and name are checked
    /// against the system's roots, or against the PEM file that `sslrootcert` names.
    pub async fn connect(url: &str) -> Result<Self, StorageError> {
        Ok(Self { database: Database::connect(url).await?, lease: Lease::DEFAULT })
    }

    /// Sets how long a dead runner keeps its thread: 10 s by default, from 0.1 s to a day.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease: Lease::new(lease), ..self }
    }

    /// Sets the most connections that this handle and its clones open: 16 by default.
    #[must_use]
    pub fn with_max_connections(self, connections: usize) -> Self {
        self.database.resize(connections.max(1));
        self
    }

    async fn entries(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Entry>, StorageError> {
        let entry = |row: &Row| {
            let seq = column::<i64>(row, 0)?.cast_unsigned();
            Ok(Entry { seq, bytes: column::<&[u8]>(row, 1)?.into() })
        };
        self.database.query(statement, values).await?.iter().map(entry).collect()
    }

    /// Runs a statement that gives no row if the claim is lost, and `false` on a conflict.
    async fn fenced(
        &self,
        tenancy: &Tenancy,
        statement: &str,
        rest: &[Value<'_>],
    ) -> Result<(), StorageError> {
        let (id, ticket) = (tenancy.thread.as_bytes(), &*tenancy.ticket);
        let key: [Value<'_>; 2] = [(&id, Type::BYTEA), (&ticket, Type::TEXT)];
        let rows = self.database.query(statement, &[&key, rest].concat()).await?;
        let done: bool = column(rows.first().ok_or(StorageErrorKind::Lost)?, 0)?;
        if done { Ok(()) } else { Err(StorageErrorKind::Conflict.into()) }
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("lease", &self.lease).finish_non_exhaustive()
    }
}

impl Checkpointer for Postgres {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        lease::claim(self.clone(), thread)
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        Box::pin(async move {
            Ok(self.entries(sql::LAST, &[(&thread.as_bytes(), Type::BYTEA)]).await?.pop())
        })
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            let (id, start, end) =
                (thread.as_bytes(), sql::integer(range.start), sql::integer(range.end));
            self.entries(sql::READ, &[(&id, Type::BYTEA), (&start, Type::INT8), (&end, Type::INT8)])
                .await
        })
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(async move {
            let values: [Value<'_>; 3] = [
                (&thread.as_bytes(), Type::BYTEA),
                (&message.id.cast_signed(), Type::INT8),
                (&&*message.bytes, Type::BYTEA),
            ];
            self.database.query(&POST, &values).await.map(drop)
        })
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        Box::pin(async move {
            let rows = self.entries(sql::INBOX, &[(&thread.as_bytes(), Type::BYTEA)]).await?;
            Ok(rows.into_iter().map(|Entry { seq, bytes }| Message { id: seq, bytes }).collect())
        })
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        Box::pin(async move {
            let rows =
                self.database.query(sql::SUMMARY, &[(&thread.as_bytes(), Type::BYTEA)]).await?;
            rows.first().map(|row| columns(row)?.into_summary(thread)).transpose()
        })
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(async move {
            let (statement, condition): (_, Option<Value<'_>>) = match query.filter {
                Filter::All => (sql::LIST_ALL, None),
                Filter::Status(status) => (sql::LIST_BY_STATUS, Some((&status.name(), Type::TEXT))),
                Filter::Due(now) => (sql::LIST_DUE, Some((&millis(now), Type::INT8))),
            };
            let after = query.after.as_deref().unwrap_or_default().as_bytes();
            let limit = sql::integer(query.limit);
            let mut values: Vec<Value<'_>> = vec![(&after, Type::BYTEA)];
            values.extend(condition);
            values.push((&limit, Type::INT8));
            self.database.query(statement, &values).await?.iter().map(listing).collect()
        })
    }
}

fn listing(row: &Row) -> Result<Listing, StorageError> {
    columns(row)?.into_listing(column(row, 0)?)
}

fn columns(row: &Row) -> Result<Columns, StorageError> {
    Ok(Columns {
        graph: column(row, 1)?,
        status: column(row, 2)?,
        since: column(row, 3)?,
        wake_at: column(row, 4)?,
        awaits_signal: column(row, 5)?,
    })
}

impl Lessor for Postgres {
    fn lease(&self) -> Option<Lease> {
        Some(self.lease)
    }

    async fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> Result<Option<String>, StorageError> {
        let ticket = &*tenancy.ticket;
        let values: [Value<'_>; 4] = [
            (&tenancy.thread.as_bytes(), Type::BYTEA),
            (&ticket, Type::TEXT),
            (&self.lease.millis(), Type::INT8),
            (&displace, Type::TEXT),
        ];
        let holder: String = self.database.scalar(ACQUIRE, &values).await?;
        Ok((holder != ticket).then_some(holder))
    }

    async fn apply(&self, tenancy: &Tenancy, change: Change<'_>) -> Result<(), StorageError> {
        match change {
            Change::Renew => {
                self.fenced(tenancy, RENEW, &[(&self.lease.millis(), Type::INT8)]).await
            }
            Change::Release => self.fenced(tenancy, RELEASE, &[]).await,
            Change::Delete => self.fenced(tenancy, DELETE, &[]).await,
            Change::Append(entry, summary) => {
                let summary = summary.as_ref();
                let values: [Value<'_>; 7] = [
                    (&sql::integer(entry.seq), Type::INT8),
                    (&&*entry.bytes, Type::BYTEA),
                    (&summary.map(|summary| &summary.graph), Type::TEXT),
                    (&summary.map(|summary| &summary.status), Type::TEXT),
                    (&summary.map(|summary| summary.since), Type::INT8),
                    (&summary.and_then(|summary| summary.wake_at), Type::INT8),
                    (&summary.map(|summary| summary.awaits_signal), Type::BOOL),
                ];
                self.fenced(tenancy, APPEND, &values).await
            }
            Change::Discard(messages) => {
                let ids: Vec<_> = messages.iter().map(|id| id.cast_signed()).collect();
                self.fenced(tenancy, DISCARD, &[(&ids, Type::INT8_ARRAY)]).await
            }
            Change::Trim(first) => {
                let (seq, bytes) = (sql::integer(first.seq), &*first.bytes);
                self.fenced(tenancy, TRIM, &[(&seq, Type::INT8), (&bytes, Type::BYTEA)]).await
            }
        }
    }
}
