//! LangGraph's runs, each of which is a call on a thread. The log has their records and outcomes.
//! This process keeps only the events of those that it runs.

pub mod feed;
pub mod followers;
pub mod leash;
pub mod narrator;
pub mod outcome;
mod start;

pub use start::start;

use super::{
    Hub, Limits,
    json::Raw,
    refusal::{Refusal, Reply},
    threads::summary,
    wire::run::{Run, Settings},
};
use crate::{CallId, CallInfo, checkpoint::Listing};
use feed::Feed;
use followers::Followers;
use futures_util::{StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use leash::Cancels;
use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use tokio::sync::SetOnce;

/// How long an ended run keeps its events, for readers who are slow or reconnect.
const KEEP_ENDED: Duration = Duration::from_secs(60);

/// What keeping an ended run costs beyond its events and its result.
const OVERHEAD: usize = 4096;

/// What these locks guard is whole between calls.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A run in this process.
pub struct Live {
    pub thread: String,
    pub id: CallId,
    pub settings: Settings,
    pub feed: Feed,
    pub ending: SetOnce<Ending>,
}

pub enum Ending {
    /// It is over. The result is here if a client was waiting for it, and in the log in any case.
    Over(Option<Raw>),
    /// This process has let go of it, and only the log tells how it goes on.
    Left,
}

pub struct Runs {
    registry: Mutex<Registry>,
    pub followers: Followers,
    pub cancels: Cancels,
    limits: Limits,
}

#[derive(Default)]
struct Registry {
    by_id: HashMap<CallId, Arc<Live>>,
    /// Oldest first, each with when it ended and the bytes that it holds.
    ended: VecDeque<(Arc<Live>, Instant, usize)>,
    ended_bytes: usize,
}

impl Runs {
    pub fn new(limits: Limits) -> Self {
        let (registry, followers, cancels) = Default::default();
        Self { registry, followers, cancels, limits }
    }

    /// The run, if it is going on here or has just ended here.
    pub fn find(&self, thread: &str, id: CallId) -> Option<Arc<Live>> {
        lock(&self.registry).by_id.get(&id).filter(|live| live.thread == thread).cloned()
    }

    fn begin(&self, thread: &str, id: CallId, settings: Settings) -> Arc<Live> {
        let (thread, feed) = (thread.to_owned(), Feed::new(self.limits.stream_bytes));
        let live = Arc::new(Live { thread, id, settings, feed, ending: SetOnce::new() });
        lock(&self.registry).by_id.insert(id, live.clone());
        live
    }

    fn end(&self, live: &Arc<Live>, ending: Ending) {
        let mut registry = lock(&self.registry);
        let events = live.feed.close();
        match &ending {
            Ending::Left => registry.remove(live),
            Ending::Over(result) => {
                let bytes = OVERHEAD + events + result.as_ref().map_or(0, |it| it.get().len());
                // Room is made first, so that the run's own readers can finish whatever its size.
                registry.forget(self.limits.ended_bytes.saturating_sub(bytes));
                registry.ended_bytes += bytes;
                registry.ended.push_back((live.clone(), Instant::now(), bytes));
            }
        }
        _ = live.ending.set(ending);
    }

    pub fn forget_old(&self) {
        lock(&self.registry).forget(usize::MAX);
        self.followers.forget_gone();
    }

    /// Forgets the ended runs that were deleted, alone or with their thread.
    pub fn forget_deleted(&self, is_deleted: impl Fn(&Live) -> bool) {
        let Registry { by_id, ended, ended_bytes } = &mut *lock(&self.registry);
        ended.retain(|(live, _, bytes)| {
            let is_deleted = is_deleted(live);
            if is_deleted {
                *ended_bytes -= bytes;
                by_id.remove(&live.id);
                live.feed.clear();
            }
            !is_deleted
        });
    }
}

impl Registry {
    /// This process may have taken the same run up again already.
    fn remove(&mut self, live: &Arc<Live>) {
        if self.by_id.get(&live.id).is_some_and(|listed| Arc::ptr_eq(listed, live)) {
            self.by_id.remove(&live.id);
        }
    }

    fn forget(&mut self, keep_bytes: usize) {
        while let Some((live, _, bytes)) = self.ended.pop_front_if(|(_, ended_at, _)| {
            self.ended_bytes > keep_bytes || ended_at.elapsed() > KEEP_ENDED
        }) {
            self.ended_bytes -= bytes;
            self.remove(&live);
            live.feed.clear();
        }
    }
}

impl Hub {
    fn run_of(&self, found: &Listing, call: CallInfo) -> Run {
        Run::new(
            &found.id,
            call,
            self.host.graph_of(&found.summary).unwrap_or(&found.summary.graph),
        )
    }

    /// A thread's runs, newest first.
    pub fn runs_of<'a>(&'a self, found: &'a Listing) -> BoxStream<'a, Reply<Run>> {
        let calls = self.host.thread(&found.id).calls().err_into();
        let kept = calls.try_filter(|call| ready(!summary::is_deleted(&found.summary, call.id)));
        kept.map_ok(|call| self.run_of(found, call)).boxed()
    }

    pub async fn find_run(&self, found: &Listing, id: CallId) -> Reply<Run> {
        let call = self.host.thread(&found.id).call(id).await?;
        let call = call.filter(|_| !summary::is_deleted(&found.summary, id));
        let missing = || Refusal::not_found(format_args!("run {id} on the thread {:?}", found.id));
        Ok(self.run_of(found, call.ok_or_else(missing)?))
    }
}
