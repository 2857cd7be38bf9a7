//! A request for a run.

use super::{
    Metadata, Unsupported,
    run::{Mode, RunRecord, Settings, Strategy},
    state::CheckpointRef,
};
use crate::{
    graph::Topology,
    server::{
        json::Raw,
        refusal::{Refusal, Reply},
    },
};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;
use std::collections::BTreeMap;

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

impl RunRequest {
    /// The step to go on from, if the client names one.
    pub fn step(&self, thread: &str) -> Reply<Option<u64>> {
        CheckpointRef::step(self.checkpoint.as_ref(), self.checkpoint_id, thread)
    }

    /// For a client that waits for the end. Each state on the way would be written for nobody.
    pub fn stream_nothing_by_default(&mut self) {
        self.stream_mode.get_or_insert(OneOrMany(Vec::new()));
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

pub fn position(topology: &Topology, node: &str) -> Reply<usize> {
    topology.position(node).ok_or_else(|| {
        let names: Vec<_> = topology.nodes.iter().map(|node| node.name).collect();
        Refusal::invalid(format_args!("unknown node `{node}`; there are {}", names.join(", ")))
    })
}
