//! What the durable back ends share.

pub(crate) mod columns;
pub(crate) mod presence;
pub(crate) mod sql;
pub(crate) mod ticket;

use super::{StorageError, StorageErrorKind};
use std::{
    fmt::Display,
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, PoisonError},
};

/// The version of the tables, keys and objects that this code reads and writes.
pub(crate) const SCHEMA_VERSION: i64 = 1;

pub(crate) fn check_schema(found: i64) -> Result<(), StorageError> {
    if found == SCHEMA_VERSION {
        return Ok(());
    }
    Err(failure(format!(
        "the storage has schema version {found}, but this version of agentflow knows only \
         version {SCHEMA_VERSION}; upgrade agentflow"
    )))
}

/// An error that trying again will not cure.
pub(crate) fn failure(message: impl Into<String>) -> StorageError {
    StorageError::new(StorageErrorKind::Other, message.into())
}

/// Says what could not be opened, and keeps the error's kind.
pub(crate) fn cannot_open(what: impl Display, error: StorageError) -> StorageError {
    StorageError::new(error.kind(), format!("cannot open {what}: {error}"))
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A name that no other call, in any process, returns. It is not a secret.
pub(crate) fn unique_name() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}

/// Runs work that waits for the disk, off the async workers.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StorageError> + Send + 'static,
) -> Result<T, StorageError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| failure(error.to_string()))?
}
