//! What happens between two checkpoints, and must outlive a crash.

use super::{Id, encode};
use crate::{codec::Payload, error::ErrorKind};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// An answer, a signal or an effect's result; without a value, a wait that expired.
    Settled {
        id: Id,
        value: Option<Blob>,
    },
    /// The answer did not fit its type, and the question is open again.
    Refused {
        id: Id,
        why: String,
    },
    /// A message of the inbox has been used, or turned away for its type.
    Received {
        message: u64,
        rejected: Option<Blob>,
    },
    Deadline {
        id: Id,
        at: Time,
    },
    /// The update of a task that finished in a step that has not.
    Held {
        task: Id,
        version: u32,
        update: Blob,
    },
    Parked(Parked),
    /// A checkpoint of a subgraph.
    Child {
        id: Id,
        task: Id,
        graph: String,
        step: u64,
        has_base: bool,
        checkpoint: Blob,
    },
    Breakpoint,
    Failed(Failure),
    /// Requests that the thread has taken. Unlike other notes, these outlast the frontier.
    Requests(Vec<u64>),
}

impl Note {
    /// What a record holds for one note, or for none.
    pub fn bytes(note: Option<Self>) -> Vec<u8> {
        let mut bytes = Vec::new();
        note.inspect(|note| encode(note, &mut bytes));
        bytes
    }
}

/// The error that ended a run.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    #[serde(default)]
    pub kind: Option<ErrorKind>,
    #[serde(default)]
    pub step: Option<u64>,
    #[serde(default)]
    pub node: Option<String>,
}

/// A task that cannot go on yet.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    pub task: Id,
    pub in_subgraph: bool,
    /// Its own waits, and those of the subgraphs that it runs.
    pub waits: Vec<Wait>,
    /// The questions that it got past, with their keys.
    pub answered: Vec<(Id, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub id: Id,
    pub task: Id,
    pub key: String,
    pub until: Option<Time>,
    pub on: WaitsOn,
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitsOn {
    Answer(Box<Asked>),
    Timer,
    Signal,
    /// A subgraph saw the run's stop.
    Resume,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub node: String,
    pub path: Vec<Segment>,
    pub payload: Blob,
    pub expects: String,
    pub again: Option<AskedAgain>,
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

/// An encoded value, which the log passes through as bytes.
#[derive(Clone, PartialEq)]
pub struct Blob(pub Payload);

impl From<&[u8]> for Blob {
    fn from(bytes: &[u8]) -> Self {
        Self(Payload::from_bytes(bytes))
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from)
    }
}

/// Nanoseconds since 1970. Times outside 1970 to 2554 become the nearer end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(u64);

impl Time {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn is_past(self) -> bool {
        self <= Self::now()
    }

    /// Rounded down to what a back end keeps.
    pub fn in_millis(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.0 / 1_000_000)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let nanos = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        Self(nanos.try_into().unwrap_or(u64::MAX))
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        UNIX_EPOCH + Duration::from_nanos(time.0)
    }
}
