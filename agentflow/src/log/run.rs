//! Runs, and the calls that start or resume them, as the log keeps them.

use super::{Blob, Id, Stamp, Time};
use crate::{
    checkpoint::Status,
    error::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// Who made a call. The program that hosts the thread says so, never a client's input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caller {
    /// What tells this caller from all others, such as a user's id.
    pub id: String,
    /// What else nodes may want to know, such as a role. It is stored, so keep credentials out.
    pub attributes: BTreeMap<String, String>,
}

impl Caller {
    /// A caller with no attributes.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), attributes: BTreeMap::new() }
    }

    /// Adds an attribute.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.insert(key.into(), value.into());
        self
    }
}

impl From<&str> for Caller {
    fn from(id: &str) -> Self {
        Self::new(id)
    }
}

impl From<String> for Caller {
    fn from(id: String) -> Self {
        Self::new(id)
    }
}

/// The limits and breakpoints that a run keeps to, whoever takes it up. `None` is the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunSettings {
    /// See [`Run::step_limit`](crate::Run::step_limit).
    pub step_limit: Option<u64>,
    /// See [`Run::concurrency`](crate::Run::concurrency).
    pub concurrency: Option<usize>,
    /// See [`Run::timeout`](crate::Run::timeout).
    pub timeout: Option<Duration>,
    /// The names of the nodes of [`Run::pause_before`](crate::Run::pause_before).
    pub pause_before: Option<Vec<String>>,
}

impl RunSettings {
    /// These, and those of `earlier` that these leave open.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            step_limit: self.step_limit.or(earlier.step_limit),
            concurrency: self.concurrency.or(earlier.concurrency),
            timeout: self.timeout.or(earlier.timeout),
            pause_before: self.pause_before.or(earlier.pause_before),
        }
    }
}

/// Where a run or a call stands. For a call, all but `Queued` and `Running` are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// Its input waits its turn.
    Queued,
    /// It has steps to take: a runner is taking them, or the next one will.
    Running,
    /// It waits for an answer, a timer or a signal, or stands at a breakpoint.
    Paused,
    /// It was stopped or cancelled.
    Stopped,
    /// It ended in an error, or its input or answer was refused.
    Failed,
    /// Nothing was left to run.
    Done,
    /// It was dropped by `abandon`.
    Abandoned,
    /// New input or a rewind took its place.
    Superseded,
}

impl From<Status> for RunStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Paused => Self::Paused,
            Status::Stopped => Self::Stopped,
            Status::Failed => Self::Failed,
            Status::Done => Self::Done,
        }
    }
}

/// What a call brought.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallKind {
    /// Input, with which a run begins.
    Input,
    /// Answers.
    Answer,
    /// Nothing but the wish to go on.
    Resume,
    /// Nothing: a timer or a signal was due.
    Wake,
}

/// The error that ended a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    #[serde(default)]
    pub kind: Option<ErrorKind>,
    #[serde(default)]
    pub step: Option<u64>,
    #[serde(default)]
    pub node: Option<String>,
}

impl Failure {
    /// As much of an error's message as the log keeps.
    pub fn excerpt(error: &impl std::fmt::Display) -> String {
        format!("{:.8192}", error.to_string())
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let (kind, step, node) = (Some(error.kind()), error.step(), error.node());
        Self { message: Self::excerpt(error), kind, step, node: node.map(str::to_owned) }
    }
}

/// How and where a call ended, or a run last came to rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub status: RunStatus,
    pub at: Time,
    /// The record at which the thread shows the outcome. A call that never began has none.
    pub seq: Option<u64>,
    pub step: Option<u64>,
    pub failure: Option<Box<Failure>>,
}

impl End {
    pub fn new(status: RunStatus, stamp: Stamp, failure: Option<Failure>) -> Self {
        let Stamp { seq, at, step } = stamp;
        Self { status, at, seq: Some(seq), step, failure: failure.map(Box::new) }
    }

    /// An end that the record at `stamp` brings about, and is no part of.
    pub fn before(status: RunStatus, stamp: Stamp) -> Self {
        Self { seq: stamp.seq.checked_sub(1), ..Self::new(status, stamp, None) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStart {
    pub id: Id,
    pub context: Option<Blob>,
    pub caller: Option<Caller>,
    pub settings: RunSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    /// With the context and the settings that hold now.
    pub start: RunStart,
    /// Its place among the thread's runs, from 1.
    pub number: u64,
    /// That of its first call.
    pub metadata: Option<Blob>,
    pub began_at: Time,
    pub first_step: Option<u64>,
    pub calls: u64,
    /// How often it was recovered after an unclean loss.
    pub attempts: u32,
    /// `None` while it is running.
    pub end: Option<End>,
    /// Nothing can resume it, so `end` is final.
    pub is_over: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallStart {
    pub id: Id,
    pub kind: CallKind,
    pub caller: Option<Caller>,
    pub metadata: Option<Blob>,
    /// When it was made, which for queued input is before its turn.
    pub at: Time,
    pub was_queued: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub start: CallStart,
    /// `None` for queued input that never had its turn.
    pub run: Option<Id>,
    /// An answer of this call that its node turned away after it was stored.
    pub refusal: Option<Box<Failure>>,
    /// `None` while it is running.
    pub end: Option<End>,
}

impl CallRecord {
    /// The record of queued input that was cancelled or refused.
    pub fn never_begun(start: CallStart, failure: Option<Failure>) -> Self {
        let status = if failure.is_some() { RunStatus::Failed } else { RunStatus::Stopped };
        let (at, failure) = (Time::now(), failure.map(Box::new));
        let end = Some(End { status, at, seq: None, step: None, failure });
        Self { start, run: None, refusal: None, end }
    }
}
