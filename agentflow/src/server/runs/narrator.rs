//! Puts what a run does into LangGraph's events.

use super::{Ending, Live};
use crate::{
    Origin, Payload, Question, Segment,
    agent::AgentEvent,
    server::{
        json::{self, Raw},
        refusal::{Fault, Refusal, Reply},
        wire::{
            messages::{self, Drafts},
            run::Mode,
            state::{INTERRUPT, Interrupt},
        },
    },
};
use serde::Serialize;
use std::{collections::BTreeMap, fmt::Write};
use uuid::Uuid;

#[derive(Serialize)]
struct RunMetadata<'a> {
    run_id: Uuid,
    thread_id: &'a str,
}

pub struct Narrator<'a> {
    live: &'a Live,
    owes_values: bool,
    drafts: Drafts,
}

impl<'a> Narrator<'a> {
    pub fn begin(live: &'a Live) -> Self {
        let owes_values = live.record.settings.wants_values();
        let narrator = Self { live, owes_values, drafts: Drafts::default() };
        let metadata = RunMetadata { run_id: live.record.id, thread_id: &live.thread };
        narrator.push(None, "metadata", json::write(&metadata));
        narrator
    }

    /// Whether the client asked for states and has had none.
    pub fn owes_values(&self) -> bool {
        self.owes_values
    }

    fn push(&self, mode: Option<Mode>, name: &str, data: Reply<Raw>) {
        match data {
            Ok(data) => self.live.feed.push(mode, name, &data),
            Err(refusal) => drop(self.fail(&refusal)),
        }
    }

    fn wants(&self, mode: Mode, path: &[Segment]) -> bool {
        let settings = &self.live.record.settings;
        settings.modes.contains(&mode) && (path.is_empty() || settings.subgraphs)
    }

    fn tell(&self, mode: Mode, name: &str, path: &[Segment], data: impl FnOnce() -> Reply<Raw>) {
        if self.wants(mode, path) {
            // A segment's key is left out, since it can be any text.
            let mut name = name.to_owned();
            path.iter().for_each(|it| _ = write!(name, "|{}:{}", it.node, it.task));
            self.push(Some(mode), &name, data());
        }
    }

    pub fn values(&mut self, path: &[Segment], state: Reply<Raw>) {
        self.owes_values &= !path.is_empty();
        self.tell(Mode::Values, "values", path, || state.map(messages::for_client));
    }

    pub fn update(&self, origin: &Origin, update: Reply<Raw>) {
        self.tell(Mode::Updates, "updates", &origin.path, || {
            json::write(&BTreeMap::from([(&origin.node, messages::for_client(update?))]))
        });
    }

    /// An agent's events go to the message modes, and all else to `custom`.
    pub fn emitted(&mut self, origin: &Origin, value: &Payload) {
        let path = &origin.path;
        let Ok(event) = value.decode::<AgentEvent>() else {
            return self.tell(Mode::Custom, "custom", path, || Ok(json::show(value)));
        };
        let piece = messages::Piece::from(event);
        let source = messages::Source::new(origin, self.live.record.id, &self.live.thread);
        self.tell(Mode::MessagesTuple, "messages", path, || json::write(&(&piece, &source)));
        if self.wants(Mode::Messages, path) {
            for (name, data) in self.drafts.add(piece, &source) {
                self.tell(Mode::Messages, name, path, || data);
            }
        }
    }

    pub fn done(&mut self, state: Raw) -> Ending {
        if self.owes_values {
            self.values(&[], Ok(state.clone()));
        }
        Ending::Values(state, Vec::new())
    }

    pub fn paused(&mut self, questions: Vec<Question>, state: Raw) -> Ending {
        // To a client, a thread that waits for a timer or a signal is as one at a breakpoint.
        self.tell(Mode::Updates, "updates", &[], || {
            json::with_field(&json::empty_object(), INTERRUPT, &Interrupt::all(&questions))
        });
        if questions.is_empty() {
            return self.done(state);
        }
        self.tell(Mode::Values, "values", &[], || Interrupt::attach(&questions, state.clone()));
        Ending::Values(state, questions)
    }

    pub fn fail(&self, refusal: &Refusal) -> Fault {
        self.push(None, "error", json::write(&refusal.fault));
        refusal.fault.clone()
    }
}
