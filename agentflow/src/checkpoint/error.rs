use std::{error::Error, fmt, sync::Arc};

/// Why a back end refused or failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StorageErrorKind {
    /// Another runner holds the thread.
    Busy,
    /// Another runner has taken the thread over from this claim.
    Lost,
    /// The record is not the next in the log.
    Conflict,
    /// The same call may work later. A write may have landed all the same.
    Transient,
    /// Anything else: a full disk, a refused password, a damaged file.
    Other,
}

/// A back end's error.
#[derive(Clone, Debug)]
pub struct StorageError {
    kind: StorageErrorKind,
    cause: Option<Arc<dyn Error + Send + Sync>>,
}

impl StorageError {
    /// An error of this kind, with the message or error that explains it.
    pub fn new(kind: StorageErrorKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, cause: Some(cause.into().into()) }
    }

    /// What went wrong.
    pub fn kind(&self) -> StorageErrorKind {
        self.kind
    }
}

impl From<StorageErrorKind> for StorageError {
    fn from(kind: StorageErrorKind) -> Self {
        Self { kind, cause: None }
    }
}

impl fmt::Display for StorageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cause) = &self.cause {
            return cause.fmt(f);
        }
        f.write_str(match self.kind {
            StorageErrorKind::Busy => "another runner holds the thread",
            StorageErrorKind::Lost => "another runner has taken the thread over",
            StorageErrorKind::Conflict => "the record is not the next in the thread's log",
            StorageErrorKind::Transient => "the storage is unavailable for now",
            StorageErrorKind::Other => "the storage failed",
        })
    }
}

impl Error for StorageError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_ref()?.source()
    }
}
