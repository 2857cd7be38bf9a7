//! Any back end, named by one string that can be handed to another process.

use agentflow::checkpoint::{Checkpointer, Files, Sqlite, StorageError};
use std::{path::Path, sync::Arc, time::Duration};

/// The lease of every networked back end in tests.
pub const LEASE: Duration = Duration::from_secs(2);

/// `sqlite:PATH`, `files:PATH`, a Postgres or Redis URL, or the `http` URL of an S3 server.
#[derive(Clone, Debug)]
pub struct Place(pub String);

impl Place {
    /// A database in this folder.
    pub fn sqlite(folder: impl AsRef<Path>) -> Self {
        Self(format!("sqlite:{}", folder.as_ref().join("runs.db").display()))
    }

    /// Files in this folder.
    pub fn files(folder: impl AsRef<Path>) -> Self {
        Self(format!("files:{}", folder.as_ref().display()))
    }

    /// Whether a dead runner is known by its lock, rather than by its lease.
    pub fn is_local(&self) -> bool {
        !self.0.contains("://")
    }

    /// A new handle.
    pub async fn try_open(&self) -> Result<Arc<dyn Checkpointer>, StorageError> {
        #[cfg(feature = "servers")]
        use agentflow::checkpoint::{Postgres, Redis};

        Ok(match self.0.split_once(':') {
            Some(("sqlite", path)) => Arc::new(Sqlite::open(path).await?),
            Some(("files", path)) => Arc::new(Files::open(path).await?),
            #[cfg(feature = "servers")]
            Some(("postgres", _)) => Arc::new(Postgres::connect(&self.0).await?.with_lease(LEASE)),
            #[cfg(feature = "servers")]
            Some(("redis" | "rediss", _)) => {
                Arc::new(Redis::connect(&self.0).await?.with_lease(LEASE))
            }
            #[cfg(feature = "servers")]
            Some(("http", _)) => {
                Arc::new(crate::servers::bucket(&self.0).connect().await?.with_lease(LEASE))
            }
            _ => panic!("no back end for {self:?}"),
        })
    }

    /// A new handle, which must open.
    pub async fn open(&self) -> Arc<dyn Checkpointer> {
        self.try_open().await.unwrap_or_else(|error| panic!("{self:?}: {error}"))
    }

    /// The error from opening, which must fail.
    pub async fn refusal(&self) -> StorageError {
        self.try_open().await.err().unwrap_or_else(|| panic!("{self:?} opened"))
    }
}
