//! A request for a run, and the record that is kept of one.

use super::{Metadata, Timestamp, Unsupported, state::CheckpointRef};
use crate::{
    checkpoint::Status,
    graph::Topology,
    server::{
        hosted::position,
        json::Raw,
        refusal::{Fault, Refusal, Reply},
    },
};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::Value;
use std::collections::BTreeMap;
use uuid::Uuid;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    pub assistant_id: String,
    pub input: Option<Raw>,
    pub command: Option<Command>,
    #[serde(default)]
    metadata: Metadata,
    config: Option<Config>,
    stream_mode: Option<OneOrMany<Mode>>,
    stream_subgraphs: Option<bool>,
    interrupt_before: Option<OneOrMany<String>>,
    checkpoint: Option<CheckpointRef>,
    checkpoint_id: Option<super::state::Step>,
    pub multitask_strategy: Option<Strategy>,
    pub if_not_exists: Option<IfNotExists>,
    pub on_disconnect: Option<OnDisconnect>,
    pub on_completion: Option<OnCompletion>,
    // Every stream can be rejoined and every step is synced, which is the most that these ask for.
    #[serde(rename = "stream_resumable")]
    _stream_resumable: Option<bool>,
    #[serde(rename = "durability")]
    _durability: Option<Durability>,
    #[serde(rename = "checkpoint_during")]
    _checkpoint_during: Option<bool>,
    // An answer that fits no open question is always refused.
    #[serde(rename = "strict_resume")]
    _strict_resume: Option<bool>,
    #[serde(default, rename = "context")]
    _context: Unsupported,
    #[serde(default, rename = "interrupt_after")]
    _interrupt_after: Unsupported,
    #[serde(default, rename = "webhook")]
    _webhook: Unsupported,
    #[serde(default, rename = "after_seconds")]
    _after_seconds: Unsupported,
    #[serde(default, rename = "feedback_keys")]
    _feedback_keys: Unsupported,
    #[serde(default, rename = "langsmith_tracer")]
    _langsmith_tracer: Unsupported,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// `null` is an answer too.
    #[serde(default, deserialize_with = "present")]
    pub resume: Option<Value>,
    pub update: Option<Raw>,
    #[serde(default, rename = "goto")]
    _goto: Unsupported,
    #[serde(default, rename = "graph")]
    _graph: Unsupported,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    recursion_limit: Option<u64>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    configurable: BTreeMap<String, Value>,
}

struct OneOrMany<T>(Vec<T>);

// An untagged enum would hide which word it did not know.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(from)? {
            many @ Value::Array(_) => many,
            one => Value::Array(vec![one]),
        };
        Vec::deserialize(items).map(Self).map_err(D::Error::custom)
    }
}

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

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IfNotExists {
    Reject,
    Create,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDisconnect {
    Continue,
    Cancel,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnCompletion {
    Delete,
    Keep,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Durability {
    Sync,
    Async,
    Exit,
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

impl RunRequest {
    /// The step to go on from, if the client names one.
    pub fn step(&self, thread: &str) -> Reply<Option<u64>> {
        CheckpointRef::step(self.checkpoint.as_ref(), self.checkpoint_id, thread)
    }

    /// The record of the run that this asks for.
    pub fn record(&mut self, topology: &Topology, thread: Option<&str>) -> Reply<RunRecord> {
        let mut config = self.config.take().unwrap_or_default();
        if config.configurable.remove("thread_id").is_some_and(|named| named.as_str() != thread) {
            return Err(Refusal::invalid("`config.configurable.thread_id` names another thread"));
        }
        // `RemoteGraph` passes its own runtime's bookkeeping along, under two underscores.
        if let Some(key) = config.configurable.keys().find(|key| !key.starts_with("__")) {
            return Err(Refusal::invalid(format_args!(
                "`config.configurable.{key}` is not supported: a node has only its state and deps"
            )));
        }
        let mut modes = self.stream_mode.take().map_or(vec![Mode::Values], |modes| modes.0);
        modes.sort();
        modes.dedup();
        let mut pause_before = self.interrupt_before.take().map_or(Vec::new(), |nodes| nodes.0);
        if pause_before == ["*"] {
            pause_before = topology.nodes.iter().map(|node| node.name.to_owned()).collect();
        }
        pause_before.sort();
        pause_before.dedup();
        pause_before.iter().try_for_each(|node| position(topology, node).map(drop))?;
        let settings = Settings {
            modes,
            subgraphs: self.stream_subgraphs.unwrap_or_default(),
            step_limit: config.recursion_limit,
            pause_before,
            strategy: self.multitask_strategy.unwrap_or_default(),
            is_temporary: false,
        };
        let tags = (!config.tags.is_empty()).then(|| ("tags".to_owned(), config.tags.into()));
        let metadata = Metadata::try_from(Some(tags.into_iter().collect()))
            .and_then(|tags| tags.merged(config.metadata))
            .and_then(|configured| configured.merged(std::mem::take(&mut self.metadata)));
        Ok(RunRecord::new(&self.assistant_id, metadata.map_err(Refusal::invalid)?, settings))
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
