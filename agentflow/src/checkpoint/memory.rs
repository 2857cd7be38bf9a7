use super::{
    Checkpointer, Claim, Entry, Listing, Message, Pending, Query, StorageError, StorageErrorKind,
    Summary,
};
use crate::plumbing::lock;
use std::{
    collections::BTreeMap,
    fmt,
    ops::{Bound, Range},
    sync::{Arc, Mutex, MutexGuard},
};

/// Keeps threads in this process, until the last clone is dropped. Clones share their threads.
#[derive(Clone, Default)]
pub struct Memory {
    // Each thread has a lock of its own, so runs do not contend. The map's is taken first.
    threads: Arc<Mutex<BTreeMap<String, Arc<Mutex<Stored>>>>>,
}

#[derive(Default)]
struct Stored {
    log: Vec<Entry>,
    inbox: Vec<Message>,
    summary: Option<Summary>,
    claimed: bool,
    /// Goes up at each release, which fences the claim that was released.
    generation: u64,
}

impl Stored {
    /// How many records come before `seq`.
    fn position(&self, seq: u64) -> usize {
        self.log.partition_point(|entry| entry.seq < seq)
    }
}

impl Memory {
    /// A checkpointer with no threads.
    pub fn new() -> Self {
        Self::default()
    }

    fn view<T: Default>(&self, thread: &str, look: impl FnOnce(&Stored) -> T) -> T {
        let stored = lock(&self.threads).get(thread).cloned();
        stored.map(|stored| look(&lock(&stored))).unwrap_or_default()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}

impl Checkpointer for Memory {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        Box::pin(async move {
            let mut threads = lock(&self.threads);
            let shared = threads.entry(thread.to_owned()).or_default();
            let mut stored = lock(shared);
            if std::mem::replace(&mut stored.claimed, true) {
                return Err(StorageErrorKind::Busy.into());
            }
            Ok(Box::new(MemoryClaim {
                memory: self.clone(),
                thread: thread.to_owned(),
                stored: shared.clone(),
                generation: stored.generation,
            }) as Box<dyn Claim>)
        })
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        Box::pin(async move { Ok(self.view(thread, |stored| stored.log.last().cloned())) })
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            Ok(self.view(thread, |stored| {
                let found = stored.position(range.start)..stored.position(range.end);
                stored.log.get(found).unwrap_or_default().to_vec()
            }))
        })
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut threads = lock(&self.threads);
            let inbox = &mut lock(threads.entry(thread.to_owned()).or_default()).inbox;
            if inbox.iter().all(|posted| posted.id != message.id) {
                inbox.push(message);
            }
            Ok(())
        })
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        Box::pin(async move { Ok(self.view(thread, |stored| stored.inbox.clone())) })
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        Box::pin(async move { Ok(self.view(thread, |stored| stored.summary.clone())) })
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(async move {
            let after = query.after.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
            let threads = lock(&self.threads);
            let listed =
                threads.range::<str, _>((after, Bound::Unbounded)).filter_map(|(id, stored)| {
                    let stored = lock(stored);
                    let summary = stored.summary.as_ref()?;
                    let admitted = query.filter.admits(summary, !stored.inbox.is_empty());
                    admitted.then(|| Listing { id: id.clone(), summary: summary.clone() })
                });
            Ok(listed.take(query.limit).collect())
        })
    }
}

struct MemoryClaim {
    memory: Memory,
    thread: String,
    stored: Arc<Mutex<Stored>>,
    generation: u64,
}

impl MemoryClaim {
    fn held(&self) -> Result<MutexGuard<'_, Stored>, StorageError> {
        let stored = lock(&self.stored);
        if stored.generation != self.generation {
            return Err(StorageErrorKind::Lost.into());
        }
        Ok(stored)
    }

    fn give_up(&self) {
        let mut threads = lock(&self.memory.threads);
        let Ok(mut stored) = self.held() else { return };
        stored.claimed = false;
        stored.generation += 1;
        if stored.log.is_empty() && stored.inbox.is_empty() {
            threads.remove(&self.thread);
        }
    }
}

impl Claim for MemoryClaim {
    fn append<'a>(&'a self, entry: Entry, summary: Option<&'a Summary>) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut stored = self.held()?;
            if entry.seq != stored.log.last().map_or(0, |last| last.seq + 1) {
                return Err(StorageErrorKind::Conflict.into());
            }
            stored.log.push(entry);
            if summary.is_some() {
                stored.summary = summary.cloned();
            }
            Ok(())
        })
    }

    fn discard<'a>(&'a self, messages: &'a [u64]) -> Pending<'a, ()> {
        Box::pin(async move {
            self.held()?.inbox.retain(|message| !messages.contains(&message.id));
            Ok(())
        })
    }

    fn trim(&self, first: Entry) -> Pending<'_, ()> {
        Box::pin(async move {
            let mut stored = self.held()?;
            let position = stored.position(first.seq);
            match stored.log.get_mut(position) {
                Some(entry) if entry.seq == first.seq => *entry = first,
                _ => return Err(StorageErrorKind::Conflict.into()),
            }
            stored.log.drain(..position);
            Ok(())
        })
    }

    fn delete(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            *self.held()? =
                Stored { claimed: true, generation: self.generation, ..Stored::default() };
            Ok(())
        })
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            self.give_up();
            Ok(())
        })
    }
}

impl Drop for MemoryClaim {
    fn drop(&mut self) {
        self.give_up();
    }
}
