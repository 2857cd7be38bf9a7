//! What needs no claim: reading, posting and listing.

use super::{
    CONCURRENCY, Medium, Version,
    format::{self, Bytes, HEADS, Head, INBOXES, Inbox, Posted},
    log::Parts,
};
use crate::checkpoint::{
    Entry, Filter, Listing, Message, Query, StorageError, Summary,
    support::{SCHEMA_VERSION, check_schema, failure, lease::Lease, transient, unique_name},
};
use futures_util::{StreamExt, TryStreamExt, future::ready};
use object_store::path::Path;
use serde::de::DeserializeOwned;
use std::{ops::Range, sync::Arc, time::SystemTime};
use tokio::sync::Mutex;
use xxhash_rust::xxh3::xxh3_64;

/// How often a write may lose the race for an object before it fails as transient.
pub(super) const MAX_RACES: usize = 32;

pub(super) fn contended() -> StorageError {
    transient("too many writers are changing the thread at once")
}

/// A head or an inbox, which is empty if it was never written.
#[derive(Clone)]
pub(super) struct Stored<T> {
    pub(super) value: T,
    pub(super) version: Option<Version>,
    pub(super) modified: SystemTime,
}

pub(super) struct Threads<M> {
    pub(super) medium: Arc<M>,
    pub(super) lease: Option<Lease>,
    /// Senders to one thread take turns, since of those that race for its inbox only one wins.
    senders: Arc<[Mutex<()>; 256]>,
}

impl<M> Clone for Threads<M> {
    fn clone(&self) -> Self {
        Self { medium: self.medium.clone(), lease: self.lease, senders: self.senders.clone() }
    }
}

impl<M: Medium> Threads<M> {
    pub(super) async fn open(medium: M, lease: Option<Lease>) -> Result<Self, StorageError> {
        let key = Path::from("schema");
        let mut found = medium.get(&key).await?;
        if found.is_none() {
            medium.swap(&key, None, SCHEMA_VERSION.to_string().into()).await?;
            found = medium.get(&key).await?;
        }
        let version =
            found.and_then(|found| str::from_utf8(&found.bytes).ok()?.trim().parse().ok());
        check_schema(version.ok_or_else(|| failure("its `schema` object is missing or damaged"))?)?;
        let senders = Arc::new(std::array::from_fn(|_| Mutex::new(())));
        Ok(Self { medium: Arc::new(medium), lease, senders })
    }

    pub(super) async fn load<T: Default + DeserializeOwned>(
        &self,
        folder: &str,
        thread: &str,
    ) -> Result<Stored<T>, StorageError> {
        let key = format::key(folder, thread);
        Ok(match self.medium.get(&key).await? {
            Some(object) => Stored {
                value: format::decode(&key, &object.bytes)?,
                version: Some(object.version),
                modified: object.modified,
            },
            None => Stored { value: T::default(), version: None, modified: SystemTime::UNIX_EPOCH },
        })
    }

    async fn head(&self, thread: &str) -> Result<Head, StorageError> {
        Ok(self.load(HEADS, thread).await?.value)
    }

    /// Replaces the inbox unless it has changed since it was read, and says whether it did.
    pub(super) async fn save_inbox(
        &self,
        thread: &str,
        mut inbox: Stored<Inbox>,
    ) -> Result<bool, StorageError> {
        inbox.value.revision += 1;
        let (key, bytes) = (format::key(INBOXES, thread), format::encode(&inbox.value)?);
        Ok(self.medium.swap(&key, inbox.version.as_ref(), bytes).await?.is_some())
    }

    /// The inbox without what `head`, which must have been read first, has discarded.
    pub(super) async fn live_inbox(
        &self,
        thread: &str,
        head: &Head,
    ) -> Result<Stored<Inbox>, StorageError> {
        let mut inbox = self.load::<Inbox>(INBOXES, thread).await?;
        inbox.value.messages.retain(|posted| !head.discarded.contains(&posted.receipt));
        Ok(inbox)
    }

    pub(super) async fn last(&self, thread: &str) -> Result<Option<Entry>, StorageError> {
        let log = self.head(thread).await?.log;
        let newest = log.end.saturating_sub(1)..log.end;
        Ok(Parts::of(&*self.medium, thread).read(&log, newest).await?.pop())
    }

    pub(super) async fn read(
        &self,
        thread: &str,
        range: Range<u64>,
    ) -> Result<Vec<Entry>, StorageError> {
        Parts::of(&*self.medium, thread).read(&self.head(thread).await?.log, range).await
    }

    pub(super) async fn post(
        &self,
        thread: &str,
        Message { id, bytes }: Message,
    ) -> Result<(), StorageError> {
        let turn = usize::from(xxh3_64(thread.as_bytes()).to_le_bytes()[0]);
        let _turn = self.senders[turn].lock().await;
        let head = self.head(thread).await?;
        for _ in 0..MAX_RACES {
            let mut inbox = self.live_inbox(thread, &head).await?;
            if inbox.value.messages.iter().any(|posted| posted.id == id) {
                return Ok(());
            }
            inbox.value.messages.push(Posted {
                id,
                receipt: unique_name(),
                bytes: Bytes(bytes.clone()),
            });
            if self.save_inbox(thread, inbox).await? {
                return Ok(());
            }
        }
        Err(contended())
    }

    pub(super) async fn inbox(&self, thread: &str) -> Result<Vec<Message>, StorageError> {
        let messages = self.live_inbox(thread, &self.head(thread).await?).await?.value.messages;
        Ok(messages
            .into_iter()
            .map(|posted| Message { id: posted.id, bytes: posted.bytes.0 })
            .collect())
    }

    pub(super) async fn summary(&self, thread: &str) -> Result<Option<Summary>, StorageError> {
        self.head(thread).await?.summary.map(|it| it.into_summary(thread)).transpose()
    }

    pub(super) async fn list(&self, query: &Query) -> Result<Vec<Listing>, StorageError> {
        let after = format::key(HEADS, query.after.as_deref().unwrap_or_default());
        let keys = self.medium.keys(&HEADS.into(), &after);
        let listings = keys.map_ok(|key| self.listing(key, query.filter)).try_buffered(CONCURRENCY);
        listings.try_filter_map(|listing| ready(Ok(listing))).take(query.limit).try_collect().await
    }

    async fn listing(&self, key: Path, filter: Filter) -> Result<Option<Listing>, StorageError> {
        let Some(thread) = format::thread_of(&key) else { return Ok(None) };
        let mut head = self.head(&thread).await?;
        let Some(summary) = head.summary.take() else { return Ok(None) };
        let listing = summary.into_listing(thread.into_bytes())?;
        // The inbox is read only if it decides the matter.
        let admitted = filter.admits(&listing.summary, false)
            || filter.admits(&listing.summary, true)
                && !self.live_inbox(&listing.id, &head).await?.value.messages.is_empty();
        Ok(admitted.then_some(listing))
    }
}
