//! What the durable back ends share.
#![cfg_attr(
    not(all(feature = "files", feature = "postgres", feature = "redis", feature = "sqlite")),
    allow(dead_code, reason = "each back end uses only a part")
)]

pub(crate) mod background;
pub(crate) mod bytes;
pub(crate) mod columns;
pub(crate) mod keeper;
pub(crate) mod lease;
pub(crate) mod listener;
pub(crate) mod presence;
pub(crate) mod search;
pub(crate) mod sql;
pub(crate) mod ticket;
pub(crate) mod watching;

use super::{StorageError, StorageErrorKind};
use crate::plumbing::{causes, chained, random};
use std::{error::Error, fmt::Display};

/// A version of the tables, keys and objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schema {
    /// Read as it is, and migrated by the first write.
    V1 = 1,
    V2 = 2,
}

impl Schema {
    pub(crate) fn numbered(found: i64) -> Result<Self, StorageError> {
        match found {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(failure(format!(
                "the storage has schema version {found}, but this version of agentflow knows only \
                 versions 1 and 2; upgrade agentflow"
            ))),
        }
    }
}

/// An error that trying again will not cure.
pub(crate) fn failure(message: impl Into<String>) -> StorageError {
    StorageError::new(StorageErrorKind::Other, message.into())
}

/// An error that trying again may cure.
pub(crate) fn transient(message: impl Into<String>) -> StorageError {
    StorageError::new(StorageErrorKind::Transient, message.into())
}

/// A client library's error as ours, with the causes that its own message leaves out.
pub(crate) fn explain(server: &str, error: &(dyn Error + 'static), may_pass: bool) -> StorageError {
    let message =
        chained([server.to_owned()].into_iter().chain(causes(error).map(ToString::to_string)));
    if may_pass { transient(message) } else { failure(message) }
}

/// Says what could not be opened, and keeps the error's kind.
pub(crate) fn cannot_open(what: impl Display, error: StorageError) -> StorageError {
    StorageError::new(error.kind(), format!("cannot open {what}: {error}"))
}

pub(crate) fn unique_name() -> String {
    format!("{:032x}", random())
}

/// Runs work that waits for the disk, off the async workers.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StorageError> + Send + 'static,
) -> Result<T, StorageError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| failure(error.to_string()))?
}
