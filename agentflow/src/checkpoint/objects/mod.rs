//! Threads as objects, in a folder or a bucket.
//!
//! Each thread has a *head*: its claim, its summary, its newest records, and the names of the
//! immutable *parts* that hold the older ones. Every write replaces the head on the condition that
//! it has not changed, so one put both commits a step and fences it. The inbox is a second object,
//! so that senders do not race a busy runner.

#[cfg(feature = "files")]
pub(super) mod files;
mod format;
mod log;
#[cfg(feature = "s3")]
pub(super) mod s3;
mod threads;
mod writer;

use super::StorageError;
use format::Holder;
use futures_util::stream::BoxStream;
use object_store::{ObjectStore, ObjectStoreExt, path::Path};
use std::time::SystemTime;

/// How many requests one call keeps in flight.
const CONCURRENCY: usize = 16;

/// Tells one content of an object from any other.
type Version = String;

/// An object as it was read.
struct Object {
    bytes: Vec<u8>,
    version: Version,
    /// By the storage's clock.
    modified: SystemTime,
}

/// What differs between a folder and a bucket.
trait Medium: Send + Sync + 'static {
    fn store(&self) -> &dyn ObjectStore;

    fn classify(error: object_store::Error) -> StorageError;

    fn version(bytes: &[u8], e_tag: Option<String>) -> Result<Version, StorageError>;

    /// Writes an object if it is at the version `expected`, or is absent as expected. Gives the
    /// new version, or `None` if another writer came first.
    fn swap(
        &self,
        key: &Path,
        expected: Option<&Version>,
        bytes: Vec<u8>,
    ) -> impl Future<Output = Result<Option<Version>, StorageError>> + Send;

    /// The keys in `folder` that come after `after`, in order.
    fn keys(&self, folder: &Path, after: &Path) -> BoxStream<'static, Result<Path, StorageError>>;

    /// The name of this handle's lock file, where runners have one.
    fn runner(&self) -> Option<String>;

    /// Whether the runner that last wrote a head at `modified` is still alive.
    fn finds_alive(
        &self,
        holder: &Holder,
        modified: SystemTime,
    ) -> impl Future<Output = Result<bool, StorageError>> + Send;

    fn get(&self, key: &Path) -> impl Future<Output = Result<Option<Object>, StorageError>> + Send {
        async move {
            let found = match self.store().get(key).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(None),
                found => found.map_err(Self::classify)?,
            };
            let (e_tag, modified) = (found.meta.e_tag.clone(), found.meta.last_modified.into());
            let bytes: Vec<u8> = found.bytes().await.map_err(Self::classify)?.into();
            Ok(Some(Object { version: Self::version(&bytes, e_tag)?, bytes, modified }))
        }
    }
}

/// Implements `Checkpointer` for a public type, by its field `threads`.
macro_rules! checkpointer_by_threads {
    ($name:ty) => {
        const _: () = {
            use $crate::checkpoint::{
                Checkpointer, Claim, Entry, Listing, Message, Pending, Query, Summary,
            };

            impl Checkpointer for $name {
                fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
                    self.threads.claim(thread)
                }

                fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
                    Box::pin(self.threads.last(thread))
                }

                fn read<'a>(
                    &'a self,
                    thread: &'a str,
                    range: std::ops::Range<u64>,
                ) -> Pending<'a, Vec<Entry>> {
                    Box::pin(self.threads.read(thread, range))
                }

                fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
                    Box::pin(self.threads.post(thread, message))
                }

                fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
                    Box::pin(self.threads.inbox(thread))
                }

                fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
                    Box::pin(self.threads.summary(thread))
                }

                fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
                    Box::pin(self.threads.list(query))
                }
            }
        };
    };
}
use checkpointer_by_threads;
