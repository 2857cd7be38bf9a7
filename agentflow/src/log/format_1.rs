//! The notes of format 1, read as those of today.

use super::{Blob, ChildStep, Failure, Id, Note, Parked, StepFacts, TaskId, TaskNote, Time, Wait};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldNote {
    Settled { id: Id, value: Option<Blob> },
    Refused { id: Id, why: String },
    Received { message: u64, rejected: Option<Blob> },
    Deadline { id: Id, at: Time },
    Held { task: Id, version: u32, update: Blob },
    Parked { task: Id, in_subgraph: bool, waits: Vec<Wait>, answered: Vec<(Id, String)> },
    Child { id: Id, task: Id, graph: String, step: u64, has_base: bool, checkpoint: Blob },
    Breakpoint,
    Failed(Failure),
    Requests(Vec<u64>),
}

impl OldNote {
    /// A signal that was taken, and that may still be in the inbox.
    pub fn received(&self) -> Option<u64> {
        match self {
            Self::Received { message, .. } => Some(*message),
            _ => None,
        }
    }

    /// Format 1 does not say whose answer, signal or result a value is, nor tell the three apart.
    /// They all become answers of the task [`Id::UNKNOWN`], where every lookup also tries.
    pub fn upgrade(self, step: &StepFacts) -> Option<Note> {
        let of = |id, note| Note::Task(TaskId { id, subgraph: None }, note);
        let key = String::new();
        Some(match self {
            Self::Settled { id, value: Some(value) } => {
                of(Id::UNKNOWN, TaskNote::Answered { id, key, value, by: None })
            }
            Self::Settled { id, value: None } => of(Id::UNKNOWN, TaskNote::Expired { id, key }),
            Self::Refused { id, why } => {
                of(Id::UNKNOWN, TaskNote::Refused { id, error: why.clone(), why })
            }
            Self::Received { message, rejected } => {
                of(Id::UNKNOWN, TaskNote::Received { id: None, key, message, value: rejected? })
            }
            Self::Deadline { id, at } => of(Id::UNKNOWN, TaskNote::Deadline { id, at }),
            Self::Held { task, version, update } => of(task, TaskNote::Held { version, update }),
            Self::Parked { task, in_subgraph, waits, answered } => {
                let task = TaskId { id: task, subgraph: in_subgraph.then_some(Id::UNKNOWN) };
                step.parking(Parked { task, waits, answered })?
            }
            Self::Child { id, task, graph, step, has_base, checkpoint } => {
                let path = Vec::new();
                of(task, TaskNote::Child(ChildStep { id, graph, path, step, has_base, checkpoint }))
            }
            Self::Breakpoint => Note::Breakpoint,
            Self::Failed(failure) => Note::Failed(failure),
            Self::Requests(requests) => Note::Requests(requests),
        })
    }
}
