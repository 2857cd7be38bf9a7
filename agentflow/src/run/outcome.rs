use crate::{
    context::{NodeName, Question},
    log::{Wait, WaitsOn},
};
use serde::Serialize;
use std::time::SystemTime;

/// How a run on a thread ended, short of an error.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome<S> {
    /// Nothing is left to run. This is the final state.
    Done(S),
    /// The thread has more to do, later.
    Paused(Pause),
}

impl<S> Outcome<S> {
    /// The final state, if the run is done.
    pub fn done(self) -> Option<S> {
        match self {
            Self::Done(state) => Some(state),
            Self::Paused(_) => None,
        }
    }

    /// The pause, if the run is not done.
    pub fn paused(self) -> Option<Pause> {
        match self {
            Self::Done(_) => None,
            Self::Paused(pause) => Some(pause),
        }
    }
}

/// Where a thread stands still, and what it waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pause {
    /// Why.
    pub reason: PauseReason,
    /// The last committed step.
    pub step: u64,
    /// The live nodes.
    pub next: Vec<NodeName>,
    /// The open questions.
    pub questions: Vec<Question>,
    /// The keys of the signals that it waits for.
    pub signals: Vec<String>,
    /// Its earliest timer or deadline.
    pub wake_at: Option<SystemTime>,
}

/// Why a thread paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PauseReason {
    /// Nodes wait for answers, timers or signals.
    Waiting,
    /// A node named in `pause_before` is next.
    Breakpoint,
    /// The future given to `stop_on` finished.
    Stopped,
}

impl Pause {
    pub(crate) fn new<'a>(
        reason: PauseReason,
        step: u64,
        next: Vec<NodeName>,
        waits: impl Iterator<Item = &'a Wait>,
    ) -> Self {
        let waits: Vec<&Wait> = waits.collect();
        let signals = waits.iter().filter(|wait| wait.on == WaitsOn::Signal);
        Self {
            reason,
            step,
            next,
            questions: waits.iter().copied().filter_map(Question::of).collect(),
            signals: signals.map(|wait| wait.key.clone()).collect(),
            wake_at: waits.iter().filter_map(|wait| wait.until).min().map(Into::into),
        }
    }
}
