//! What a task that cannot go on is waiting for.

use super::{Blob, Id, TaskId, Time};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A task that cannot go on yet.
#[derive(Clone)]
pub struct Parked {
    pub task: TaskId,
    /// Its own waits, and those of the subgraphs that it runs.
    pub waits: Vec<Wait>,
    /// The questions that it got past, with their keys.
    pub answered: Vec<(Id, String)>,
}

impl Parked {
    pub fn needs_next_pass(&self) -> bool {
        self.waits.iter().any(|wait| wait.on == WaitsOn::Resume)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub id: Id,
    pub task: Id,
    pub key: String,
    pub until: Option<Time>,
    pub on: WaitsOn,
}

impl Wait {
    /// The wait of a task that goes on as soon as it is run again.
    pub fn for_next_pass(task: Id, key: String) -> Self {
        Self { id: task, task, key, until: None, on: WaitsOn::Resume }
    }

    pub fn asked(&self) -> Option<&Asked> {
        match &self.on {
            WaitsOn::Answer(asked) => Some(asked),
            _ => None,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.on {
            WaitsOn::Answer(_) => "an answer to",
            WaitsOn::Timer => "the timer",
            WaitsOn::Signal => "the signal",
            WaitsOn::Resume => "the stopped subgraph",
        };
        write!(f, "{what} {:?}", self.key)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitsOn {
    Answer(Box<Asked>),
    Timer,
    Signal,
    /// Nothing but another pass: a subgraph saw the run's stop, or the call's answers are still
    /// being checked.
    Resume,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub node: String,
    pub path: Vec<Segment>,
    pub payload: Blob,
    pub expects: String,
    pub again: Option<AskedAgain>,
    /// It replaces a question that was answered, and whose payload then changed with no edit.
    #[serde(default)]
    pub has_drifted: bool,
}

/// Why a question is being asked once more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AskedAgain {
    /// The node came back with another payload than the one that was shown.
    PayloadChanged,
    /// The last answer was not of the type that the node takes, for this reason.
    WrongType(String),
}

/// One level of the way into a subgraph. It compares with a string, and displays, as its key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Segment {
    /// The node that runs the subgraph.
    pub node: String,
    /// That task's place in its step, which tells a node's items apart.
    pub task: usize,
    /// The key that it gave to `cx.subgraph`.
    pub key: String,
}

impl PartialEq<&str> for Segment {
    fn eq(&self, key: &&str) -> bool {
        self.key == *key
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}
