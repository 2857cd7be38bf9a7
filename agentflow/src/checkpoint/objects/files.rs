//! A folder on a local disk.

use super::{Medium, Objects, Version, checkpointer_by_objects, format::Holder, threads::Threads};
use crate::checkpoint::{
    StorageError,
    support::{
        blocking, cannot_open, explain,
        presence::{Presence, create_private_folder},
        transient,
    },
    watchers::Watchers,
};
use futures_util::{
    StreamExt, TryFutureExt, TryStreamExt,
    stream::{self, BoxStream},
};
use object_store::{ObjectStore, PutMode, local::LocalFileSystem, path::Path};
use std::{
    fmt,
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};
use tokio::{runtime::Handle, sync::Semaphore};
use xxhash_rust::xxh3::xxh3_128;

/// How long a write waits for another to the same file.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// Each write takes two of tokio's blocking threads, which must never all be waiting for a second.
static WRITE_SLOTS: Semaphore = Semaphore::const_new(32);

/// Keeps threads as files in a folder, which the processes of one machine can share.
///
/// Every step is synced before it counts. `Sqlite` is faster, and lists threads by an index.
#[derive(Clone)]
pub struct Files(Objects<Folder>);

impl Files {
    /// Keeps threads in `folder/agentflow`, which it creates so that only its owner can read it.
    ///
    /// The folder must be on a local disk.
    pub async fn open(folder: impl AsRef<std::path::Path>) -> Result<Self, StorageError> {
        let folder = folder.as_ref();
        let root = folder.join("agentflow");
        let threads = blocking(|| Folder::open(root)).and_then(|medium| {
            let watchers = Watchers::of_path(&medium.root);
            Threads::open(medium, watchers)
        });
        let explained = |error| cannot_open(format_args!("the folder {}", folder.display()), error);
        let threads = threads.await.map_err(explained)?;
        let medium = threads.medium.clone();
        Ok(Self(Objects::new(threads, medium, None)))
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Files").field(&self.0.threads.medium.root).finish()
    }
}

checkpointer_by_objects!(Files);

struct Folder {
    root: PathBuf,
    store: LocalFileSystem,
    presence: Arc<Presence>,
}

fn io_failure(error: io::Error) -> StorageError {
    explain("Files", &error, false)
}

impl Folder {
    fn open(root: PathBuf) -> Result<Self, StorageError> {
        let root = std::path::absolute(root).map_err(io_failure)?;
        create_synced_folder(&root).map_err(io_failure)?;
        let root = root.canonicalize().map_err(io_failure)?;
        let presence = Arc::new(Presence::announce(root.join("runners")).map_err(io_failure)?);
        let store =
            LocalFileSystem::new_with_prefix(&root).map_err(Self::classify)?.with_fsync(true);
        Ok(Self { root, store, presence })
    }
}

/// `object_store` would create the folder readable by all.
fn create_synced_folder(folder: &std::path::Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_synced_folder(parent)?;
    create_private_folder(folder)?;
    if cfg!(unix) { File::open(parent)?.sync_all() } else { Ok(()) }
}

/// Locks the file at `path`, if it is still at the version `expected`.
fn lock_at(path: &std::path::Path, expected: &Version) -> Result<Option<File>, StorageError> {
    let started = Instant::now();
    let locked = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file.map_err(io_failure)?,
    };
    while let Err(error) = locked.try_lock() {
        match error {
            TryLockError::Error(error) => return Err(io_failure(error)),
            _ if started.elapsed() > LOCK_WAIT => {
                return Err(transient(format!("Files: {} is locked", path.display())));
            }
            _ => std::thread::sleep(Duration::from_micros(200)),
        }
    }
    // Read by path, since the file that we locked may have been replaced meanwhile.
    let current = fs::read(path).map_err(io_failure)?;
    Ok((Folder::version(&current, None)? == *expected).then_some(locked))
}

impl Medium for Folder {
    fn store(&self) -> &dyn ObjectStore {
        &self.store
    }

    fn classify(error: object_store::Error) -> StorageError {
        explain("Files", &error, false)
    }

    // A file's inode, time and size can all come round again, so its ETag does not serve.
    fn version(bytes: &[u8], _: Option<String>) -> Result<Version, StorageError> {
        Ok(format!("{:x}", xxh3_128(bytes)))
    }

    async fn swap(
        &self,
        key: &Path,
        expected: Option<&Version>,
        bytes: Vec<u8>,
    ) -> Result<Option<Version>, StorageError> {
        let slot = WRITE_SLOTS.acquire().await;
        let path = self.root.join(key.as_ref());
        let (store, key, expected) = (self.store.clone(), key.clone(), expected.cloned());
        // All in one blocking task, so that cancelling the call cannot unlock the file mid-write.
        blocking(move || {
            let _slot = slot;
            let (mode, _locked) = match &expected {
                Some(expected) => match lock_at(&path, expected)? {
                    Some(locked) => (PutMode::Overwrite, Some(locked)),
                    None => return Ok(None),
                },
                None => {
                    path.parent().map_or(Ok(()), create_synced_folder).map_err(io_failure)?;
                    (PutMode::Create, None)
                }
            };
            let version = Self::version(&bytes, None)?;
            match Handle::current().block_on(store.put_opts(&key, bytes.into(), mode.into())) {
                Err(object_store::Error::AlreadyExists { .. }) => return Ok(None),
                put => put.map_err(Self::classify)?,
            };
            // `object_store` takes no mode. Until now, the folders around the file have hidden it.
            #[cfg(unix)]
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
                .map_err(io_failure)?;
            Ok(Some(version))
        })
        .await
    }

    fn keys(&self, folder: &Path, after: &Path) -> BoxStream<'static, Result<Path, StorageError>> {
        let found = self.store.list_with_offset(Some(folder), after).map_ok(|meta| meta.location);
        let sorted = found.try_collect().map_err(Self::classify).map_ok(|mut keys: Vec<Path>| {
            keys.sort_unstable();
            stream::iter(keys).map(Ok)
        });
        sorted.try_flatten_stream().boxed()
    }

    fn runner(&self) -> Option<String> {
        Some(self.presence.name().to_owned())
    }

    async fn now(&self) -> Result<SystemTime, StorageError> {
        Ok(SystemTime::now())
    }

    async fn may_be_running(&self, holder: &Holder) -> Result<bool, StorageError> {
        let (presence, runner) = (self.presence.clone(), holder.runner.clone().unwrap_or_default());
        blocking(move || presence.finds_alive(&runner).map_err(io_failure)).await
    }
}
