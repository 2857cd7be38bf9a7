//! Puts what a run does into LangGraph's events.

use super::{Ending, Live, Runs, lock};
use crate::{
    Origin, Payload, Phase, Question, Segment,
    agent::AgentEvent,
    host::{self, Call, HostEvent, LazyState, Sink, Wanted},
    server::{
        json::{self, Json, Raw},
        meters::{self, Active},
        refusal::{Refusal, Reply},
        wire::{
            messages::{self, Drafts},
            run::{Mode, Run, RunStatus, RunView},
            state::Interrupt,
        },
    },
};
use serde::Serialize;
use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Arc, Mutex},
};

#[derive(Serialize)]
struct TaskEvent {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    phase: Phase,
}

pub struct Narrator {
    runs: Arc<Runs>,
    live: Arc<Live>,
    /// As it was when the run began.
    view: RunView,
    drafts: Mutex<Drafts>,
    active: Mutex<Option<Active>>,
}

impl Narrator {
    pub fn begin(runs: Arc<Runs>, call: &Call) -> Self {
        let run = Run::new(call.thread().id(), call.info().clone(), call.graph());
        let live = runs.begin(&run.thread, run.call.id, run.served.settings.clone());
        let (introduction, (drafts, active)) = (run.introduction(), Default::default());
        let narrator = Self { runs, live, view: run.view(), drafts, active };
        narrator.push(None, "metadata", introduction);
        narrator
    }

    fn push(&self, mode: Option<Mode>, name: &str, data: Reply<Raw>) {
        match data {
            Ok(data) => self.live.feed.push(mode, name, &data),
            Err(refusal) => self.push(None, "error", json::write(&refusal.fault)),
        }
    }

    fn wants(&self, mode: Mode, path: &[Segment]) -> bool {
        let settings = &self.live.settings;
        settings.has(mode) && (path.is_empty() || settings.subgraphs)
    }

    fn tell(&self, mode: Mode, name: &str, path: &[Segment], data: impl FnOnce() -> Reply<Raw>) {
        if self.wants(mode, path) {
            // A segment's key is left out, since it can be any text.
            let mut name = name.to_owned();
            path.iter().for_each(|it| _ = write!(name, "|{}:{}", it.node, it.task));
            self.push(Some(mode), &name, data());
        }
    }

    /// An agent's events go to the message modes, and all else to `custom`.
    fn emitted(&self, origin: &Origin, value: &Payload) {
        let path = &origin.path;
        let Ok(event) = value.decode::<AgentEvent>() else {
            return self.tell(Mode::Custom, "custom", path, || Ok(json::show(value)));
        };
        let piece = messages::Piece::from(event);
        let source = messages::Source::new(origin, self.live.id, &self.live.thread);
        self.tell(Mode::MessagesTuple, "messages", path, || json::write(&(&piece, &source)));
        if self.wants(Mode::Messages, path) {
            for (name, data) in lock(&self.drafts).add(piece, &source) {
                self.tell(Mode::Messages, name, path, || data);
            }
        }
    }

    /// The state is written only for a client who has asked for it, as that costs all its size.
    fn result(&self, questions: &[Question], state: LazyState<'_, Raw>) -> Option<Raw> {
        let result = || Interrupt::attach(questions, state()?);
        if !questions.is_empty() {
            self.tell(Mode::Values, "values", &[], result);
        }
        self.live.settings.is_awaited.then(result)?.ok()
    }
}

impl Sink<Json> for Narrator {
    fn wanted(&self) -> Wanted {
        let (settings, mut wanted) = (&self.live.settings, Wanted::default());
        wanted.tasks = true;
        wanted.values = settings.has(Mode::Values);
        wanted.updates = settings.has(Mode::Updates);
        wanted.custom =
            [Mode::Custom, Mode::Messages, Mode::MessagesTuple].iter().any(|&it| settings.has(it));
        wanted
    }

    fn event(&self, event: HostEvent<Raw>) {
        let (followers, thread) = (&self.runs.followers, &self.live.thread);
        match event {
            HostEvent::Accepted => {
                *lock(&self.active) = Some(meters::run_began(&self.view.assistant_id));
                followers.tell(thread, "run", || &self.view);
            }
            HostEvent::Task(origin, phase) => {
                followers.tell(thread, "task", || TaskEvent { origin, phase });
            }
            HostEvent::Update(origin, update) => {
                self.tell(Mode::Updates, "updates", &origin.path, || {
                    json::write(&BTreeMap::from([(&origin.node, messages::for_client(update?))]))
                })
            }
            HostEvent::Values(path, state) => {
                self.tell(Mode::Values, "values", &path, || Ok(messages::for_client(state?)));
            }
            HostEvent::Custom(origin, value) => self.emitted(&origin, &value),
            #[allow(
                unreachable_patterns,
                reason = "this module is written as if outside the crate"
            )]
            _ => {}
        }
    }

    fn end(&self, ending: host::Ending<'_, Raw>) {
        lock(&self.active).take();
        let (status, result) = match ending {
            host::Ending::Done(state) => (RunStatus::Success, self.result(&[], state)),
            host::Ending::Paused(pause, state) => {
                // To a client, a thread that waits for a timer or a signal is as one at a breakpoint.
                self.tell(Mode::Updates, "updates", &[], || Interrupt::alone(&pause.questions));
                (RunStatus::Interrupted, self.result(&pause.questions, state))
            }
            host::Ending::Cancelled => (RunStatus::Interrupted, None),
            host::Ending::Failed(error) => {
                self.push(None, "error", Err(Refusal::from(error)));
                (RunStatus::Error, None)
            }
            _ => return self.runs.end(&self.live, Ending::Left),
        };
        meters::run_ended(&self.view.assistant_id, status);
        self.runs.followers.tell(&self.live.thread, "run", || self.view.ended(status));
        self.runs.end(&self.live, Ending::Over(result));
    }
}

/// After a panic in the run's task, its readers must not wait for ever.
impl Drop for Narrator {
    fn drop(&mut self) {
        if !self.live.ending.initialized() {
            self.runs.end(&self.live, Ending::Left);
        }
    }
}
