//! Watches on storage that other processes write too.

use crate::{
    checkpoint::{Watch, watchers::Watchers},
    plumbing::lock,
};
use futures_util::{StreamExt, stream};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

/// How often a watch wakes unprompted. Nobody announces a runner's death, or a notice that is lost.
pub(crate) const SAFETY_TICK: Duration = Duration::from_secs(5);

/// Who is watching.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::checkpoint) struct Interest {
    pub(in crate::checkpoint) in_a_thread: bool,
    pub(in crate::checkpoint) in_all: bool,
}

impl Interest {
    pub(in crate::checkpoint) fn is_none(self) -> bool {
        self == Self::default()
    }

    /// Whether it has anyone that `other` has not.
    pub(in crate::checkpoint) fn exceeds(self, other: Self) -> bool {
        self.in_a_thread && !other.in_a_thread || self.in_all && !other.in_all
    }
}

impl Watchers {
    /// Those of a local file or folder, which all of this process's handles on it share.
    pub(in crate::checkpoint) fn of_path(path: &Path) -> Arc<Self> {
        static OPEN: Mutex<BTreeMap<PathBuf, Weak<Watchers>>> = Mutex::new(BTreeMap::new());

        let mut open = lock(&OPEN);
        open.retain(|_, watchers| watchers.strong_count() > 0);
        let watchers = open.get(path).and_then(Weak::upgrade).unwrap_or_default();
        open.insert(path.to_owned(), Arc::downgrade(&watchers));
        watchers
    }

    /// A watch that also wakes at each `tick`.
    pub(in crate::checkpoint) fn watch(
        self: &Arc<Self>,
        thread: Option<&str>,
        tick: Duration,
    ) -> Watch {
        let ticks = stream::repeat(tick).then(tokio::time::sleep);
        Watch::new(stream::select(self.subscribe(thread), ticks))
    }

    pub(in crate::checkpoint) fn interest(&self) -> Interest {
        let watches = lock(&self.0);
        let in_all = watches.contains_key(&None);
        Interest { in_a_thread: watches.len() > usize::from(in_all), in_all }
    }

    /// For when it is not known what has changed. Spares the watches of all threads unless `all`.
    pub(in crate::checkpoint) fn wake_each(&self, all: bool) {
        let watches = lock(&self.0);
        let chosen = watches.iter().filter(|(key, _)| all || key.is_some());
        chosen.for_each(|(_, watch)| watch.send_replace(()));
    }
}
