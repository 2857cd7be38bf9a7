//! A request for a run.

use super::{
    Metadata, Unsupported,
    run::{Mode, Served, Settings, Strategy},
    state::CheckpointRef,
};
use crate::{
    RunSettings,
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
    context: Option<Value>,
    stream_mode: Option<OneOrMany<Mode>>,
    stream_subgraphs: Option<bool>,
    interrupt_before: Option<OneOrMany<String>>,
    checkpoint: Option<CheckpointRef>,
    checkpoint_id: Option<super::state::Step>,
    multitask_strategy: Option<Strategy>,
    pub if_not_exists: Option<IfNotExists>,
    pub on_disconnect: Option<OnDisconnect>,
    pub on_completion: Option<OnCompletion>,
    #[serde(skip)]
    is_awaited: bool,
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
    pub fn await_result(&mut self) {
        self.stream_mode.get_or_insert(OneOrMany(Vec::new()));
        self.is_awaited = true;
    }

    /// Some clients send an empty one for none, which must not replace that of a paused run.
    pub fn context(&self) -> Option<&Value> {
        self.context.as_ref().filter(|it| it.as_object().is_none_or(|fields| !fields.is_empty()))
    }

    /// The limit and the breakpoints that it names.
    pub fn settings(&mut self, topology: &Topology) -> Reply<RunSettings> {
        let mut settings = RunSettings::default();
        if let Some(config) = &self.config {
            settings.step_limit = config.recursion_limit;
        }
        if let Some(OneOrMany(mut nodes)) = self.interrupt_before.take() {
            if nodes == ["*"] {
                nodes = topology.nodes.iter().map(|node| node.name.to_owned()).collect();
            }
            nodes.sort();
            nodes.dedup();
            nodes.iter().try_for_each(|node| expect_node(topology, node))?;
            settings.pause_before = Some(nodes);
        }
        Ok(settings)
    }

    /// What is kept with the run that this asks for.
    pub fn served(&mut self, thread: Option<&str>) -> Reply<Served> {
        let config = self.config.get_or_insert_default();
        if config.configurable.remove("thread_id").is_some_and(|named| named.as_str() != thread) {
            return Err(Refusal::invalid("`config.configurable.thread_id` names another thread"));
        }
        // `RemoteGraph` passes its own runtime's bookkeeping along, under two underscores.
        if let Some(key) = config.configurable.keys().find(|key| !key.starts_with("__")) {
            return Err(Refusal::invalid(format_args!(
                "`config.configurable.{key}` is not supported; send it in `context`"
            )));
        }
        let mut modes = self.stream_mode.take().map_or(vec![Mode::Values], |modes| modes.0);
        modes.sort();
        modes.dedup();
        let settings = Settings {
            modes,
            subgraphs: self.stream_subgraphs.unwrap_or_default(),
            strategy: self.multitask_strategy.unwrap_or_default(),
            is_awaited: self.is_awaited,
        };
        let tags =
            (!config.tags.is_empty()).then(|| ("tags".to_owned(), config.tags.clone().into()));
        let metadata = Metadata::try_from(Some(tags.into_iter().collect()))
            .and_then(|tags| tags.merged(std::mem::take(&mut config.metadata)))
            .and_then(|configured| configured.merged(std::mem::take(&mut self.metadata)));
        let metadata = metadata.map_err(Refusal::invalid)?;
        Ok(Served { graph: self.assistant_id.clone(), metadata, settings })
    }
}

pub fn expect_node(topology: &Topology, node: &str) -> Reply<()> {
    topology.position(node).map(drop).ok_or_else(|| {
        let names: Vec<_> = topology.nodes.iter().map(|node| node.name).collect();
        Refusal::invalid(format_args!("unknown node `{node}`; there are {}", names.join(", ")))
    })
}
