//! The record that is kept of a run. It is stored, so later versions must go on reading it.

use super::{Metadata, Timestamp};
use crate::{checkpoint::Status, server::refusal::Fault};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Values,
    Updates,
    Messages,
    MessagesTuple,
    Custom,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Values => "values",
            Self::Updates => "updates",
            Self::Messages => "messages",
            Self::MessagesTuple => "messages-tuple",
            Self::Custom => "custom",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Reject,
    Interrupt,
}

/// What a run keeps to, also when another process takes it up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub modes: Vec<Mode>,
    pub subgraphs: bool,
    pub step_limit: Option<u64>,
    pub pause_before: Vec<String>,
    pub strategy: Strategy,
    /// The thread is deleted when the run ends.
    pub is_temporary: bool,
}

impl Settings {
    pub fn wants_values(&self) -> bool {
        self.modes.contains(&Mode::Values)
    }

    pub fn wants_updates(&self) -> bool {
        self.modes.contains(&Mode::Updates)
    }

    /// Whether any mode is made from what nodes emit.
    pub fn wants_emitted(&self) -> bool {
        self.modes.iter().any(|mode| !matches!(mode, Mode::Values | Mode::Updates))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// Clients may ask for these two, but no run has them: none is queued or has a deadline.
    Pending,
    Timeout,
    Running,
    Success,
    Interrupted,
    Error,
}

impl From<Status> for RunStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Paused | Status::Stopped => Self::Interrupted,
            Status::Failed => Self::Error,
            Status::Done => Self::Success,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub id: Uuid,
    pub graph: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub status: RunStatus,
    pub fault: Option<Fault>,
    pub metadata: Metadata,
    pub settings: Settings,
}

impl RunRecord {
    pub fn new(graph: &str, metadata: Metadata, settings: Settings) -> Self {
        let (id, graph, now) = (Uuid::now_v7(), graph.to_owned(), Timestamp::now());
        let (status, fault) = (RunStatus::Running, None);
        Self { id, graph, created_at: now, updated_at: now, status, fault, metadata, settings }
    }

    pub fn ended(self, status: RunStatus, fault: Option<Fault>) -> Self {
        Self { status, fault, updated_at: Timestamp::now(), ..self }
    }

    pub fn view(self, thread: &str) -> RunView {
        RunView {
            run_id: self.id,
            thread_id: thread.to_owned(),
            assistant_id: self.graph,
            created_at: self.created_at,
            updated_at: self.updated_at,
            status: self.status,
            metadata: self.metadata,
            multitask_strategy: self.settings.strategy,
        }
    }
}

#[derive(Serialize)]
pub struct RunView {
    run_id: Uuid,
    thread_id: String,
    assistant_id: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    status: RunStatus,
    metadata: Metadata,
    multitask_strategy: Strategy,
}
