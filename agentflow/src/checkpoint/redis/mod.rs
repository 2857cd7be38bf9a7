//! Threads in Redis.

mod setup;

use super::{
    Checkpointer, Claim, Entry, Filter, Listing, Message, Pending, Query, StorageError,
    StorageErrorKind, Summary,
    support::{
        columns::{Columns, millis},
        lease::{self, Change, Lease, Lessor, Tenancy},
    },
};
use redis::{FromRedisValue, Script, ToRedisArgs, aio::ConnectionManager};
use std::{fmt, ops::Range, sync::LazyLock, time::Duration};

static CALLS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("calls.lua")));

/// The most threads that one script looks at. Redis serves nobody else meanwhile.
const LIST_STRIDE: usize = 500;

type StoredSummary = (String, String, i64, Option<i64>, bool);

/// Keeps threads in Redis or Valkey, for runners on any number of machines.
///
/// A step is one round trip. Clones share one connection, which is made again if it drops.
#[derive(Clone)]
pub struct Redis {
    connection: ConnectionManager,
    lease: Lease,
}

impl Redis {
    /// Connects to `redis://user:password@host:port/database`, or with TLS to `rediss://..`.
    ///
    /// Refuses a server that could lose an acknowledged step: it must run with `appendonly yes`
    /// and `appendfsync always`, and must not evict keys.
    pub async fn connect(url: &str) -> Result<Self, StorageError> {
        let mut connection = setup::connect(url).await?;
        setup::check_durable(&mut connection).await?;
        Self::over(connection).await
    }

    /// Connects without checking that the server is durable.
    ///
    /// For a service that is durable but hides its settings, or threads that you can afford to lose.
    pub async fn connect_unchecked(url: &str) -> Result<Self, StorageError> {
        Self::over(setup::connect(url).await?).await
    }

    /// Sets how long a dead runner keeps its thread: 10 s by default, from 0.1 s to a day.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease: Lease::new(lease), ..self }
    }

    async fn over(mut connection: ConnectionManager) -> Result<Self, StorageError> {
        setup::check_keys(&mut connection).await?;
        Ok(Self { connection, lease: Lease::DEFAULT })
    }

    async fn call<T: FromRedisValue>(
        &self,
        name: &str,
        id: &str,
        rest: impl ToRedisArgs,
    ) -> Result<T, StorageError> {
        let mut call = CALLS.prepare_invoke();
        call.arg(name).arg(id).arg(rest);
        call.invoke_async(&mut self.connection.clone()).await.map_err(setup::classify)
    }

    async fn entries(
        &self,
        name: &str,
        id: &str,
        rest: &[u64],
    ) -> Result<Vec<Entry>, StorageError> {
        let (first, records): (u64, Vec<Vec<u8>>) = self.call(name, id, rest).await?;
        Ok((first..).zip(records).map(|(seq, bytes)| Entry { seq, bytes: bytes.into() }).collect())
    }

    async fn fenced(
        &self,
        tenancy: &Tenancy,
        name: &str,
        rest: impl ToRedisArgs,
    ) -> Result<(), StorageError> {
        let refusal: Option<String> =
            self.call(name, &tenancy.thread, (&*tenancy.ticket, rest)).await?;
        match refusal.as_deref() {
            None => Ok(()),
            Some("conflict") => Err(StorageErrorKind::Conflict.into()),
            Some(_) => Err(StorageErrorKind::Lost.into()),
        }
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("lease", &self.lease).finish_non_exhaustive()
    }
}

impl Checkpointer for Redis {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        lease::claim(self.clone(), thread)
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        Box::pin(async move { Ok(self.entries("last", thread, &[]).await?.pop()) })
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move { self.entries("read", thread, &[range.start, range.end]).await })
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(async move { self.call("post", thread, (message.id, &*message.bytes)).await })
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        Box::pin(async move {
            let found: Vec<(u64, Vec<u8>)> = self.call("inbox", thread, None::<u64>).await?;
            Ok(found.into_iter().map(|(id, bytes)| Message { id, bytes: bytes.into() }).collect())
        })
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        Box::pin(async move {
            let found: Option<StoredSummary> = self.call("summary", thread, None::<u64>).await?;
            found.map(|it| columns(it).into_summary(thread)).transpose()
        })
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(async move {
            let (index, due) = match query.filter {
                Filter::All => ("all", None),
                Filter::Status(status) => (status.name(), None),
                Filter::Due(now) => ("waiting", Some(millis(now))),
            };
            let mut page = Vec::new();
            let mut cursor = Some(query.after.clone().unwrap_or_default());
            while let Some(after) = cursor.filter(|_| page.len() < query.limit) {
                let missing = query.limit - page.len();
                let stride = if due.is_some() { LIST_STRIDE } else { missing.min(LIST_STRIDE) };
                let found: Vec<(Vec<u8>, StoredSummary)>;
                (cursor, found) = self.call("list", &after, (index, stride, due)).await?;
                for (id, summary) in found.into_iter().take(missing) {
                    page.push(columns(summary).into_listing(id)?);
                }
            }
            Ok(page)
        })
    }
}

fn columns(summary: StoredSummary) -> Columns {
    let (graph, status, since, wake_at, awaits_signal) = summary;
    Columns { graph, status, since, wake_at, awaits_signal }
}

impl Lessor for Redis {
    fn lease(&self) -> Option<Lease> {
        Some(self.lease)
    }

    async fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> Result<Option<String>, StorageError> {
        self.call("acquire", &tenancy.thread, (&*tenancy.ticket, self.lease.millis(), displace))
            .await
    }

    async fn apply(&self, tenancy: &Tenancy, change: Change<'_>) -> Result<(), StorageError> {
        match change {
            Change::Renew => self.fenced(tenancy, "renew", self.lease.millis()).await,
            Change::Release => self.fenced(tenancy, "release", None::<u64>).await,
            Change::Delete => self.fenced(tenancy, "delete", None::<u64>).await,
            Change::Trim(first) => self.fenced(tenancy, "trim", (first.seq, &*first.bytes)).await,
            Change::Append(entry, summary) => {
                let summary =
                    summary.map(|Columns { graph, status, since, wake_at, awaits_signal }| {
                        let wake_at = wake_at.map(|time| time.to_string()).unwrap_or_default();
                        (graph, status, since, wake_at, awaits_signal)
                    });
                self.fenced(tenancy, "append", (entry.seq, &*entry.bytes, summary)).await
            }
            Change::Discard(messages) => {
                // As one argument, since Lua can spread only a few thousand.
                let ids: Vec<_> = messages.iter().map(u64::to_string).collect();
                self.fenced(tenancy, "discard", ids.join(" ")).await
            }
        }
    }
}
