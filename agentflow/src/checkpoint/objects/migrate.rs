//! The migration from schema 1: every head and inbox is written again, in a form that the writers
//! of schema 1 cannot read, and so cannot replace. Parts stay as they are.
//!
//! Either form is read, so a migration can stop anywhere, and any number can run at once.

use super::{
    CONCURRENCY, Medium,
    format::{self, HEADS, INBOXES, Inbox},
    threads::{MAX_RACES, Threads, contended},
};
use crate::checkpoint::{
    StorageError,
    support::{Schema, failure},
};
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use std::sync::atomic::Ordering;

const SCHEMA: &str = "schema";

/// Has the last key that is known to be migrated, or [`DONE`].
const PROGRESS: &str = "migrated";
const DONE: &str = "all";

/// After so many objects, progress is saved.
const STRIDE: usize = 128;

/// Refuses a newer schema, and gives storage that has none the present one.
pub(super) async fn check_schema(medium: &impl Medium) -> Result<(), StorageError> {
    let key = Path::from(SCHEMA);
    let mut found = medium.get(&key).await?;
    if found.is_none() {
        medium.swap(&key, None, "2".into()).await?;
        found = medium.get(&key).await?;
    }
    let version = found.and_then(|found| str::from_utf8(&found.bytes).ok()?.trim().parse().ok());
    Schema::numbered(version.ok_or_else(|| failure("its `schema` object is missing or damaged"))?)
        .map(drop)
}

impl<M: Medium> Threads<M> {
    pub(super) async fn migrate(&self) -> Result<(), StorageError> {
        let is_migrated = || self.local.is_migrated.load(Ordering::Acquire);
        if is_migrated() {
            return Ok(());
        }
        let _alone = self.local.migrating.lock().await;
        if is_migrated() {
            return Ok(());
        }
        let progress =
            self.medium.get(&PROGRESS.into()).await?.map(|it| it.bytes).unwrap_or_default();
        if progress != DONE.as_bytes() {
            self.advance(SCHEMA, "2", |found| found.trim() == "1").await?;
            let after = Path::from(&*String::from_utf8_lossy(&progress));
            // In the order of their keys. An inbox that has a head is refused by that too.
            self.migrate_folder(INBOXES, &after).await?;
            self.migrate_folder(HEADS, &after).await?;
            self.advance(PROGRESS, DONE, |found| found != DONE).await?;
        }
        self.local.is_migrated.store(true, Ordering::Release);
        Ok(())
    }

    async fn migrate_folder(&self, name: &str, after: &Path) -> Result<(), StorageError> {
        let folder = Path::from(name);
        let keys = self.medium.keys(&folder, after.max(&folder));
        let mut strides = keys
            .map_ok(|key| self.migrate_object(name, key))
            .try_buffered(CONCURRENCY)
            .chunks(STRIDE);
        while let Some(stride) = strides.next().await {
            let done = stride.into_iter().collect::<Result<Vec<_>, _>>()?;
            if let Some(last) = done.get(STRIDE - 1).map(Path::as_ref) {
                self.advance(PROGRESS, last, |found| found != DONE && found < last).await?;
            }
        }
        Ok(())
    }

    async fn migrate_object(&self, folder: &str, key: Path) -> Result<Path, StorageError> {
        let Some(thread) = format::thread_of(folder, &key) else { return Ok(key) };
        for _ in 0..MAX_RACES {
            // No writer can read a damaged object, and it must not keep other threads from running.
            let is_done = if folder == HEADS {
                match self.try_load(HEADS, &thread).await? {
                    Ok(mut head) if head.is_old => self.save_unclaimed(&thread, &mut head).await?,
                    _ => true,
                }
            } else {
                match self.try_load::<Inbox>(INBOXES, &thread).await? {
                    Ok(mut inbox) if inbox.is_old => self.save_inbox(&thread, &mut inbox).await?,
                    _ => true,
                }
            };
            if is_done {
                return Ok(key);
            }
        }
        Err(contended())
    }

    /// Writes `text` to an object that is missing, or whose text `is_behind`.
    async fn advance(
        &self,
        key: &str,
        text: &str,
        is_behind: impl Fn(&str) -> bool,
    ) -> Result<(), StorageError> {
        let key = Path::from(key);
        for _ in 0..MAX_RACES {
            let found = self.medium.get(&key).await?;
            if found.as_ref().is_some_and(|it| !is_behind(&String::from_utf8_lossy(&it.bytes)))
                || self
                    .medium
                    .swap(&key, found.as_ref().map(|it| &it.version), text.into())
                    .await?
                    .is_some()
            {
                return Ok(());
            }
        }
        Err(contended())
    }
}
