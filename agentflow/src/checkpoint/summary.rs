//! What a back end knows of a thread without reading its log.

use super::Topic;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

/// Where a thread stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has steps to take: a runner is taking them, or crashed, or was dropped.
    Running,
    /// It waits for an answer, a timer or a signal, or stands at a breakpoint.
    Paused,
    /// It has steps to take, and nothing runs it: it was stopped, forked or rerouted.
    Stopped,
    /// Its last run ended in an error.
    Failed,
    /// Nothing is left to run.
    Done,
}

impl Status {
    /// Every status. A record stores its place here.
    pub const ALL: [Self; 5] =
        [Self::Running, Self::Paused, Self::Stopped, Self::Failed, Self::Done];

    /// Its name in lower case, as it serializes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
            Self::Done => "done",
        }
    }
}

/// The part of a [`Summary`] that only the holder of the thread's claim writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// See [`Summary::graph`].
    pub graph: String,
    /// See [`Summary::status`].
    pub status: Status,
    /// See [`Summary::since`].
    pub since: SystemTime,
    /// See [`Summary::wake_at`].
    pub wake_at: Option<SystemTime>,
    /// See [`Summary::awaits`].
    pub awaits: Vec<Topic>,
    /// See [`Summary::attempts`].
    pub attempts: u32,
    /// See [`Summary::owner`].
    pub owner: Option<String>,
}

impl Standing {
    /// That of a thread with no owner, which waits for nothing.
    pub fn new(graph: impl Into<String>, status: Status, since: SystemTime) -> Self {
        let (graph, awaits) = (graph.into(), Vec::new());
        Self { graph, status, since, wake_at: None, awaits, attempts: 0, owner: None }
    }
}

/// A change to the part of a [`Summary`] that needs no claim. To apply it twice is to apply it once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Amendment {
    /// Labels to set, or with `None` to remove.
    pub labels: BTreeMap<String, Option<String>>,
    /// Entries of the metadata to set, or with `None` to remove.
    pub metadata: BTreeMap<String, Option<Vec<u8>>>,
    /// A new [`Summary::ttl`].
    pub ttl: Option<Ttl>,
    /// A new [`Summary::created_at`], for a thread that was brought here from elsewhere.
    pub created_at: Option<SystemTime>,
    /// Moves [`Summary::since`] to this time, if that is later.
    pub at: Option<SystemTime>,
}

/// How long a thread is kept after its last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ttl {
    /// Until it is deleted.
    Unlimited,
    /// This long, in whole milliseconds.
    Of(Duration),
}

/// What a back end knows of a thread without reading its log. Times are whole milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The name of the thread's graph. It is empty while a new thread has none yet.
    pub graph: String,
    /// Where the thread stands.
    pub status: Status,
    /// Its last change: a call that began or ended, an edit, or an amendment.
    pub since: SystemTime,
    /// When it was made.
    pub created_at: SystemTime,
    /// The earliest timer or deadline of a paused thread, or the end of a recovery's backoff.
    pub wake_at: Option<SystemTime>,
    /// The topics of the messages that would make it due.
    pub awaits: Vec<Topic>,
    /// How often its run has been recovered since it last made progress.
    pub attempts: u32,
    /// The id of the caller who made it.
    pub owner: Option<String>,
    /// What lists find it by.
    pub labels: BTreeMap<String, String>,
    /// Encoded values that are kept with it, and not indexed.
    pub metadata: BTreeMap<String, Vec<u8>>,
    /// How long it is kept after its last change.
    pub ttl: Option<Duration>,
}

impl Summary {
    /// The summary once `standing` is committed. `before` is `None` for a new thread.
    pub fn after(before: Option<Self>, standing: &Standing) -> Self {
        let Standing { graph, status, since, wake_at, awaits, attempts, owner } = standing.clone();
        let (created_at, labels, metadata, ttl) = match before {
            Some(it) => (it.created_at, it.labels, it.metadata, it.ttl),
            None => (since, BTreeMap::new(), BTreeMap::new(), None),
        };
        Self {
            graph,
            status,
            since,
            created_at,
            wake_at,
            awaits,
            attempts,
            owner,
            labels,
            metadata,
            ttl,
        }
    }

    /// Applies an amendment.
    pub fn amend(&mut self, amendment: &Amendment) {
        patch(&mut self.labels, &amendment.labels);
        patch(&mut self.metadata, &amendment.metadata);
        match amendment.ttl {
            Some(Ttl::Of(ttl)) => self.ttl = Some(ttl),
            Some(Ttl::Unlimited) => self.ttl = None,
            None => {}
        }
        self.created_at = amendment.created_at.unwrap_or(self.created_at);
        self.since = self.since.max(amendment.at.unwrap_or(self.since));
    }

    /// When it expires, unless it changes first.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.since.checked_add(self.ttl?)
    }

    /// Whether a message of this topic makes it due.
    pub fn awaits_topic(&self, posted: Topic) -> bool {
        self.awaits.iter().any(|topic| topic.matches(posted))
    }

    /// Whether it is paused until a signal comes.
    pub fn awaits_signal(&self) -> bool {
        self.awaits.iter().any(|topic| topic.is_signal())
    }
}

fn patch<V: Clone>(map: &mut BTreeMap<String, V>, changes: &BTreeMap<String, Option<V>>) {
    for (key, value) in changes {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}
