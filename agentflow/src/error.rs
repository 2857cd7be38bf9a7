//! The errors of runs and of nodes.

use crate::{
    checkpoint::{StorageError, StorageErrorKind},
    state::reducers::Refusal,
};
use serde::{Deserialize, Serialize};
use std::{any::Any, error::Error as StdError, fmt};

type Cause = Box<dyn StdError + Send + Sync>;

/// What a node returns. Runs and [`Ctx`](crate::Ctx) return `Result<T, agentflow::Error>`.
pub type Result<T, E = NodeError> = std::result::Result<T, E>;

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
}

/// Why a run or a call failed. It names the thread, step and node, where there is one.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    thread: Option<String>,
    step: Option<u64>,
    node: Option<&'static str>,
    cause: Cause,
    /// A node that passes this error on is not tried again.
    permanent: bool,
    others: Vec<Error>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        let (cause, others) = (cause.into(), Vec::new());
        let (thread, step, node) = (None, None, None);
        Self(Box::new(Details { kind, thread, step, node, cause, permanent: true, others }))
    }

    #[cold]
    pub(crate) fn panicked(what: impl fmt::Display, panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::new(ErrorKind::Panic, format!("{what} panicked: {text}"))
    }

    /// An error from what the log kept of it. `message` begins with the step and the node.
    pub(crate) fn recalled(
        kind: ErrorKind,
        step: Option<u64>,
        node: Option<&'static str>,
        message: &str,
    ) -> Self {
        let mut error = Self::new(kind, "");
        (error.0.step, error.0.node) = (step, node);
        let Some(cause) = message.strip_prefix(&error.to_string()) else {
            return Self::new(kind, message);
        };
        error.0.cause = cause.into();
        error
    }

    pub(crate) fn on_thread(mut self, thread: &str) -> Self {
        self.0.thread.get_or_insert_with(|| thread.to_owned());
        self
    }

    pub(crate) fn at_step(mut self, step: u64) -> Self {
        self.0.step.get_or_insert(step);
        self
    }

    pub(crate) fn in_node(mut self, node: &'static str) -> Self {
        self.0.node.get_or_insert(node);
        self
    }

    /// The error of a subgraph's run, as the node that ran it sees it.
    pub(crate) fn in_subgraph(self, key: &str) -> Self {
        let (kind, permanent) = (self.kind(), self.0.permanent);
        let mut error = Self::new(kind, InSubgraph { key: key.to_owned(), error: self });
        error.0.permanent = permanent;
        error
    }

    pub(crate) fn with_others(mut self, others: Vec<Self>) -> Self {
        self.0.others = others;
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The thread's id.
    pub fn thread(&self) -> Option<&str> {
        self.0.thread.as_deref()
    }

    /// The step that failed.
    pub fn step(&self) -> Option<u64> {
        self.0.step
    }

    /// The node that failed, or whose update or rule did.
    pub fn node(&self) -> Option<&'static str> {
        self.0.node
    }

    /// The other tasks that failed in the same step, in fold order.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    /// The first error of type `E` among the causes, such as the one that a node returned.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        causes(&*self.0.cause).find_map(|cause| cause.downcast_ref())
    }
}

#[derive(Debug)]
struct InSubgraph {
    key: String,
    error: Error,
}

impl fmt::Display for InSubgraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "subgraph {:?}, {}", self.key, self.error)
    }
}

impl StdError for InSubgraph {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.error)
    }
}

fn causes<'a>(
    first: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(first), |&cause| cause.source())
}

/// Writes an error and its causes, leaving out those that an outer message already quotes.
fn describe(error: &(dyn StdError + 'static), f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = String::new();
    for cause in causes(error) {
        let message = cause.to_string();
        if text.is_empty() {
            text = message;
        } else if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
        // These have described all their own causes.
        if cause.is::<Error>() || cause.is::<InSubgraph>() {
            break;
        }
    }
    f.write_str(&text)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { thread, step, node, cause, others, .. } = &*self.0;
        let place = [
            thread.as_ref().map(|thread| format!("thread {thread:?}")),
            step.map(|step| format!("step {step}")),
            node.map(|node| format!("node `{node}`")),
        ];
        let place: Vec<String> = place.into_iter().flatten().collect();
        if !place.is_empty() {
            write!(f, "{}: ", place.join(", "))?;
        }
        describe(&**cause, f)?;
        match others.len() {
            0 => Ok(()),
            1 => f.write_str(" (and 1 more task failed)"),
            more => write!(f, " (and {more} more tasks failed)"),
        }
    }
}

// `main` and `unwrap` print this, so it is for people too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&*self.0.cause)
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        let kind = match error.kind() {
            StorageErrorKind::Busy => ErrorKind::Busy,
            StorageErrorKind::Lost | StorageErrorKind::Conflict => ErrorKind::Lost,
            _ => ErrorKind::Storage,
        };
        Self::new(kind, error)
    }
}

/// A node's failure. `?` makes one from any error, and `.into()` from a message.
// It is no `std::error::Error`, or that conversion would overlap with the one from itself.
pub struct NodeError(Error);

impl NodeError {
    /// An error that `#[retry]` does not try again.
    pub fn permanent(error: impl Into<Self>) -> Self {
        let mut error = error.into();
        error.0.0.permanent = true;
        error
    }

    pub(crate) fn timeout(limit: std::time::Duration) -> Self {
        let mut error = Error::new(ErrorKind::Timeout, format!("it took longer than {limit:?}"));
        error.0.permanent = false;
        Self(error)
    }

    /// Whether `#[retry]` gives up on it at once.
    pub fn is_permanent(&self) -> bool {
        self.0.0.permanent
    }

    /// Whether `#[on_error]` may have it. A handler must not paper over a bug, a bad deploy or a
    /// failing back end: the step would commit, and a paused subgraph would be gone.
    pub(crate) fn is_recoverable(&self) -> bool {
        use ErrorKind::*;
        !matches!(self.0.kind(), Panic | Incompatible | Corrupt | Storage | Lost)
    }

    /// Whether the node ran past its `#[timeout]`.
    pub fn is_timeout(&self) -> bool {
        self.0.kind() == ErrorKind::Timeout
    }

    /// The first error of type `E` among the causes.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }

    /// The same error as a `std::error::Error`.
    pub fn into_error(self) -> Error {
        self.0
    }
}

impl<E: Into<Cause>> From<E> for NodeError {
    #[cold]
    fn from(error: E) -> Self {
        let (permanent, cause) = match error.into().downcast::<Error>() {
            // One that names no place yet came from this task's own `Ctx`, and keeps its kind.
            Ok(error) if error.step().is_none() && error.thread().is_none() => return Self(*error),
            Ok(error) => (error.0.permanent, error as Cause),
            Err(cause) => (false, cause),
        };
        let mut error = Error::new(ErrorKind::Node, cause);
        error.0.permanent = permanent;
        Self(error)
    }
}

impl From<NodeError> for Box<dyn StdError> {
    fn from(error: NodeError) -> Self {
        Box::new(error.0)
    }
}

impl Refusal for NodeError {
    fn into_cause(self) -> Cause {
        self.0.0.cause
    }
}

impl fmt::Display for NodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for NodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
