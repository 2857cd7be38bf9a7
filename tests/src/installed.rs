use std::{env, path::PathBuf};

/// A file that `script` puts in the cache folder.
pub fn installed(file: &str, script: &str) -> PathBuf {
    let default = || env::home_dir().expect("a home folder").join(".cache");
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(default, PathBuf::from);
    let path = cache.join("agentflow").join(file);
    assert!(path.exists(), "{} is missing; run {script}", path.display());
    path
}
