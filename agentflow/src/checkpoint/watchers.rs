//! Who in this process watches which thread of one storage.

use super::{Status, Summary};
use crate::plumbing::lock;
use futures_util::{Stream, stream};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};
use tokio::sync::watch;
use xxhash_rust::xxh3::xxh3_64;

/// Stands for a thread in a notice, which others than the thread's readers may hear.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(pub(super) u64);

impl Key {
    pub(super) fn of(thread: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(thread.as_ref()))
    }
}

/// Whom a change to a thread concerns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// Those who watch that thread.
    Thread,
    /// Those who watch all threads too.
    All,
}

impl Audience {
    /// That of a change which leaves a thread like this.
    pub(super) fn of(summary: Option<&Summary>, has_awaited_message: bool, released: bool) -> Self {
        let needs_runner =
            |it: &Summary| it.wake_at.is_some() || released && it.status == Status::Running;
        if has_awaited_message || summary.is_some_and(needs_runner) {
            Self::All
        } else {
            Self::Thread
        }
    }
}

/// The watches of each thread, and under `None` those of all threads.
#[derive(Default)]
pub(super) struct Watchers(pub(super) Mutex<HashMap<Option<Key>, watch::Sender<()>>>);

impl Watchers {
    /// Has an item after each wake from now on.
    pub(super) fn subscribe(
        self: &Arc<Self>,
        thread: Option<&str>,
    ) -> impl Stream<Item = ()> + Send + use<> {
        let key = thread.map(Key::of);
        let wakes = Some(lock(&self.0).entry(key).or_default().subscribe());
        stream::unfold(Subscription { watchers: self.clone(), key, wakes }, async |mut it| {
            it.wakes.as_mut()?.changed().await.ok()?;
            Some(((), it))
        })
    }

    pub(super) fn wake(&self, thread: Key, audience: Audience) {
        let watches = lock(&self.0);
        let all = watches.get(&None).filter(|_| audience == Audience::All);
        watches.get(&Some(thread)).into_iter().chain(all).for_each(|it| it.send_replace(()));
    }
}

struct Subscription {
    watchers: Arc<Watchers>,
    key: Option<Key>,
    /// Taken only by `drop`.
    wakes: Option<watch::Receiver<()>>,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut watches = lock(&self.watchers.0);
        self.wakes = None;
        if watches.get(&self.key).is_some_and(watch::Sender::is_closed) {
            watches.remove(&self.key);
        }
    }
}
