//! The runs of this process: starting them, reading their events, and taking up those left behind.

pub mod feed;
pub mod followers;
mod narrator;
mod pump;
mod start;
mod waker;

pub use start::start;
pub use waker::keep_waking;

use super::{
    Hub, Limits,
    json::Raw,
    refusal::{Refusal, Reply},
    wire::run::RunRecord,
};
use crate::{
    ErrorKind, Question,
    checkpoint::{Status, Summary},
    plumbing::lock,
};
use axum::http::StatusCode;
use feed::Feed;
use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// How long an ended run keeps its events, for readers who are slow or reconnect.
const KEEP_ENDED: Duration = Duration::from_secs(60);

/// What keeping an ended run costs beyond its events and its state.
const OVERHEAD: usize = 4096;

/// A run in this process.
pub struct Live {
    pub thread: String,
    /// As it was when the run began.
    pub record: RunRecord,
    pub feed: Feed,
    pub cancel: CancellationToken,
    pub ending: SetOnce<Ending>,
    has_opened: AtomicBool,
}

impl Live {
    /// Whether the engine has taken the run. Until then it may still be refused.
    pub fn has_opened(&self) -> bool {
        self.has_opened.load(Ordering::Acquire)
    }
}

pub enum Ending {
    /// It is done, or it paused: the state, with the open questions.
    Values(Raw, Vec<Question>),
    Cancelled,
    Failed(Refusal),
    /// This process has let go of it for this reason, and the run is not over.
    Left(Refusal),
}

#[derive(Default)]
pub struct Runs(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    by_thread: HashMap<String, Arc<Live>>,
    /// Oldest first, each with when it ended and the bytes that it holds.
    ended: VecDeque<(Arc<Live>, Instant, usize)>,
    ended_bytes: usize,
}

pub fn busy(thread: &str) -> Refusal {
    let message = format_args!("the thread {thread:?} is busy; wait for its run, or cancel that");
    Refusal::conflict(ErrorKind::Busy, message)
}

impl Runs {
    pub fn on_thread(&self, thread: &str) -> Option<Arc<Live>> {
        lock(&self.0).by_thread.get(thread).cloned()
    }

    /// The run, if it is going on or has just ended.
    pub fn find(&self, thread: &str, id: Uuid) -> Option<Arc<Live>> {
        let registry = lock(&self.0);
        let ended = registry.ended.iter().rev().map(|(live, ..)| live);
        let mut known = registry.by_thread.get(thread).into_iter().chain(ended);
        known.find(|live| live.record.id == id && live.thread == thread).cloned()
    }

    fn reserve(&self, thread: &str, record: RunRecord, limits: &Limits) -> Reply<Arc<Live>> {
        let by_thread = &mut lock(&self.0).by_thread;
        if by_thread.contains_key(thread) {
            return Err(busy(thread));
        }
        if by_thread.len() >= limits.runs {
            let message = format_args!("the server is at its limit of {} runs", limits.runs);
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "TooManyRuns", message));
        }
        let live = Arc::new(Live {
            thread: thread.to_owned(),
            record,
            feed: Feed::new(limits.stream_bytes),
            cancel: CancellationToken::new(),
            ending: SetOnce::new(),
            has_opened: AtomicBool::new(false),
        });
        by_thread.insert(thread.to_owned(), live.clone());
        Ok(live)
    }

    /// Frees the thread before any reader can see the end, so that its next request finds it free.
    fn release(&self, live: &Arc<Live>, ending: Ending, limits: &Limits) {
        let mut registry = lock(&self.0);
        registry.by_thread.remove(&live.thread);
        let bytes = live.feed.close() + OVERHEAD;
        let bytes = match &ending {
            Ending::Left(_) => None,
            Ending::Values(state, questions) => {
                let shown: usize = questions.iter().map(|it| it.payload.as_bytes().len()).sum();
                Some(bytes + state.get().len() + shown)
            }
            Ending::Cancelled | Ending::Failed(_) => Some(bytes),
        };
        _ = live.ending.set(ending);
        if let Some(bytes) = bytes {
            // Room is made first, so that the run's own readers can finish whatever its size.
            registry.forget(limits.ended_bytes.saturating_sub(bytes));
            registry.ended_bytes += bytes;
            registry.ended.push_back((live.clone(), Instant::now(), bytes));
        }
    }

    fn forget_old(&self) {
        lock(&self.0).forget(usize::MAX);
    }

    /// Forgets the ended runs that were deleted, alone or with their thread.
    pub fn forget_deleted(&self, is_deleted: impl Fn(&Live) -> bool) {
        let Registry { ended, ended_bytes, .. } = &mut *lock(&self.0);
        ended.retain(|(live, _, bytes)| {
            let is_deleted = is_deleted(live);
            if is_deleted {
                *ended_bytes -= bytes;
                live.feed.clear();
            }
            !is_deleted
        });
    }
}

impl Registry {
    fn forget(&mut self, keep_bytes: usize) {
        while let Some((live, _, bytes)) = self.ended.pop_front_if(|(_, ended_at, _)| {
            self.ended_bytes > keep_bytes || ended_at.elapsed() > KEEP_ENDED
        }) {
            self.ended_bytes -= bytes;
            live.feed.clear();
        }
    }
}

impl Hub {
    /// Refuses a thread that this process runs. A run that is cancelled or has made its last commit
    /// is waited for instead, since to its client it is over already.
    pub async fn expect_free(&self, thread: &str) -> Reply<()> {
        let Some(live) = self.runs.on_thread(thread) else { return Ok(()) };
        let is_running = |summary: Summary| summary.status == Status::Running;
        let is_ending = live.cancel.is_cancelled()
            || live.has_opened() && !self.catalog.summary(thread).await?.is_some_and(is_running);
        if !is_ending {
            return Err(busy(thread));
        }
        live.ending.wait().await;
        Ok(())
    }
}
