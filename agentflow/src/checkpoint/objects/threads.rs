//! What needs no claim: reading, amending and listing.

use super::{
    CONCURRENCY, Medium, Version,
    format::{self, HEADS, Head, Holder, Versioned},
    log::Parts,
    migrate,
};
use crate::checkpoint::{
    self, Amendment, Entry, Listing, Order, Query, StorageError, Summary, Watch,
    support::{lease::Lease, sql::integer, ticket::Ticket, transient},
    watch::poll_period,
    watchers::Watchers,
};
use futures_util::TryStreamExt;
use object_store::path::Path;
use std::{
    ops::Range,
    sync::{Arc, atomic::AtomicBool},
    time::SystemTime,
};
use tokio::sync::{Mutex, MutexGuard, OnceCell};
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
    /// Whether it was read from an object of schema 1.
    pub(super) is_old: bool,
}

pub(super) struct Threads<M> {
    pub(super) medium: Arc<M>,
    pub(super) watchers: Arc<Watchers>,
    pub(super) local: Arc<Local>,
}

/// What the clones of a handle share.
pub(super) struct Local {
    /// Those who write one thread with no claim take turns, since of those that race only one wins.
    turns: [Mutex<()>; 256],
    pub(super) is_migrated: AtomicBool,
    pub(super) migrating: Mutex<()>,
}

impl<M> Clone for Threads<M> {
    fn clone(&self) -> Self {
        Self {
            medium: self.medium.clone(),
            watchers: self.watchers.clone(),
            local: self.local.clone(),
        }
    }
}

/// The storage's time, which is asked for once if at all.
pub(super) type Clock = OnceCell<SystemTime>;

impl<M: Medium> Threads<M> {
    pub(super) async fn open(medium: M, watchers: Arc<Watchers>) -> Result<Self, StorageError> {
        migrate::check_schema(&medium).await?;
        let turns = std::array::from_fn(|_| Mutex::new(()));
        let local = Local { turns, is_migrated: AtomicBool::new(false), migrating: Mutex::new(()) };
        Ok(Self { medium: Arc::new(medium), watchers, local: Arc::new(local) })
    }

    pub(super) async fn turn(&self, thread: &str) -> MutexGuard<'_, ()> {
        self.local.turns[usize::from(xxh3_64(thread.as_bytes()).to_le_bytes()[0])].lock().await
    }

    /// The inner error says that the object is damaged.
    pub(super) async fn try_load<T: Versioned>(
        &self,
        folder: &str,
        thread: &str,
    ) -> Result<Result<Stored<T>, StorageError>, StorageError> {
        let key = format::key(folder, thread);
        let Some(object) = self.medium.get(&key).await? else {
            let modified = SystemTime::UNIX_EPOCH;
            return Ok(Ok(Stored { value: T::default(), version: None, modified, is_old: false }));
        };
        let (version, modified) = (Some(object.version), object.modified);
        let decoded = T::decode(&key, &object.bytes);
        Ok(decoded.map(|(value, is_old)| Stored { value, version, modified, is_old }))
    }

    pub(super) async fn load<T: Versioned>(
        &self,
        folder: &str,
        thread: &str,
    ) -> Result<Stored<T>, StorageError> {
        self.try_load(folder, thread).await?
    }

    /// Replaces an object unless it has changed since it was read, and says whether it did.
    pub(super) async fn save<T: Versioned>(
        &self,
        folder: &str,
        thread: &str,
        stored: &mut Stored<T>,
    ) -> Result<bool, StorageError> {
        let (key, bytes) = (format::key(folder, thread), stored.value.encode()?);
        stored.version = self.medium.swap(&key, stored.version.as_ref(), bytes).await?;
        Ok(stored.version.is_some())
    }

    pub(super) async fn load_head(&self, thread: &str) -> Result<Head, StorageError> {
        Ok(self.load(HEADS, thread).await?.value)
    }

    /// Saves a head for someone who is not its holder, and so must not renew its lease.
    pub(super) async fn save_unclaimed(
        &self,
        thread: &str,
        head: &mut Stored<Head>,
    ) -> Result<bool, StorageError> {
        if let Some(holder) = &mut head.value.holder {
            holder.lease_millis =
                match self.lease_left(holder, head.modified, &Clock::new()).await? {
                    // A runner of schema 1 cannot give up a head that it can no longer read.
                    None if head.is_old => Some(Lease::DEFAULT.millis()),
                    left => left,
                };
        }
        head.value.revision += 1;
        self.save(HEADS, thread, head).await
    }

    async fn lease_left(
        &self,
        holder: &Holder,
        modified: SystemTime,
        clock: &Clock,
    ) -> Result<Option<i64>, StorageError> {
        let Some(lease) = holder.lease_millis else { return Ok(None) };
        let now = clock.get_or_try_init(|| self.medium.now()).await?;
        let spent = integer(now.duration_since(modified).unwrap_or_default().as_millis());
        Ok(Some(lease.saturating_sub(spent).max(0)))
    }

    /// Whether the holder of a head that was last written at `modified` is alive.
    pub(super) async fn finds_alive(
        &self,
        holder: &Holder,
        modified: SystemTime,
        clock: &Clock,
    ) -> Result<bool, StorageError> {
        Ok(self.lease_left(holder, modified, clock).await? != Some(0)
            && self.medium.may_be_running(holder).await?)
    }

    pub(super) fn parts(&self, thread: &str) -> Parts<'_, M> {
        Parts::of(&*self.medium, thread)
    }

    pub(super) async fn head(
        &self,
        thread: &str,
    ) -> Result<Option<checkpoint::Head>, StorageError> {
        self.public_head(thread, &self.load_head(thread).await?).await
    }

    pub(super) async fn public_head(
        &self,
        thread: &str,
        head: &Head,
    ) -> Result<Option<checkpoint::Head>, StorageError> {
        let last = self
            .parts(thread)
            .read(&head.log, head.log.end.saturating_sub(1)..head.log.end)
            .await?
            .pop();
        Ok(head
            .summary(thread)?
            .zip(last)
            .map(|(summary, last)| checkpoint::Head::new(summary, last)))
    }

    pub(super) async fn summary(&self, thread: &str) -> Result<Option<Summary>, StorageError> {
        self.load_head(thread).await?.summary(thread)
    }

    pub(super) async fn read(
        &self,
        thread: &str,
        range: Range<u64>,
    ) -> Result<Vec<Entry>, StorageError> {
        self.parts(thread).read(&self.load_head(thread).await?.log, range).await
    }

    pub(super) async fn read_back(
        &self,
        thread: &str,
        range: Range<u64>,
        bytes: usize,
    ) -> Result<Vec<Entry>, StorageError> {
        self.parts(thread).read_back(&self.load_head(thread).await?.log, range, bytes).await
    }

    pub(super) async fn attachment(
        &self,
        thread: &str,
        id: u128,
    ) -> Result<Option<Arc<[u8]>>, StorageError> {
        self.parts(thread).attachment(&self.load_head(thread).await?.log, id).await
    }

    pub(super) async fn amend(
        &self,
        thread: &str,
        change: &Amendment,
    ) -> Result<Option<Summary>, StorageError> {
        self.migrate().await?;
        let _turn = self.turn(thread).await;
        for _ in 0..MAX_RACES {
            let mut head = self.load::<Head>(HEADS, thread).await?;
            let Some(mut summary) = head.value.summary(thread)? else { return Ok(None) };
            summary.amend(change);
            head.value.summary = Some(summary.into());
            if self.save_unclaimed(thread, &mut head).await? {
                return head.value.summary(thread);
            }
        }
        Err(contended())
    }

    pub(super) async fn list(&self, query: &Query) -> Result<Vec<Listing>, StorageError> {
        let by_id = query.order == Order::Id;
        let after = query.after.as_ref().filter(|_| by_id).map_or("", |after| &after.id);
        let (keys, clock) =
            (self.medium.keys(&HEADS.into(), &format::key(HEADS, after)), Clock::new());
        let mut listings =
            keys.map_ok(|key| self.listing(key, query, &clock)).try_buffered(CONCURRENCY);
        let mut page = Vec::new();
        while !(by_id && page.len() == query.limit)
            && let Some(listing) = listings.try_next().await?
        {
            listing.into_iter().for_each(|listing| query.gather(&mut page, listing));
        }
        query.cut(&mut page);
        Ok(page)
    }

    async fn listing(
        &self,
        key: Path,
        query: &Query,
        clock: &Clock,
    ) -> Result<Option<Listing>, StorageError> {
        let Some(thread) = format::thread_of(HEADS, &key) else { return Ok(None) };
        let Stored { value: head, modified, .. } = self.load::<Head>(HEADS, &thread).await?;
        let Some(summary) = head.summary(&thread)? else { return Ok(None) };
        let listing = Listing::new(thread, summary);
        // The inbox is read only if it decides the matter.
        if !query.admits(&listing, false) {
            if !query.admits(&listing, !listing.summary.awaits.is_empty()) {
                return Ok(None);
            }
            let inbox = self.live_inbox(&listing.id, &head).await?.value;
            if !inbox.messages.iter().any(|posted| head.awaits(posted.topic)) {
                return Ok(None);
            }
        }
        if let Some(holder) =
            head.holder.filter(|it| query.unclaimed && !Ticket::was_dropped(&it.ticket))
            && self.finds_alive(&holder, modified, clock).await?
        {
            return Ok(None);
        }
        Ok(Some(listing))
    }

    /// Only the clock tells of other processes' writes.
    pub(super) fn watch(&self, thread: Option<&str>) -> Watch {
        self.watchers.watch(thread, poll_period(thread))
    }
}
