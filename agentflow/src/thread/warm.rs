//! The threads that an app ran last, kept so that their next call costs only what is new.
//!
//! An entry is put here only after all its records have landed and its claim is given up. It is
//! taken out by the next claim, and used only if the log still ends in its last record.

use super::steps::Typed;
use crate::{
    log::{OpenThread, Record},
    plumbing::lock,
    state::Durable,
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

/// What an entry takes beyond its stored size.
const OVERHEAD: usize = 2048;

pub struct Warm<S> {
    limit: usize,
    kept: Mutex<Kept<S>>,
}

struct Kept<S> {
    entries: HashMap<Arc<str>, Entry<S>>,
    /// The ids, by when they were put here.
    order: BTreeMap<u64, Arc<str>>,
    bytes: usize,
}

struct Entry<S> {
    thread: OpenThread,
    typed: Typed<Arc<S>>,
    turn: u64,
    bytes: usize,
}

impl<S> Kept<S> {
    fn remove(&mut self, id: &str) -> Option<Entry<S>> {
        let entry = self.entries.remove(id)?;
        self.order.remove(&entry.turn);
        self.bytes -= entry.bytes;
        Some(entry)
    }
}

impl<S> Warm<S> {
    pub fn new(limit: usize) -> Self {
        let kept = Kept { entries: HashMap::new(), order: BTreeMap::new(), bytes: 0 };
        Self { limit, kept: Mutex::new(kept) }
    }

    pub fn forget(&self, id: &str) {
        let _dropped_unlocked = lock(&self.kept).remove(id);
    }

    pub fn put(&self, id: &Arc<str>, mut thread: OpenThread, typed: Typed<Arc<S>>) {
        let bytes = thread.budget().stored_size() + OVERHEAD;
        if bytes > self.limit {
            return;
        }
        // Declared first, so that states are dropped once the lock is free.
        let mut evicted = Vec::new();
        let mut kept = lock(&self.kept);
        evicted.extend(kept.remove(id));
        while kept.bytes + bytes > self.limit
            && let Some(oldest) = kept.order.values().next().cloned()
        {
            evicted.extend(kept.remove(&oldest));
        }
        let turn = kept.order.last_key_value().map_or(0, |(turn, _)| turn + 1);
        kept.order.insert(turn, id.clone());
        kept.entries.insert(id.clone(), Entry { thread, typed, turn, bytes });
        kept.bytes += bytes;
    }
}

impl<S: Durable> Warm<S> {
    /// The thread as a load would give it, if it is here, `last` is its last record, and no caller
    /// still holds its state.
    pub fn take(&self, id: &str, last: &Record) -> Option<(OpenThread, Typed<S>)> {
        let Entry { thread, typed, .. } = lock(&self.kept).remove(id)?;
        let Typed { state, effects, needs_base } = typed;
        let mut state = Arc::try_unwrap(state).ok().filter(|_| thread.is_current(last))?;
        state.reset_unstored();
        Some((thread, Typed { state, effects, needs_base }))
    }
}
