use serde::{Deserialize, Serialize};

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A node returned an error, and had no tries left.
    Node,
    /// A node, reducer, rule or back end panicked.
    Panic,
    /// A reducer failed or overflowed, or two tasks overwrote one field.
    Reducer,
    /// The run, or a node's last try, took too long.
    Timeout,
    /// The run used up its steps.
    StepLimit,
    /// A node must wait. Return this from the node; only a run in memory ends with it.
    Paused,
    /// A run in memory was stopped.
    Stopped,
    /// Every live node is a join that waits for another.
    Stalled,
    /// The run's process died at each of its recovery attempts.
    Crashed,
    /// Another runner holds the thread.
    Busy,
    /// Another runner took the thread over.
    Lost,
    /// New input came for a thread whose last run has not finished.
    Unfinished,
    /// There is no such thread or step.
    NotFound,
    /// The thread to fork into exists.
    AlreadyExists,
    /// The thread is not at the step that `if_at` names.
    Moved,
    /// The question is unknown, answered or expired.
    NotOpen,
    /// `wake` found a thread that was not left running and has no timer or signal due.
    NotDue,
    /// An answer or a signal is not of the type that the node waits for.
    WrongType,
    /// An argument is past a limit.
    InvalidInput,
    /// A value cannot be serialized, or could not be read back.
    Unstorable,
    /// The thread holds a field, node or version that this code does not know.
    Incompatible,
    /// A stored record is damaged.
    Corrupt,
    /// The back end failed.
    Storage,
    /// The queue of a fleet failed, or none of its workers could run the thread.
    Fleet,
    /// The host is shutting down. Its runs go on with the next.
    ShuttingDown,
    /// The host is running as many calls as it may.
    TooManyRuns,
}

impl ErrorKind {
    /// See [`NodeError::is_recoverable`](crate::NodeError::is_recoverable).
    pub fn is_recoverable(self) -> bool {
        use ErrorKind::*;
        !matches!(self, Panic | Incompatible | Corrupt | Storage | Lost)
    }

    /// The HTTP status that suits it, for a handler of your own.
    pub fn http_status(self) -> u16 {
        use ErrorKind::*;
        match self {
            NotFound => 404,
            Busy | Lost | Unfinished | AlreadyExists | Moved | NotOpen | NotDue | Incompatible => {
                409
            }
            InvalidInput | WrongType | Reducer | Unstorable => 422,
            Node | Panic | Timeout | StepLimit | Paused | Stopped | Stalled | Crashed | Corrupt => {
                500
            }
            TooManyRuns => 429,
            Storage | Fleet | ShuttingDown => 503,
        }
    }
}
