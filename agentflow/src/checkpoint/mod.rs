//! Where threads are kept.
//!
//! A back end stores opaque bytes. Replay, questions, history and the retrying of
//! [transient](StorageErrorKind::Transient) failures are written once, above it.

mod error;
mod listing;
mod memory;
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
#[cfg(any(
    feature = "files",
    feature = "postgres",
    feature = "redis",
    feature = "s3",
    feature = "sqlite"
))]
mod support;

pub use error::{StorageError, StorageErrorKind};
pub use listing::{Filter, Listing, Query, Status, Summary};
pub use memory::Memory;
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

use std::{future::Future, ops::Range, pin::Pin, sync::Arc};

/// The most bytes in a thread id. A back end takes any string of 1 to this many bytes.
pub const MAX_ID_BYTES: usize = 512;

/// The most bytes in one record or message.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// What a back end's methods return.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StorageError>> + Send + 'a>>;

/// One record of a thread's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its place in the log, counted from 0 without gaps.
    pub seq: u64,
    /// Its contents.
    pub bytes: Arc<[u8]>,
}

/// One message in a thread's inbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Chosen at random by the sender.
    pub id: u64,
    /// Its contents.
    pub bytes: Arc<[u8]>,
}

/// Keeps an append-only log and an inbox for each thread. A write that returns `Ok` is synced.
pub trait Checkpointer: Send + Sync + 'static {
    /// Takes the sole right to write a thread's log, whether or not the thread exists.
    ///
    /// Fails with [`StorageErrorKind::Busy`], without waiting, while another claim is alive.
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>>;

    /// The newest record, or `None` if the thread has none.
    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>>;

    /// All the records in `range` that exist, oldest first.
    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>>;

    /// Adds a message to the inbox, unless one with its id is there. Needs no claim and no log.
    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()>;

    /// The messages that have not been discarded, in the order posted.
    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>>;

    /// The summary last appended, or `None` if the thread has no log.
    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>>;

    /// One page of the threads that have a log, in the byte order of their ids.
    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>>;
}

/// The sole right to write one thread.
///
/// A claim keeps itself alive without being polled. Dropping it releases it, soon enough that the
/// next [`Checkpointer::claim`] on the same checkpointer succeeds. Once another runner has taken
/// the thread over, every write fails with [`StorageErrorKind::Lost`] and changes nothing.
pub trait Claim: Send + Sync + 'static {
    /// Adds a record, and replaces the thread's summary if one is given, as one change.
    ///
    /// Fails with [`StorageErrorKind::Conflict`] unless `entry.seq` is the next in the log. The
    /// first record always comes with a summary; later ones only when it changes.
    fn append<'a>(&'a self, entry: Entry, summary: Option<&'a Summary>) -> Pending<'a, ()>;

    /// Removes these messages from the inbox, if they are there.
    fn discard<'a>(&'a self, messages: &'a [u64]) -> Pending<'a, ()>;

    /// Overwrites the existing record `first.seq`, then removes every record before it.
    fn trim(&self, first: Entry) -> Pending<'_, ()>;

    /// Removes the log, the inbox and the summary. The next record is number 0 again.
    fn delete(&self) -> Pending<'_, ()>;

    /// Gives the thread up, so that any process can claim it as soon as this returns.
    fn release(&self) -> Pending<'_, ()>;
}

impl<C: Checkpointer + ?Sized> Checkpointer for Arc<C> {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        (**self).claim(thread)
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        (**self).last(thread)
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        (**self).read(thread, range)
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        (**self).post(thread, message)
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        (**self).inbox(thread)
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        (**self).summary(thread)
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        (**self).list(query)
    }
}
