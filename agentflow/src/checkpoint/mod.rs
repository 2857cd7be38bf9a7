//! Where threads are kept.
//!
//! A back end stores opaque bytes. Replay, questions, history and the retrying of
//! [transient](StorageErrorKind::Transient) failures are written once, above it.

mod budget;
mod commit;
mod error;
mod listing;
mod memory;
mod message;
#[cfg(any(feature = "files", feature = "s3"))]
mod objects;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "redis")]
mod redis;
mod retry;
mod scan;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
mod summary;
#[cfg(any(
    feature = "files",
    feature = "postgres",
    feature = "redis",
    feature = "s3",
    feature = "sqlite"
))]
mod support;
mod watch;
mod watchers;

pub use commit::{Attachment, Claimed, Commit, Entry, Head};
pub use error::{StorageError, StorageErrorKind};
pub use listing::{Cursor, Listing, Order, Query};
pub use memory::Memory;
pub use message::{Message, Topic};
#[cfg(feature = "files")]
pub use objects::files::Files;
#[cfg(feature = "s3")]
pub use objects::s3::{S3, S3Builder};
#[cfg(feature = "postgres")]
pub use postgres::Postgres;
#[cfg(feature = "redis")]
pub use redis::Redis;
pub(crate) use retry::with_retries;
pub(crate) use scan::scan;
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use summary::{Amendment, Standing, Status, Summary, Ttl};
pub use watch::Watch;

use std::{future::Future, ops::Range, pin::Pin, sync::Arc};

/// The most bytes in a thread id. A back end takes any string of 1 to this many bytes.
pub const MAX_ID_BYTES: usize = 512;

/// The most bytes in the key of a label or of metadata, in a label's value, and in an owner's id.
pub const MAX_LABEL_BYTES: usize = 512;

/// The most bytes in one record or message.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// What a back end's methods return.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StorageError>> + Send + 'a>>;

/// Keeps an append-only log, a summary and an inbox for each thread. A write that returns `Ok` is
/// synced. Nothing but `claim`, `post`, `amend` and the methods of a [`Claim`] changes the storage.
pub trait Checkpointer: Send + Sync + 'static {
    /// Takes the sole right to write a thread's log, whether or not the thread exists.
    ///
    /// Fails with [`StorageErrorKind::Busy`], without waiting, while another claim is alive.
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed>;

    /// The summary and the newest record, or `None` if the thread has no log.
    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>>;

    /// The summary alone, or `None` if the thread has no log.
    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>>;

    /// All the records in `range` that exist, oldest first.
    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>>;

    /// The newest records in `range` that exist and together have at most `bytes`, oldest first.
    /// The newest is given whatever its size.
    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>>;

    /// The contents of an attachment, if the thread has it.
    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>>;

    /// Adds a message to the inbox, unless one with its id is there. Needs no claim and no log.
    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()>;

    /// The oldest messages of one topic that have not been discarded, in the order posted.
    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>>;

    /// Amends the summary, and gives it as it then is. Needs no claim, and undoes no commit that is
    /// made meanwhile. Gives `None`, and changes nothing, if the thread has no log.
    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>>;

    /// One page of the threads that have a log.
    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>>;

    /// Watches one thread, or with `None` all of them, from now on. By default that is a timer.
    ///
    /// The watch of one thread wakes when its standing changes, it gets or loses a message, its
    /// claim is given up, or it is deleted. That of all threads wakes when one may have become due,
    /// or was left `Running` with no claim.
    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        Box::pin(async move { Ok(Watch::every(watch::poll_period(thread))) })
    }
}

/// The sole right to write one thread.
///
/// A claim keeps itself alive without being polled, even while the caller's runtime is blocked.
/// Dropping it releases it, soon enough that the next [`Checkpointer::claim`] on the same
/// checkpointer succeeds. Once another runner has taken the thread over, every write fails with
/// [`StorageErrorKind::Lost`] and changes nothing.
pub trait Claim: Send + Sync + 'static {
    /// Makes these writes as one change.
    ///
    /// Fails with [`StorageErrorKind::Conflict`], and changes nothing, unless the first of its
    /// records is the next in the log. A thread with no log takes `discard` and `release`, and
    /// anything else only together with its first record and a standing.
    fn commit<'a>(&'a self, commit: &'a Commit) -> Pending<'a, ()>;

    /// Overwrites the existing record `first.seq`, then removes every record before it, and these
    /// attachments.
    fn trim<'a>(&'a self, first: Entry, attachments: &'a [u128]) -> Pending<'a, ()>;

    /// Removes the log, the inbox, the attachments and the summary. The next record is number 0.
    ///
    /// If `unless_posted` names a topic of which the inbox has a message, this fails with
    /// [`StorageErrorKind::Conflict`] and changes nothing.
    fn delete(&self, unless_posted: Option<Topic>) -> Pending<'_, ()>;

    /// Gives the thread up, so that any process can claim it as soon as this returns.
    fn release(&self) -> Pending<'_, ()>;

    /// Whether the claim is known to be lost, as after a renewal that was refused. It does no I/O.
    fn is_lost(&self) -> bool {
        false
    }
}

impl<C: Checkpointer + ?Sized> Checkpointer for Arc<C> {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        (**self).claim(thread)
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        (**self).head(thread)
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        (**self).summary(thread)
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        (**self).read(thread, range)
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        (**self).read_back(thread, range, bytes)
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        (**self).attachment(thread, id)
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        (**self).post(thread, message)
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        (**self).inbox(thread, topic, limit)
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        (**self).amend(thread, change)
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        (**self).list(query)
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        (**self).watch(thread)
    }
}
