//! A snapshot as LangGraph shows it. A checkpoint's id is the number of its step.

use super::{Timestamp, Unsupported, messages};
use crate::{
    Cause, NodeName, Place, Question, Snapshot,
    server::{
        json::{self, Raw},
        refusal::{Refusal, Reply},
    },
};
use serde::{Deserialize, Serialize};

/// The field of a state or an update that shows open questions.
const INTERRUPT: &str = "__interrupt__";

/// A step as a checkpoint's id. It is padded, since clients sort ids as text.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Step(pub u64);

impl TryFrom<String> for Step {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        id.parse().map(Self).map_err(|_| format!("{id:.64?} is not a checkpoint's id"))
    }
}

impl From<Step> for String {
    fn from(Step(step): Step) -> Self {
        format!("{step:012}")
    }
}

/// A checkpoint that a client names. Without an id it means the latest.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckpointRef {
    thread_id: Option<String>,
    checkpoint_id: Option<Step>,
    #[serde(default, rename = "checkpoint_ns")]
    _checkpoint_ns: Unsupported,
    #[serde(default, rename = "checkpoint_map")]
    _checkpoint_map: Unsupported,
}

impl CheckpointRef {
    /// The step of `thread` that a request's `checkpoint` and `checkpoint_id` name.
    pub fn step(checkpoint: Option<&Self>, id: Option<Step>, thread: &str) -> Reply<Option<u64>> {
        if checkpoint.and_then(|it| it.thread_id.as_ref()).is_some_and(|named| named != thread) {
            return Err(Refusal::invalid("`checkpoint.thread_id` names another thread"));
        }
        match (checkpoint.and_then(|it| it.checkpoint_id), id) {
            (Some(one), Some(other)) if one != other => {
                Err(Refusal::invalid("`checkpoint` and `checkpoint_id` name different steps"))
            }
            (one, other) => Ok(one.or(other).map(|Step(step)| step)),
        }
    }
}

#[derive(Serialize)]
pub struct Checkpoint {
    thread_id: String,
    checkpoint_ns: &'static str,
    checkpoint_id: Option<Step>,
}

impl Checkpoint {
    pub fn new(thread: &str, step: Option<u64>) -> Self {
        Self { thread_id: thread.to_owned(), checkpoint_ns: "", checkpoint_id: step.map(Step) }
    }
}

pub fn step_of(place: Place) -> Option<u64> {
    match place {
        Place::Start => None,
        Place::Step(step) => Some(step),
    }
}

/// A question.
#[derive(Clone, Serialize)]
pub struct Interrupt {
    id: String,
    value: Raw,
}

impl Interrupt {
    pub fn all<'a>(questions: impl IntoIterator<Item = &'a Question>) -> Vec<Self> {
        let of = |it: &Question| Self { id: it.id.clone(), value: json::show(&it.payload) };
        questions.into_iter().map(of).collect()
    }

    /// An update that holds nothing but these questions.
    pub fn alone(questions: &[Question]) -> Reply<Raw> {
        json::with_field(&json::empty_object(), INTERRUPT, &Self::all(questions))
    }

    /// A state as clients see it, with these questions under [`INTERRUPT`], if there are any.
    pub fn attach(questions: &[Question], state: Raw) -> Reply<Raw> {
        let object = messages::for_client(state);
        match questions {
            [] => Ok(object),
            _ => json::with_field(&object, INTERRUPT, &Self::all(questions)),
        }
    }
}

/// A live node, with the questions of all its tasks and their subgraphs.
#[derive(Serialize)]
pub struct Task {
    pub id: String,
    name: NodeName,
    error: Option<String>,
    pub interrupts: Vec<Interrupt>,
    checkpoint: (),
    state: (),
    result: (),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Input,
    Loop,
    Update,
    Fork,
}

#[derive(Default, Serialize)]
struct StepMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Source>,
}

#[derive(Serialize)]
pub struct ThreadState {
    pub values: Raw,
    next: Vec<NodeName>,
    pub tasks: Vec<Task>,
    interrupts: Vec<Interrupt>,
    checkpoint: Checkpoint,
    parent_checkpoint: Option<Checkpoint>,
    metadata: StepMetadata,
    created_at: Option<Timestamp>,
}

impl ThreadState {
    /// That of a thread with no step yet.
    pub fn empty(thread: &str) -> Self {
        Self {
            values: json::empty_object(),
            next: Vec::new(),
            tasks: Vec::new(),
            interrupts: Vec::new(),
            checkpoint: Checkpoint::new(thread, None),
            parent_checkpoint: None,
            metadata: StepMetadata::default(),
            created_at: None,
        }
    }

    pub fn new(thread: &str, snapshot: Snapshot<Raw>) -> Self {
        let Snapshot { state, step, next, tasks, questions, error, change, .. } = snapshot;
        // A limit or a reducer fails a step as a whole.
        let shared_error = error.filter(|_| tasks.iter().all(|task| task.error.is_none()));
        let task = |name: &NodeName| {
            let asks = |it: &&Question| *it.path.first().map_or(&*it.node, |it| &it.node) == **name;
            let interrupts = Interrupt::all(questions.iter().filter(asks));
            let errors =
                tasks.iter().filter(|it| it.node == *name).filter_map(|it| it.error.clone());
            let error = errors.chain(shared_error.clone()).next();
            let (id, name) = (format!("{name}:{step}"), name.clone());
            Task { id, name, error, interrupts, checkpoint: (), state: (), result: () }
        };
        let source = match change.cause {
            Cause::Input => Source::Input,
            Cause::Step => Source::Loop,
            Cause::Fork => Source::Fork,
            _ => Source::Update,
        };
        Self {
            values: messages::for_client(state),
            tasks: next.iter().map(task).collect(),
            interrupts: Interrupt::all(&questions),
            next,
            checkpoint: Checkpoint::new(thread, Some(step)),
            parent_checkpoint: step_of(change.parent).map(|it| Checkpoint::new(thread, Some(it))),
            metadata: StepMetadata { step: Some(step), source: Some(source) },
            created_at: Some(Timestamp(change.at)),
        }
    }
}
