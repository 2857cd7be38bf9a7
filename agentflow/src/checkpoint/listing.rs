use serde::{Deserialize, Serialize};
use std::time::SystemTime;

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

/// What a back end knows of a thread without reading its log. Times are whole milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The name of the graph that wrote this summary.
    pub graph: String,
    /// Where the thread stands.
    pub status: Status,
    /// When the summary last changed.
    pub since: SystemTime,
    /// The earliest timer or deadline of a paused thread.
    pub wake_at: Option<SystemTime>,
    /// Whether a paused thread waits for a signal.
    pub awaits_signal: bool,
}

/// One thread in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// The thread's id.
    pub id: String,
    /// Where it stands.
    pub summary: Summary,
}

/// Which threads to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Every thread.
    All,
    /// Those with this status.
    Status(Status),
    /// Those whose `wake_at` is at or before this time, and those that await a signal and have a
    /// message in their inbox.
    Due(SystemTime),
}

/// One page of a list. A page shorter than `limit` is the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// Which threads to list.
    pub filter: Filter,
    /// List only ids greater than this: the last id of the page before.
    pub after: Option<String>,
    /// The most threads to return.
    pub limit: usize,
}

impl Filter {
    /// Whether to list a thread with this summary, given whether its inbox has a message.
    pub(super) fn admits(self, summary: &Summary, has_message: bool) -> bool {
        match self {
            Self::All => true,
            Self::Status(status) => summary.status == status,
            Self::Due(now) => {
                summary.wake_at.is_some_and(|time| time <= now)
                    || (summary.awaits_signal && has_message)
            }
        }
    }
}
