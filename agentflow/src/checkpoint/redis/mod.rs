//! Threads in Redis.

mod link;
mod listen;
mod migrate;
mod read;
mod setup;
mod write;

use super::{
    Amendment, Checkpointer, Claimed, Entry, Head, Listing, Message, Pending, Query, StorageError,
    Summary, Topic, Watch,
    support::{
        keeper::Keeper,
        lease::{self, Lease},
        listener::Ear,
    },
};
use link::Link;
use std::{fmt, ops::Range, sync::Arc, time::Duration};

/// Keeps threads in Redis or Valkey, for runners on any number of machines.
///
/// A step is one round trip. Clones share one connection, which is made again if it fails.
/// Leases have one more, and so have watches.
#[derive(Clone)]
pub struct Redis {
    link: Arc<Link>,
    lease: Lease,
    keeper: Arc<Keeper<Arc<Link>>>,
    ear: Arc<Ear>,
}

impl Redis {
    /// Connects to `redis://user:password@host:port/database`, or with TLS to `rediss://..`.
    ///
    /// Refuses a server that could lose an acknowledged step: it must run with `appendonly yes`
    /// and `appendfsync always`, and must not evict keys.
    pub async fn connect(url: &str) -> Result<Self, StorageError> {
        let link = Link::to(setup::client(url)?);
        setup::check_durable(&mut link.connection().await?.1).await?;
        Self::over(link).await
    }

    /// Connects without checking that the server is durable.
    ///
    /// For a service that is durable but hides its settings, or threads that you can afford to lose.
    pub async fn connect_unchecked(url: &str) -> Result<Self, StorageError> {
        Self::over(Link::to(setup::client(url)?)).await
    }

    /// Sets how long a dead runner keeps its thread: 10 s by default, from 0.1 s to a day.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease: Lease::new(lease), ..self }
    }

    async fn over(link: Arc<Link>) -> Result<Self, StorageError> {
        setup::check_keys(&mut link.connection().await?.1).await?;
        let keeper = Keeper::new(Link::to(link.client.clone()));
        Ok(Self { link, lease: Lease::DEFAULT, keeper, ear: Arc::default() })
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("lease", &self.lease).finish_non_exhaustive()
    }
}

impl Checkpointer for Redis {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        Box::pin(async move {
            self.link.migrate().await?;
            lease::claim(self.link.clone(), &self.keeper, Some(self.lease), thread).await
        })
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        Box::pin(
            async move { read::head(thread, self.link.call("head", thread, None::<u8>).await?) },
        )
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        Box::pin(async move {
            read::summary(thread, self.link.call("summary", thread, None::<u8>).await?)
        })
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            self.link.call("read", thread, (range.start, range.end)).await.map(read::entries)
        })
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            let bounds = (range.start, range.end, bytes);
            self.link.call("read_back", thread, bounds).await.map(read::entries)
        })
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        Box::pin(async move {
            let found: Option<Vec<u8>> =
                self.link.call("attachment", thread, id.to_string()).await?;
            Ok(found.map(Into::into))
        })
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(self.link.post(thread, message))
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        Box::pin(self.link.inbox(thread, topic, limit))
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        Box::pin(self.link.amend(thread, change))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(self.link.list(query))
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        Box::pin(async move { Ok(self.ear.watch(&self.link.client, thread)) })
    }
}
