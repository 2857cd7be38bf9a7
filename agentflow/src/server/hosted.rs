//! A graph with its types erased, so that one server can hold several.

use super::{
    json::{self, Raw},
    refusal::{Refusal, Reply},
    wire::{incoming, request::position, run::Settings},
};
use crate::{
    App, Change, Error, Event, Origin, Pause, Payload, Phase, Segment, Snapshot, State, StreamMode,
    graph::{DurableGraph, Node, Topology},
    state::{AllFields, Durable, FieldInfo},
};
use futures_util::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};
use serde_json::{Value, value::RawValue};
use std::time::SystemTime;
use tokio_util::sync::CancellationToken;

/// How a run begins.
pub enum Begin {
    Input(Raw),
    Resume,
    Answers(Vec<(String, Value)>),
    /// Only finds out whether the answers have the right types.
    Trial(Vec<(String, Value)>),
    Wake,
}

/// A change to a thread that runs no node.
pub enum Edit<'a> {
    Update {
        values: &'a RawValue,
        as_node: Option<&'a str>,
    },
    Rewind(u64),
    Fork {
        step: u64,
        into: &'a str,
    },
    Abandon,
    /// Marks a thread that was left running as stopped, so that nothing wakes it.
    Stop,
}

/// An [`Event`], with states and updates as JSON.
pub enum Happening {
    Update(Origin, Reply<Raw>),
    Values(Vec<Segment>, Reply<Raw>),
    Task(Origin, Phase),
    Custom(Origin, Payload),
    Done(Reply<Raw>),
    Paused(Pause),
}

pub type Happenings = BoxStream<'static, Result<Happening, Error>>;

pub trait Hosted: Send + Sync {
    fn topology(&self) -> &'static Topology;

    /// The fields that its state has in JSON, by the names that they have there.
    fn fields(&self) -> Vec<FieldInfo>;

    fn default_state(&self) -> Reply<Raw>;

    /// Reads JSON as an update, and writes that again. The client knows it as `what`.
    fn check_update(&self, what: &str, update: &RawValue) -> Reply<Raw>;

    fn open<'a>(
        &'a self,
        thread: &'a str,
        begin: Begin,
        settings: &'a Settings,
        shutdown: CancellationToken,
    ) -> BoxFuture<'a, Reply<Happenings>>;

    fn edit<'a>(&'a self, thread: &'a str, edit: Edit<'a>) -> BoxFuture<'a, Reply<()>>;

    fn signal(&self, thread: &str, key: &str, value: Value) -> BoxFuture<'static, Reply<()>>;

    fn history(&self, thread: &str, from: u64) -> BoxStream<'static, Reply<Snapshot<Raw>>>;

    fn timeline(&self, thread: &str, from: u64) -> BoxStream<'static, Result<Change, Error>>;

    fn due(&self) -> BoxFuture<'_, Result<Vec<String>, Error>>;
}

impl dyn Hosted {
    /// A client's update as this graph takes it. The client knows it as `what`.
    pub fn accept(&self, what: &str, update: Raw) -> Reply<Raw> {
        incoming::update(update, |update| self.check_update(what, update))
    }

    /// The thread at `step`, or as it is now.
    pub async fn snapshot(&self, thread: &str, step: Option<u64>) -> Reply<Snapshot<Raw>> {
        let newest = self.history(thread, step.unwrap_or(u64::MAX)).try_next().await?;
        newest.filter(|it| step.is_none_or(|step| it.step == step)).ok_or_else(|| match step {
            Some(step) => Refusal::not_found(format_args!("step {step} in the thread {thread:?}")),
            None => Refusal::not_found(format_args!("step in the thread {thread:?}")),
        })
    }
}

fn node<G: DurableGraph>(name: &str) -> Reply<G::Node> {
    position(G::TOPOLOGY, name).map(|position| G::Node::ALL[position])
}

fn update<G: DurableGraph>(what: &str, json: &RawValue) -> Reply<<G::State as State>::Update> {
    json::read(what, json.get().as_bytes())
}

fn happening<S: Durable>(event: Event<S>) -> Happening {
    match event {
        Event::Update { origin, update } => Happening::Update(origin, json::write(&update)),
        Event::SubgraphUpdate { origin, update } => Happening::Update(origin, json::write(&update)),
        Event::Values { state, .. } => {
            Happening::Values(Vec::new(), json::write(&AllFields(&state)))
        }
        Event::SubgraphValues { path, state, .. } => Happening::Values(path, json::write(&state)),
        Event::Task { origin, phase } => Happening::Task(origin, phase),
        Event::Custom { origin, value } => Happening::Custom(origin, value),
        Event::Done(state) => Happening::Done(json::write(&AllFields(&state))),
        Event::Paused(pause) => Happening::Paused(pause),
    }
}

fn in_json<S: Durable>(snapshot: Snapshot<S>) -> Reply<Snapshot<Raw>> {
    let Snapshot { state, step, status, next, questions, signals, wake_at, error, change } =
        snapshot;
    let state = json::write(&AllFields(&state))?;
    Ok(Snapshot { state, step, status, next, questions, signals, wake_at, error, change })
}

impl<G: DurableGraph<State: Clone + State<Update: Clone>>> Hosted for App<G> {
    fn topology(&self) -> &'static Topology {
        G::TOPOLOGY
    }

    fn fields(&self) -> Vec<FieldInfo> {
        G::State::stored_fields().collect()
    }

    fn default_state(&self) -> Reply<Raw> {
        json::write(&AllFields(&G::State::default()))
    }

    fn check_update(&self, what: &str, json: &RawValue) -> Reply<Raw> {
        json::write(&update::<G>(what, json)?)
    }

    fn open<'a>(
        &'a self,
        thread: &'a str,
        begin: Begin,
        settings: &'a Settings,
        shutdown: CancellationToken,
    ) -> BoxFuture<'a, Reply<Happenings>> {
        Box::pin(async move {
            let thread = self.thread(thread);
            let mut run = match begin {
                Begin::Input(input) => thread.run(update::<G>("`input`", &input)?),
                Begin::Resume => thread.resume(),
                Begin::Answers(answers) => thread.answer_all(answers),
                Begin::Trial(answers) => thread.try_answers(answers),
                Begin::Wake => thread.wake(),
            };
            if let Some(steps) = settings.step_limit {
                run = run.step_limit(steps);
            }
            let breakpoints: Reply<Vec<_>> =
                settings.pause_before.iter().map(|name| node::<G>(name)).collect();
            let run = run.pause_before(breakpoints?).suspend_on(shutdown.cancelled_owned());
            let mut mode = StreamMode::TASKS;
            for (is_wanted, more) in [
                (settings.wants_values(), StreamMode::VALUES),
                (settings.wants_updates(), StreamMode::UPDATES),
                (settings.wants_emitted(), StreamMode::CUSTOM),
            ] {
                mode |= if is_wanted { more } else { StreamMode::NONE };
            }
            Ok(run.stream(mode).await?.map_ok(happening).boxed())
        })
    }

    fn edit<'a>(&'a self, thread: &'a str, edit: Edit<'a>) -> BoxFuture<'a, Reply<()>> {
        Box::pin(async move {
            let thread = self.thread(thread);
            Ok(match edit {
                Edit::Update { values, as_node } => {
                    let update = update::<G>("`values`", values)?;
                    match as_node {
                        Some(name) => thread.update_as(node::<G>(name)?, update).await,
                        None => thread.update(update).await,
                    }
                }
                Edit::Rewind(step) => thread.rewind(step).await,
                Edit::Fork { step, into } => thread.fork(step, into).await.map(drop),
                Edit::Abandon => thread.abandon().await,
                Edit::Stop => thread.stop().await,
            }?)
        })
    }

    fn signal(&self, thread: &str, key: &str, value: Value) -> BoxFuture<'static, Reply<()>> {
        self.thread(thread).signal(key, value).map(|posted| Ok(posted?)).boxed()
    }

    fn history(&self, thread: &str, from: u64) -> BoxStream<'static, Reply<Snapshot<Raw>>> {
        self.thread(thread).history_from(from).map(|snapshot| in_json(snapshot?)).boxed()
    }

    fn timeline(&self, thread: &str, from: u64) -> BoxStream<'static, Result<Change, Error>> {
        self.thread(thread).timeline_from(from).boxed()
    }

    fn due(&self) -> BoxFuture<'_, Result<Vec<String>, Error>> {
        App::due(self, SystemTime::now()).boxed()
    }
}
