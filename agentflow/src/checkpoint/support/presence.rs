//! Tells live runners from dead ones on one machine.
//!
//! Each handle keeps one file locked. The system unlocks it when the process ends, however it ends.

use super::unique_name;
use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io,
    path::{Path, PathBuf},
};

/// Options that create a file which only its owner can use.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates whatever is missing of a path, as folders that only their owner can use.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// One handle's locked file.
pub(crate) struct Presence {
    folder: PathBuf,
    name: String,
    _locked: File,
}

impl Presence {
    /// Adds a locked file to `folder`, and removes those of dead runners.
    pub(crate) fn announce(folder: PathBuf) -> io::Result<Self> {
        create_private_folder(&folder)?;
        let presence = loop {
            let name = unique_name();
            let file = private_file().open(folder.join(&name))?;
            file.lock()?;
            // Until it was locked, another runner could take the file for a dead one's.
            if folder.join(&name).try_exists()? {
                break Self { folder, name, _locked: file };
            }
        };
        for entry in fs::read_dir(&presence.folder)? {
            // Only tidying: a file that cannot be checked now is left for the next runner.
            let _ = presence.finds_alive(&entry?.file_name().to_string_lossy());
        }
        Ok(presence)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Whether the runner of this name is alive. Removes its lock file if not.
    pub(crate) fn finds_alive(&self, runner: &str) -> io::Result<bool> {
        // The name comes from storage, and must not lead to a file that is not ours.
        if runner.len() != self.name.len() || !runner.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(false);
        }
        let path = self.folder.join(runner);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            file => file?,
        };
        // Shared, so that two who look at once do not take each other for the runner.
        match file.try_lock_shared() {
            Ok(()) => {
                let _ = fs::remove_file(path);
                Ok(false)
            }
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(&self.name));
    }
}
