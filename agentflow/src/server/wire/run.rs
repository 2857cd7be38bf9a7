//! A call on a thread as LangGraph's run.

use super::{Metadata, Timestamp};
use crate::{
    CallId, CallInfo, Error, ErrorKind, Payload,
    server::{
        json::{self, Raw},
        refusal::{Fault, Reply},
    },
};
use serde::{Deserialize, Serialize};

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
    Enqueue,
}

/// What a client asked to be told of a run, also when another process takes it up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub modes: Vec<Mode>,
    pub subgraphs: bool,
    pub strategy: Strategy,
    /// A client waits for the result, so it is worth writing while the state is at hand.
    pub is_awaited: bool,
}

impl Settings {
    pub fn has(&self, mode: Mode) -> bool {
        self.modes.contains(&mode)
    }
}

/// What the server keeps as a call's metadata. It is stored, so later versions must go on reading it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Served {
    /// The name that its graph is served under.
    pub graph: String,
    pub metadata: Metadata,
    pub settings: Settings,
}

/// Tells that from the metadata of a program's own call.
#[derive(Serialize, Deserialize)]
struct Marked<T> {
    #[serde(rename = "agentflow.server")]
    served: T,
}

impl Served {
    pub fn to_payload(&self) -> Result<Payload, Error> {
        Payload::new(&Marked { served: self }).map_err(|why| Error::new(ErrorKind::Unstorable, why))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Pending,
    /// Clients may ask for this, but no run has it.
    Timeout,
    Running,
    Success,
    Interrupted,
    Error,
}

pub struct Run {
    pub thread: String,
    pub call: CallInfo,
    pub served: Served,
}

impl Run {
    /// A call that a program made counts as one of `graph`, with the default mode.
    pub fn new(thread: &str, mut call: CallInfo, graph: &str) -> Self {
        let kept = call.metadata.take();
        let served = match kept.as_ref().map(Payload::decode) {
            Some(Ok(Marked { served })) => served,
            _ => Served {
                graph: graph.to_owned(),
                metadata: kept.and_then(|it| it.decode().ok()).unwrap_or_default(),
                settings: Settings { modes: vec![Mode::Values], ..Settings::default() },
            },
        };
        Self { thread: thread.to_owned(), call, served }
    }

    pub fn status(&self) -> RunStatus {
        match self.call.status {
            crate::RunStatus::Queued => RunStatus::Pending,
            crate::RunStatus::Running => RunStatus::Running,
            crate::RunStatus::Done => RunStatus::Success,
            crate::RunStatus::Failed => RunStatus::Error,
            _ => RunStatus::Interrupted,
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        let (kind, message) = self.call.error_kind.zip(self.call.error.clone())?;
        Some(Fault { error: format!("{kind:?}"), message })
    }

    /// The data of the event that its stream begins with.
    pub fn introduction(&self) -> Reply<Raw> {
        #[derive(Serialize)]
        struct Introduction<'a> {
            run_id: CallId,
            thread_id: &'a str,
        }
        json::write(&Introduction { run_id: self.call.id, thread_id: &self.thread })
    }

    pub fn view(self) -> RunView {
        RunView {
            status: self.status(),
            run_id: self.call.id,
            thread_id: self.thread,
            assistant_id: self.served.graph,
            created_at: Timestamp(self.call.created_at),
            updated_at: Timestamp(self.call.ended_at.unwrap_or(self.call.created_at)),
            metadata: self.served.metadata,
            multitask_strategy: self.served.settings.strategy,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct RunView {
    run_id: CallId,
    thread_id: String,
    pub assistant_id: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    status: RunStatus,
    metadata: Metadata,
    multitask_strategy: Strategy,
}

impl RunView {
    pub fn ended(&self, status: RunStatus) -> Self {
        Self { status, updated_at: Timestamp::now(), ..self.clone() }
    }
}
