//! The errors of runs and of nodes.

mod kind;
mod node;

pub use kind::ErrorKind;
pub use node::{Hopeless, NodeError};

use crate::{
    checkpoint::{StorageError, StorageErrorKind},
    plumbing::{causes, chained},
    state::FoldError,
};
use std::{any::Any, error::Error as StdError, fmt};

type Cause = Box<dyn StdError + Send + Sync>;

/// What a node returns. Runs and [`Ctx`](crate::Ctx) return `Result<T, agentflow::Error>`.
pub type Result<T, E = NodeError> = std::result::Result<T, E>;

/// Why a run or a call failed. It names the thread, step and node, where there is one.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    thread: Option<String>,
    step: Option<u64>,
    node: Option<&'static str>,
    item: Option<String>,
    cause: Cause,
    /// The cause is a message from the log, which begins with the step, the node and the item.
    is_recalled: bool,
    /// A node that passes this error on is not tried again.
    permanent: bool,
    others: Vec<Error>,
}

impl Error {
    /// An error of this kind, with the message or error that explains it.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        Self(Box::new(Details {
            kind,
            thread: None,
            step: None,
            node: None,
            item: None,
            cause: cause.into(),
            is_recalled: false,
            permanent: true,
            others: Vec::new(),
        }))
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
        let mut error = Self::new(kind, message);
        (error.0.step, error.0.node, error.0.is_recalled) = (step, node, true);
        error
    }

    /// Names the thread, unless one is named already.
    #[must_use]
    pub fn on_thread(mut self, thread: &str) -> Self {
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

    pub(crate) fn for_item(mut self, item: Option<String>) -> Self {
        self.0.item = self.0.item.take().or(item);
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

    /// The item of the task that failed: the start of its `Debug` form, or else its place in the step.
    pub fn item(&self) -> Option<&str> {
        self.0.item.as_deref()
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

fn describe(error: &(dyn StdError + 'static)) -> String {
    // These describe all their own causes.
    let last = causes(error).position(|cause| cause.is::<Error>() || cause.is::<InSubgraph>());
    let told = causes(error).take(last.map_or(usize::MAX, |last| last + 1));
    chained(told.filter(|cause| !cause.is::<Hopeless>()).map(ToString::to_string))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { thread, step, node, item, cause, is_recalled, others, .. } = &*self.0;
        let within = [
            step.map(|step| format!("step {step}")),
            node.map(|node| format!("node `{node}`")),
            item.as_ref().map(|item| format!("item {item}")),
        ];
        let within = within.into_iter().flatten().filter(|_| !is_recalled);
        let place: Vec<String> =
            thread.iter().map(|thread| format!("thread {thread:?}")).chain(within).collect();
        if !place.is_empty() {
            let goes_on = *is_recalled && (step.is_some() || node.is_some());
            write!(f, "{}{} ", place.join(", "), if goes_on { ',' } else { ':' })?;
        }
        f.write_str(&describe(&**cause))?;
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

impl From<FoldError> for Error {
    fn from(error: FoldError) -> Self {
        Self::new(ErrorKind::Reducer, error)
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
