//! The way from a run to its stream, and the clock that stops while the reader is behind.

use crate::{codec::Payload, log::Segment, plumbing::lock};
use serde::Serialize;
use std::{borrow::Cow, fmt, ops::Deref, pin::Pin, sync::Mutex, time::Duration};
use tokio::{sync::Semaphore, time::Instant};

/// How many events a run may be ahead of its reader.
const BUFFER: usize = 32;

/// A node's name. It compares with strings, and with the graph's enum of nodes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct NodeName(pub(crate) Cow<'static, str>);

impl Deref for NodeName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for NodeName {
    fn eq(&self, name: &&str) -> bool {
        self.0 == *name
    }
}

impl fmt::Debug for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The task that an event comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The step, as its own graph or subgraph counts.
    pub step: u64,
    /// The task's node.
    pub node: NodeName,
    /// The task's place in its step, which tells a node's items apart.
    pub task: usize,
    /// The subgraphs that it runs in, outermost first. Empty in the graph itself.
    pub path: Vec<Segment>,
}

/// A moment in a task's life.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "phase", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Its first try begins.
    Started,
    /// A try failed, and another will follow.
    Retrying {
        /// The try that failed, counted from 1.
        attempt: u32,
        /// How it failed.
        error: String,
    },
    /// It has an update, which counts once the step is committed.
    Finished,
    /// It waits for an answer, a timer or a signal.
    Paused,
    /// It failed for good.
    Failed {
        /// How it failed.
        error: String,
    },
}

/// The events whose type does not depend on the run's state.
pub enum Report {
    Task(Origin, Phase),
    Custom(Origin, Payload),
    SubgraphUpdate(Origin, Payload),
    SubgraphValues(u64, Vec<Segment>, Payload),
}

#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub struct Wanted {
    pub updates: bool,
    pub values: bool,
    pub tasks: bool,
    pub custom: bool,
}

pub struct Tap {
    pub wanted: Wanted,
    pub deliver: Box<dyn Fn(Report) + Send + Sync>,
    room: Semaphore,
    stalls: Mutex<Stalls>,
}

#[derive(Default)]
struct Stalls {
    senders: usize,
    since: Option<Instant>,
    earlier: Duration,
}

/// One sender's wait for the reader.
struct Stall<'a>(&'a Mutex<Stalls>);

impl<'a> Stall<'a> {
    fn begin(stalls: &'a Mutex<Stalls>) -> Self {
        let mut held = lock(stalls);
        held.senders += 1;
        held.since.get_or_insert_with(Instant::now);
        Self(stalls)
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        let mut stalls = lock(self.0);
        stalls.senders -= 1;
        if stalls.senders == 0 {
            let stall = stalls.since.take().map_or(Duration::ZERO, |since| since.elapsed());
            stalls.earlier += stall;
        }
    }
}

impl Tap {
    pub fn new(wanted: Wanted, deliver: impl Fn(Report) + Send + Sync + 'static) -> Self {
        let (room, stalls) = (Semaphore::new(BUFFER), Mutex::default());
        Self { wanted, deliver: Box::new(deliver), room, stalls }
    }

    /// For a reader that takes every event as it comes.
    pub fn unbounded(wanted: Wanted, deliver: impl Fn(Report) + Send + Sync + 'static) -> Self {
        let tap = Self::new(wanted, deliver);
        tap.stop_waiting();
        tap
    }

    /// From now on no event waits for room.
    pub fn stop_waiting(&self) {
        self.room.close();
    }

    /// Waits for room for one event.
    pub async fn reserve(&self) {
        match self.room.try_acquire() {
            Ok(permit) => permit.forget(),
            // Boxed, so that a run which nobody watches does not carry this wait's size.
            Err(_) => Box::pin(self.wait_for_room()).await,
        }
    }

    async fn wait_for_room(&self) {
        let _stall = Stall::begin(&self.stalls);
        if let Ok(permit) = self.room.acquire().await {
            permit.forget();
        }
    }

    /// The reader has taken its `count`th event. Room is made half a buffer at a time, so that the
    /// run is not woken for each.
    pub fn make_room(&self, count: usize) {
        if count.is_multiple_of(BUFFER / 2) {
            self.room.add_permits(BUFFER / 2);
        }
    }

    pub async fn send(&self, report: Report) {
        self.reserve().await;
        (self.deliver)(report);
    }

    fn stalled(&self) -> Duration {
        let stalls = lock(&self.stalls);
        stalls.earlier + stalls.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// A timeout that does not count the time in which the run waited for its reader.
    pub async fn within<F: Future>(
        tap: Option<&Self>,
        limit: Duration,
        mut future: Pin<&mut F>,
    ) -> Option<F::Output> {
        let stalled = || tap.map_or(Duration::ZERO, Self::stalled);
        let (started, stalled_before) = (Instant::now(), stalled());
        let mut left = limit;
        loop {
            if let Ok(output) = tokio::time::timeout(left, future.as_mut()).await {
                return Some(output);
            }
            let spent = started.elapsed().saturating_sub(stalled() - stalled_before);
            left = limit.checked_sub(spent).filter(|left| !left.is_zero())?;
        }
    }
}
