//! The connections to one file: one that writes, and a few that read.

use super::{
    schema, setup,
    writer::{Durability, Writer},
};
use crate::{
    checkpoint::{
        StorageError, StorageErrorKind,
        support::{Schema, blocking, presence::Presence, transient},
        watchers::Watchers,
    },
    plumbing::lock,
};
use rusqlite::{Connection, ErrorCode};
use std::{
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};
use tokio::{runtime::Handle, sync::Semaphore};

const MAX_READERS: usize = 4;

/// Why work on a connection failed.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The work gave up before it changed anything, so the transaction around it can go on.
    Refused(StorageError),
    /// A statement failed, and the transaction must be rolled back.
    Sql(StorageError),
}

impl Failure {
    /// For a failure that comes after a change, which must then be rolled back.
    pub(super) fn undoing(self) -> Self {
        Self::Sql(self.into())
    }

    pub(super) fn kind(&self) -> StorageErrorKind {
        let (Self::Refused(error) | Self::Sql(error)) = self;
        error.kind()
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        use StorageErrorKind::{Other, Transient};
        let (kind, hint) = match error.sqlite_error_code() {
            Some(
                ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::FileLockingProtocolFailed,
            ) => (Transient, " by another connection"),
            Some(ErrorCode::SystemIoFailure) => (Other, " (the disk may be full, or failing)"),
            _ => (Other, ""),
        };
        Self::Sql(StorageError::new(kind, format!("SQLite: {error}{hint}")))
    }
}

impl From<StorageError> for Failure {
    fn from(error: StorageError) -> Self {
        Self::Refused(error)
    }
}

impl From<StorageErrorKind> for Failure {
    fn from(kind: StorageErrorKind) -> Self {
        Self::Refused(kind.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Refused(StorageError::new(StorageErrorKind::Other, error))
    }
}

impl From<Failure> for StorageError {
    fn from((Failure::Refused(error) | Failure::Sql(error)): Failure) -> Self {
        error
    }
}

pub(crate) struct Database {
    pub(super) path: PathBuf,
    pub(super) presence: Arc<Presence>,
    pub(super) watchers: Arc<Watchers>,
    /// Whether a thread is looking for other processes' writes.
    pub(super) is_polled: Mutex<bool>,
    is_migrated: AtomicBool,
    /// Taken only by `drop`.
    writer: Option<Arc<Writer>>,
    idle_readers: Mutex<Vec<Connection>>,
    reader_slots: Arc<Semaphore>,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        let path = setup::locate(path)?;
        let writer = Writer::new(setup::connect_writer(&path)?);
        let is_migrated = schema::version(&writer.connection())? == Schema::V2;
        let mut runners = path.clone().into_os_string();
        runners.push("-runners");
        Ok(Self {
            watchers: Watchers::of_path(&path),
            is_polled: Mutex::new(false),
            is_migrated: is_migrated.into(),
            path,
            presence: Arc::new(Presence::announce(runners.into())?),
            writer: Some(Arc::new(writer)),
            idle_readers: Mutex::default(),
            reader_slots: Arc::new(Semaphore::new(MAX_READERS)),
        })
    }

    pub(super) fn writer(&self) -> &Arc<Writer> {
        self.writer.as_ref().expect("the writer stays until the database is dropped")
    }

    /// Queues `work` at once, to run in a synced transaction. If it shares that transaction with
    /// work that fails, it is rolled back and run again.
    pub(crate) fn write<T, W>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, StorageError>> + use<T, W>
    where
        T: Send + 'static,
        W: FnMut(&Connection) -> Result<T, Failure> + Send + 'static,
    {
        self.writer().submit(Durability::Synced, work, |_: &T| ())
    }

    /// Runs `work` on a connection that does not wait for writers.
    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, StorageError> {
        let slot = self.reader_slots.clone().acquire_owned().await;
        let database = self.clone();
        blocking(move || {
            let _slot = slot;
            let idle = lock(&database.idle_readers).pop();
            let connection = idle.map_or_else(|| setup::connect(&database.path), Ok)?;
            let result = work(&connection);
            lock(&database.idle_readers).push(connection);
            Ok(result?)
        })
        .await
    }

    /// Runs `work` on one snapshot of the file, and tells it which schema that has.
    pub(super) async fn view<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection, Schema) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, StorageError> {
        let is_migrated = self.is_migrated.load(Ordering::Acquire);
        self.read(move |connection| {
            let snapshot = connection.unchecked_transaction()?;
            work(&snapshot, if is_migrated { Schema::V2 } else { schema::version(&snapshot)? })
        })
        .await
    }

    /// Brings the file to schema 2, in one transaction.
    pub(super) async fn migrate(&self) -> Result<(), StorageError> {
        if !self.is_migrated.load(Ordering::Acquire) {
            self.write(schema::migrate).await?;
            self.is_migrated.store(true, Ordering::Release);
        }
        Ok(())
    }

    pub(super) fn empty_wal(&self) -> Result<(), Failure> {
        let connection = self.writer().connection();
        if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            return Err(transient("SQLite: another connection is using the write-ahead log").into());
        }
        Ok(())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // The last connection to close copies the WAL into the database, and syncs.
        let connections = (std::mem::take(&mut *lock(&self.idle_readers)), self.writer.take());
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn_blocking(move || drop(connections));
        }
    }
}
