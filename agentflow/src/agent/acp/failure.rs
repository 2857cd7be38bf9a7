//! The protocol's errors as ours, without keys.

use super::CodingAgent;
use crate::agent::{
    ModelError, ModelErrorKind,
    secrets::{Secrets, names_a_secret},
};
use agent_client_protocol::{Error, ErrorCode};
use serde_json::Value;

/// How far an assignment has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Starting,
    OpeningSession,
    SettingMode,
    Working,
}

pub(super) struct Failure {
    pub(super) stage: Stage,
    /// Whether the agent answered with the error, and did not just end.
    pub(super) answered: bool,
    pub(super) error: Error,
}

impl CodingAgent {
    pub(super) fn explain(&self, Failure { stage, answered, error }: &Failure) -> ModelError {
        use ModelErrorKind::{Cut, Rejected, Server, Setup, Unauthorized};
        let mode = self.mode.as_deref().unwrap_or_default();
        let (kind, what) = match stage {
            _ if error.code == ErrorCode::AUTH_REQUIRED => {
                (Unauthorized, "is not signed in".into())
            }
            Stage::Starting => (Setup, "did not start; is it installed, and for ACP?".into()),
            _ if !answered => (Cut, "ended before its work did".into()),
            Stage::OpeningSession => (Rejected, "could not open the session".into()),
            Stage::SettingMode => (Setup, format!("refused the mode {mode:?}")),
            Stage::Working => (Server, "failed".into()),
        };
        // The SDK wraps the cause in a note of where its own task was spawned.
        let data = std::iter::successors(error.data.as_ref(), |data| data.get("data")).last();
        let cause = match data {
            Some(Value::String(text)) if !answered => text.clone(),
            Some(Value::String(text)) => format!("{}: {text}", error.message),
            Some(data) => format!("{}: {data}", error.message),
            None => error.message.clone(),
        };
        self.error(kind, &format!("{what} ({})", self.secrets().quote(&cause)))
    }

    pub(super) fn error(&self, kind: ModelErrorKind, what: &str) -> ModelError {
        ModelError::new(kind, format!("the agent `{}` {what}", self.program.display()))
    }

    fn secrets(&self) -> Secrets {
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            value.into_string().ok().filter(|_| names_a_secret(&name.to_string_lossy()))
        });
        inherited.chain(self.env.values().cloned()).collect()
    }
}
