//! Creating the file, and connecting to it.

use super::{Failure, schema};
use crate::{
    checkpoint::{
        StorageErrorKind,
        support::{failure, presence::private_file},
    },
    plumbing::lock,
};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use std::{
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

/// How long one statement waits for another process's lock before it fails as transient.
const LOCK_WAIT: Duration = Duration::from_millis(500);

/// How long opening waits for another process that is setting the same file up.
const SETUP_WAIT: Duration = Duration::from_secs(10);

// The default limit lets the WAL reach 4 MB. `fullfsync` matters on macOS, where `fsync` stops
// short of the disk.
const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 200;
    PRAGMA journal_size_limit = 16777216;
    PRAGMA cache_size = -16384;";

/// Creates the file if it is missing, and gives the one path that all its aliases lead to.
pub(super) fn locate(path: &Path) -> Result<PathBuf, Failure> {
    // Closing a file drops all of the process's SQLite locks on it, so nobody may connect to the
    // new file until it is closed.
    static CREATING: Mutex<()> = Mutex::new(());

    if path == Path::new(":memory:") {
        return Err(failure("it must be a file; use `Memory` to keep threads in memory").into());
    }
    let _alone = lock(&CREATING);
    if !path.try_exists()? {
        // SQLite gives its other files the permissions of this one.
        private_file().open(path)?;
    }
    if path.is_dir() {
        return Err(failure("it is a folder").into());
    }
    Ok(path.canonicalize()?)
}

pub(super) fn connect(path: &Path) -> Result<Connection, Failure> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub(super) fn connect_writer(path: &Path) -> Result<Connection, Failure> {
    let mut connection = connect(path)?;
    let started = Instant::now();
    loop {
        match prepare(&mut connection) {
            // A change of journal mode does not wait for locks by itself.
            Err(error)
                if error.kind() == StorageErrorKind::Transient
                    && started.elapsed() < SETUP_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result.map(|()| connection),
        }
    }
}

fn prepare(connection: &mut Connection) -> Result<(), Failure> {
    let ready = schema::find(connection)?.is_some();
    let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode != "wal" {
        return Err(failure("its file system does not support SQLite's WAL mode").into());
    }
    connection.execute_batch(WRITER_SETTINGS)?;
    if ready {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if schema::find(&transaction)?.is_none() {
        schema::create(&transaction)?;
    }
    Ok(transaction.commit()?)
}
