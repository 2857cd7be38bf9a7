use crate::Hopeless;
use std::{error::Error, fmt, time::Duration};

/// What kind of thing kept a model from replying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// A key, URL or name is missing or malformed. Nothing was sent.
    Setup,
    /// No connection could be made.
    Unreachable,
    /// The provider did not accept the key.
    Unauthorized,
    /// The provider asks for fewer requests.
    RateLimited,
    /// The provider failed, or is overloaded.
    Server,
    /// The provider turned the request down: no such model, too long a history.
    Rejected,
    /// Nothing came for too long.
    Stalled,
    /// The stream ended before the reply did.
    Cut,
    /// The reply has no text and no calls.
    Empty,
    /// The reply is not of the form that was asked for.
    Malformed,
}

/// Why a model gave no reply. It never holds a key.
///
/// `#[retry]` gives up at once on a failed setup, a bad key and a rejected request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    retry_after: Option<Duration>,
}

impl ModelError {
    /// An error with this message.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    /// Sets how long the provider asked to be left alone.
    #[must_use]
    pub fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self { retry_after, ..self }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    /// How long the provider asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        use ModelErrorKind::{Cut, Empty, RateLimited, Server, Stalled, Unreachable};
        matches!(self.kind, Unreachable | RateLimited | Server | Stalled | Cut | Empty)
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for ModelError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        // A malformed reply may come out right the next time.
        let is_hopeless = !self.is_transient() && self.kind != ModelErrorKind::Malformed;
        is_hopeless.then_some(&Hopeless)
    }
}
