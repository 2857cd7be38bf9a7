use super::{Cause, Error, ErrorKind};
use crate::{plumbing::causes, state::reducers::Refusal};
use std::{error::Error as StdError, fmt};

/// Among an error's causes, this makes it permanent, whatever wraps it on its way out of a node.
/// An error type of your own gives it as its `source` where `#[retry]` should give up at once.
#[derive(Debug)]
pub struct Hopeless;

impl fmt::Display for Hopeless {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("another try would fail too")
    }
}

impl StdError for Hopeless {}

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

    /// Whether it may be turned into a result, as `#[on_error]` does. It may not if it comes from
    /// a bug, a bad deploy or a failing back end: the step would commit, and a paused subgraph
    /// would be gone.
    pub fn is_recoverable(&self) -> bool {
        self.0.kind().is_recoverable()
    }

    /// Whether it is a panic, which only `#[on_error(f, panics)]` is given.
    pub fn is_panic(&self) -> bool {
        self.0.kind() == ErrorKind::Panic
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
            Err(cause) => {
                let is_hopeless = causes(&*cause).any(|it| it.is::<Hopeless>());
                (is_hopeless, cause)
            }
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
