//! What a coding agent may do.

use crate::agent::ToolCall;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use std::{fmt, future::ready, path::PathBuf, sync::Arc};

/// The kind of thing that a tool does, as the agent describes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Reads files or data.
    Read,
    /// Searches them.
    Search,
    /// Writes or changes a file.
    Edit,
    /// Moves or renames a file.
    Move,
    /// Removes files or data.
    Delete,
    /// Runs a command, which can do all of the rest.
    Execute,
    /// Fetches from the network.
    Fetch,
    /// Reasons or plans.
    Think,
    /// Changes the agent's mode, and so what it asks about.
    SwitchMode,
    /// Anything else, or the agent does not say.
    #[default]
    Other,
}

/// A call that the agent asks to make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// The kind of thing that it does.
    pub action: Action,
    /// The agent's description of it.
    pub title: String,
    /// The files that the agent says it touches, as the agent wrote them.
    pub paths: Vec<PathBuf>,
    /// The tool and its arguments.
    pub call: ToolCall,
}

/// Decides each call that an agent asks about. There is no default.
///
/// It is no sandbox: an agent asks only about what its own mode and settings do not allow already.
#[derive(Clone)]
pub struct Permissions(Arc<dyn Fn(PermissionRequest) -> BoxFuture<'static, bool> + Send + Sync>);

impl Permissions {
    /// Refuses every call.
    pub fn deny_all() -> Self {
        Self::allow([])
    }

    /// Allows calls of these kinds, and refuses the rest.
    pub fn allow(actions: impl IntoIterator<Item = Action>) -> Self {
        let actions: Vec<Action> = actions.into_iter().collect();
        Self::callback(move |request| ready(actions.contains(&request.action)))
    }

    /// Allows the calls for which `decide` gives `true`. The agent waits for it.
    pub fn callback<F>(decide: impl Fn(PermissionRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self(Arc::new(move |request| Box::pin(decide(request))))
    }

    /// Allows every call. The agent can then do all that this process can.
    pub fn allow_all() -> Self {
        Self::callback(|_| ready(true))
    }

    pub(super) fn decide(&self, request: PermissionRequest) -> BoxFuture<'static, bool> {
        (self.0)(request)
    }
}

impl fmt::Debug for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permissions").finish_non_exhaustive()
    }
}
