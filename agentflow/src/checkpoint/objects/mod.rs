//! Threads as objects, in a folder or a bucket.
//!
//! Each thread has a *head*: its claim, its summary, its newest records, and the names of the
//! immutable *parts* that hold the older ones. Every write replaces the head on the condition that
//! it has not changed, so one put both commits a step and fences it. The inbox is a second object,
//! so that senders do not race a busy runner.

mod attachments;
#[cfg(feature = "files")]
pub(super) mod files;
mod format;
mod inbox;
mod log;
mod migrate;
#[cfg(feature = "s3")]
pub(super) mod s3;
mod threads;
mod writer;

use super::{
    Claimed, StorageError,
    support::{
        keeper::Keeper,
        lease::{self, Lease},
        transient,
    },
};
use format::Holder;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use object_store::{ObjectStore, ObjectStoreExt, path::Path};
use std::{sync::Arc, time::SystemTime};
use threads::Threads;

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

    /// Whether the holder's process may be running, which only a lock file can rule out.
    fn may_be_running(
        &self,
        holder: &Holder,
    ) -> impl Future<Output = Result<bool, StorageError>> + Send;

    /// The time by the clock that dates objects.
    fn now(&self) -> impl Future<Output = Result<SystemTime, StorageError>> + Send;

    /// Writes an object under a key that has never been used.
    fn create(
        &self,
        key: &Path,
        bytes: Vec<u8>,
    ) -> impl Future<Output = Result<(), StorageError>> + Send {
        async move {
            let created = self.swap(key, None, bytes).await?;
            created
                .map(drop)
                .ok_or_else(|| transient(format!("the object {key} could not be created")))
        }
    }

    fn remove(&self, keys: Vec<Path>) -> impl Future<Output = Result<(), StorageError>> + Send {
        async move {
            let mut removals = self.store().delete_stream(stream::iter(keys).map(Ok).boxed());
            while let Some(removal) = removals.next().await {
                match removal {
                    Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(Self::classify(error)),
                }
            }
            Ok(())
        }
    }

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

/// A handle on a folder or a bucket.
struct Objects<M: Medium> {
    threads: Threads<M>,
    keeper: Arc<Keeper<Threads<M>>>,
    lease: Option<Lease>,
}

impl<M: Medium> Clone for Objects<M> {
    fn clone(&self) -> Self {
        Self { threads: self.threads.clone(), keeper: self.keeper.clone(), lease: self.lease }
    }
}

impl<M: Medium> Objects<M> {
    /// `upkeep` is the medium that renews and releases claims in the background.
    fn new(threads: Threads<M>, upkeep: Arc<M>, lease: Option<Lease>) -> Self {
        Self { keeper: Keeper::new(Threads { medium: upkeep, ..threads.clone() }), threads, lease }
    }

    async fn claim(&self, thread: &str) -> Result<Claimed, StorageError> {
        self.threads.migrate().await?;
        lease::claim(self.threads.clone(), &self.keeper, self.lease, thread).await
    }
}

/// Implements `Checkpointer` for a public type that wraps [`Objects`].
macro_rules! checkpointer_by_objects {
    ($name:ty) => {
        const _: () = {
            use std::{ops::Range, sync::Arc};
            use $crate::checkpoint::{
                Amendment, Checkpointer, Claimed, Entry, Head, Listing, Message, Pending, Query,
                Summary, Topic, Watch,
            };

            impl Checkpointer for $name {
                fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
                    Box::pin(self.0.claim(thread))
                }

                fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
                    Box::pin(self.0.threads.head(thread))
                }

                fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
                    Box::pin(self.0.threads.summary(thread))
                }

                fn read<'a>(
                    &'a self,
                    thread: &'a str,
                    range: Range<u64>,
                ) -> Pending<'a, Vec<Entry>> {
                    Box::pin(self.0.threads.read(thread, range))
                }

                fn read_back<'a>(
                    &'a self,
                    thread: &'a str,
                    range: Range<u64>,
                    bytes: usize,
                ) -> Pending<'a, Vec<Entry>> {
                    Box::pin(self.0.threads.read_back(thread, range, bytes))
                }

                fn attachment<'a>(
                    &'a self,
                    thread: &'a str,
                    id: u128,
                ) -> Pending<'a, Option<Arc<[u8]>>> {
                    Box::pin(self.0.threads.attachment(thread, id))
                }

                fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
                    Box::pin(self.0.threads.post(thread, message))
                }

                fn inbox<'a>(
                    &'a self,
                    thread: &'a str,
                    topic: Topic,
                    limit: usize,
                ) -> Pending<'a, Vec<Message>> {
                    Box::pin(self.0.threads.inbox(thread, topic, limit))
                }

                fn amend<'a>(
                    &'a self,
                    thread: &'a str,
                    change: &'a Amendment,
                ) -> Pending<'a, Option<Summary>> {
                    Box::pin(self.0.threads.amend(thread, change))
                }

                fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
                    Box::pin(self.0.threads.list(query))
                }

                fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
                    Box::pin(async move { Ok(self.0.threads.watch(thread)) })
                }
            }
        };
    };
}
use checkpointer_by_objects;
