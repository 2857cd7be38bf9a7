mod stored;

use super::{
    Amendment, Checkpointer, Claim, Claimed, Commit, Entry, Head, Listing, Message, Order, Pending,
    Query, StorageError, StorageErrorKind, Summary, Topic, Watch,
    budget::Budget,
    watchers::{Key, Watchers},
};
use crate::plumbing::lock;
use std::{
    collections::BTreeMap,
    fmt,
    ops::{Bound, Range},
    sync::{Arc, Mutex, MutexGuard},
};
use stored::{Holder, Stored};

/// Keeps threads in this process, until the last clone is dropped. Clones share their threads.
#[derive(Clone, Default)]
pub struct Memory {
    // Each thread has a lock of its own, so runs do not contend. The map's is taken first.
    threads: Arc<Mutex<BTreeMap<String, Arc<Mutex<Stored>>>>>,
    watchers: Arc<Watchers>,
}

impl Memory {
    /// A checkpointer with no threads.
    pub fn new() -> Self {
        Self::default()
    }

    /// For tests of recovery: leaves a thread as if a runner had been killed while it held it.
    ///
    /// A claim that is alive is lost, and the next one reports [`Claimed::took_over`].
    pub fn kill_holder(&self, thread: &str) {
        let mut threads = lock(&self.threads);
        let mut stored = lock(threads.entry(thread.to_owned()).or_default());
        stored.holder = Holder::Killed;
        stored.generation += 1;
        self.announce(thread, &stored);
    }

    fn with<'a, T: Default>(
        &'a self,
        thread: &'a str,
        work: impl FnOnce(&mut Stored) -> T + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let stored = lock(&self.threads).get(thread).cloned();
            Ok(stored.map(|stored| work(&mut lock(&stored))).unwrap_or_default())
        })
    }

    fn announce(&self, thread: &str, stored: &Stored) {
        self.watchers.wake(Key::of(thread), stored.audience());
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}

impl Checkpointer for Memory {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        Box::pin(async move {
            let mut threads = lock(&self.threads);
            let shared = threads.entry(thread.to_owned()).or_default();
            let mut stored = lock(shared);
            let before = std::mem::replace(&mut stored.holder, Holder::Alive);
            if before == Holder::Alive {
                return Err(StorageErrorKind::Busy.into());
            }
            let claim = Box::new(MemoryClaim {
                memory: self.clone(),
                thread: thread.to_owned(),
                stored: shared.clone(),
                generation: stored.generation,
            });
            let took_over = before == Holder::Killed;
            Ok(Claimed::new(claim, stored.head(), !stored.inbox.is_empty(), took_over))
        })
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        self.with(thread, |stored| stored.head())
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        self.with(thread, |stored| stored.summary.clone())
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        self.with(thread, |stored| stored.records(range).to_vec())
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        self.with(thread, move |stored| {
            let (records, mut budget) = (stored.records(range), Budget::new(bytes));
            let fitting = records.iter().rev().take_while(|entry| budget.take(entry.bytes.len()));
            records[records.len() - fitting.count()..].to_vec()
        })
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        self.with(thread, move |stored| stored.attachments.get(&id).cloned())
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut threads = lock(&self.threads);
            let mut stored = lock(threads.entry(thread.to_owned()).or_default());
            stored.inbox.post(message);
            self.announce(thread, &stored);
            Ok(())
        })
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        self.with(thread, move |stored| stored.inbox.of(topic).take(limit).cloned().collect())
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        self.with(thread, |stored| {
            stored.summary.as_mut()?.amend(change);
            stored.summary.clone()
        })
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(async move {
            let by_id = query.order == Order::Id;
            let after = query.after.as_ref().filter(|_| by_id);
            let start = after.map_or(Bound::Unbounded, |after| Bound::Excluded(&*after.id));
            let mut page = Vec::new();
            for (id, stored) in lock(&self.threads).range::<str, _>((start, Bound::Unbounded)) {
                if by_id && page.len() == query.limit {
                    break;
                }
                let stored = lock(stored);
                if let Some(summary) = &stored.summary
                    && !(query.unclaimed && stored.holder == Holder::Alive)
                    && query.admits_parts(id, summary, stored.has_awaited_message())
                {
                    query.gather(&mut page, Listing::new(id, summary.clone()));
                }
            }
            query.cut(&mut page);
            Ok(page)
        })
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        Box::pin(async move { Ok(Watch::new(self.watchers.subscribe(thread))) })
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

    /// Makes a last commit, and gives the thread up.
    fn finish(&self, commit: &Commit) -> Result<(), StorageError> {
        let mut threads = lock(&self.memory.threads);
        let mut stored = self.held()?;
        stored.commit(commit)?;
        stored.holder = Holder::Nobody;
        stored.generation += 1;
        if stored.is_empty() {
            threads.remove(&self.thread);
        }
        self.memory.announce(&self.thread, &stored);
        Ok(())
    }

    fn give_up(&self) {
        // It fails only if there is nothing left to give up.
        let _ = self.finish(&Commit::default());
    }
}

impl Claim for MemoryClaim {
    fn commit<'a>(&'a self, commit: &'a Commit) -> Pending<'a, ()> {
        Box::pin(async move {
            if commit.release {
                return self.finish(commit);
            }
            let mut stored = self.held()?;
            stored.commit(commit)?;
            if commit.is_news() {
                self.memory.announce(&self.thread, &stored);
            }
            Ok(())
        })
    }

    fn trim<'a>(&'a self, first: Entry, attachments: &'a [u128]) -> Pending<'a, ()> {
        Box::pin(async move { self.held()?.trim(first, attachments) })
    }

    fn delete(&self, unless_posted: Option<Topic>) -> Pending<'_, ()> {
        Box::pin(async move {
            let mut stored = self.held()?;
            stored.delete(unless_posted)?;
            self.memory.announce(&self.thread, &stored);
            Ok(())
        })
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            self.give_up();
            Ok(())
        })
    }

    fn is_lost(&self) -> bool {
        self.held().is_err()
    }
}

impl Drop for MemoryClaim {
    fn drop(&mut self) {
        self.give_up();
    }
}
