//! What a record says beside its checkpoint.

use super::{
    Blob, CallRecord, CallStart, Caller, Failure, Id, RunRecord, RunSettings, RunStart, Segment,
    Time, Wait,
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// A run begins, in place of the one before.
    Run(RunStart),
    /// A call of the thread's run begins.
    Call(CallStart),
    /// From here on the run keeps to these settings.
    Settings(RunSettings),
    /// From here on the run has this context.
    Context(Blob),
    PastRun(Box<Past<RunRecord>>),
    PastCall(Box<Past<CallRecord>>),
    /// The thread's latest call, which was recorded outside its log.
    ImportedCall(Box<CallRecord>),
    /// Requests that the thread has taken.
    Requests(Vec<u64>),
    /// The run's runner was lost, and the next may begin at this time.
    Attempt(Time),
    /// Queued input that was refused when its turn came. It is kept only so as not to be lost.
    RefusedInput(Blob),
    Task(TaskId, TaskNote),
    /// The thread paused before the step in flight.
    Breakpoint,
    /// Why the step in flight failed.
    Failed(Failure),
}

/// A run or a call that will not change any more. These form a chain from the newest back.
#[derive(Serialize, Deserialize)]
pub struct Past<T> {
    pub record: T,
    /// The record that holds the one before it.
    pub earlier: Option<u64>,
}

/// A task, and the subgraph that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskId {
    pub id: Id,
    pub subgraph: Option<Id>,
}

/// What one task of the step in flight has done, which must outlive a crash.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskNote {
    /// It waits. Only what has changed since it last waited is listed.
    Parked {
        added: Vec<Wait>,
        answered: Vec<(Id, String)>,
        removed: Vec<Id>,
    },
    Answered {
        id: Id,
        key: String,
        value: Blob,
        by: Option<Caller>,
    },
    /// A stored answer did not fit its type, and the question is open again.
    Refused {
        id: Id,
        why: String,
        error: String,
    },
    /// It took a signal: for the wait `id`, or with none to set it aside for its type.
    Received {
        id: Option<Id>,
        key: String,
        message: u64,
        value: Blob,
    },
    Deadline {
        id: Id,
        at: Time,
    },
    Expired {
        id: Id,
        key: String,
    },
    EffectStarted {
        id: Id,
        key: String,
        node: String,
        part: Vec<String>,
    },
    EffectFinished {
        id: Id,
        key: String,
        result: Blob,
    },
    EffectFailed {
        id: Id,
        key: String,
        error: String,
    },
    Child(ChildStep),
    /// It has finished, in a step that has not.
    Held {
        version: u32,
        update: Blob,
    },
    /// Its held update did not fold, so it must run again.
    Dropped,
    /// A try failed. Unless it was the last, another followed or `#[on_error]` took over.
    Failed {
        node: String,
        path: Vec<Segment>,
        error: String,
        is_last: bool,
    },
}

/// A checkpoint of a subgraph.
#[derive(Serialize, Deserialize)]
pub struct ChildStep {
    pub id: Id,
    pub graph: String,
    pub path: Vec<Segment>,
    pub step: u64,
    pub has_base: bool,
    pub checkpoint: Blob,
}
