//! What a coding agent is given, and what it gives back.

use crate::agent::{Finish, Message, ModelError, ModelErrorKind, Usage};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A conversation that the agent keeps. Store it in the state to go on with it later.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SessionId(pub(super) String);

impl SessionId {
    /// The agent's own name for it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One piece of work for a coding agent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Assignment {
    pub(super) folder: PathBuf,
    pub(super) prompt: String,
    pub(super) session: Option<SessionId>,
}

impl Assignment {
    /// Work in `folder`, in a new session.
    pub fn new(folder: impl Into<PathBuf>, prompt: impl Into<String>) -> Self {
        Self { folder: folder.into(), prompt: prompt.into(), session: None }
    }

    /// Goes on with an earlier session, if one is given, so that the agent remembers it.
    pub fn continuing(self, session: impl Into<Option<SessionId>>) -> Self {
        Self { session: session.into(), ..self }
    }

    /// The same with an absolute folder, as the protocol demands.
    pub(super) fn located(self) -> Result<Self, ModelError> {
        match std::path::absolute(&self.folder) {
            Ok(folder) if folder.is_dir() => Ok(Self { folder, ..self }),
            _ => {
                let message = format!("an agent cannot work in {:?}: no such folder", self.folder);
                Err(ModelError::new(ModelErrorKind::Setup, message))
            }
        }
    }
}

/// What came of an assignment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// What the agent said last, after its last tool result.
    pub text: String,
    /// All its replies and tool results, as a valid history: each call has one result.
    pub messages: Vec<Message>,
    /// Why it stopped.
    pub finish: Finish,
    /// What it cost, if the agent says.
    pub usage: Usage,
    /// The session, for [`Assignment::continuing`].
    pub session: SessionId,
}
