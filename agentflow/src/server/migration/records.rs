//! What a server kept in the store beside threads of format 1.

use crate::{
    CallId, Error, ErrorKind, ImportedCall,
    server::{
        refusal::Fault,
        wire::{
            Metadata, Timestamp,
            run::{Mode, RunStatus, Served, Settings, Strategy},
        },
    },
};
use serde::Deserialize;
use uuid::Uuid;

#[derive(Deserialize)]
pub struct ThreadRecord {
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The name that its graph is served under.
    pub graph: Option<String>,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct RunRecord {
    id: Uuid,
    pub graph: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    status: RunStatus,
    fault: Option<Fault>,
    metadata: Metadata,
    pub settings: RecordedSettings,
}

#[derive(Deserialize)]
pub struct RecordedSettings {
    modes: Vec<Mode>,
    subgraphs: bool,
    step_limit: Option<u64>,
    pause_before: Vec<String>,
    strategy: Strategy,
    pub is_temporary: bool,
}

impl RunRecord {
    pub fn into_call(self) -> Result<ImportedCall, Error> {
        let status = match self.status {
            RunStatus::Pending | RunStatus::Running => crate::RunStatus::Running,
            RunStatus::Success => crate::RunStatus::Done,
            RunStatus::Interrupted => crate::RunStatus::Paused,
            RunStatus::Error | RunStatus::Timeout => crate::RunStatus::Failed,
        };
        let id = CallId::from_u128(self.id.as_u128());
        let mut call = ImportedCall::new(id, status, self.created_at.0, self.updated_at.0);
        let RecordedSettings { modes, subgraphs, step_limit, pause_before, strategy, .. } =
            self.settings;
        let settings = Settings { modes, subgraphs, strategy, is_awaited: false };
        let served = Served { graph: self.graph, metadata: self.metadata, settings };
        call.metadata = Some(served.to_payload()?);
        call.error = self.fault.map(|fault| (kind_named(&fault.error), fault.message));
        (call.settings.step_limit, call.settings.pause_before) = (step_limit, Some(pause_before));
        Ok(call)
    }
}

/// A fault has the variant's name, where serde has that in snake case.
fn kind_named(name: &str) -> ErrorKind {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    serde_json::from_value(snake.into()).unwrap_or(ErrorKind::Node)
}
