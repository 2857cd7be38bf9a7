//! The notes since the frontier was chosen, folded into what they mean now.

use super::{Failure, Id, Note, Parked, Requests, Signal, Standing, Time, Wait, WaitsOn};
use crate::{checkpoint::Status, codec::Payload};
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet, VecDeque};

#[derive(Default)]
pub struct Notes {
    pub settled: HashMap<Id, Option<Payload>>,
    pub refused: HashMap<Id, String>,
    /// Answers that their nodes are to check, and not to take. They are never stored.
    pub on_trial: HashMap<Id, Payload>,
    pub deadlines: HashMap<Id, Time>,
    pub held: HashMap<Id, (u32, Payload)>,
    pub parked: IndexMap<Id, Parked>,
    /// Parked tasks that have not seen the state since it was edited.
    pub outdated: HashSet<Id>,
    /// Run every parked task again, as a `resume` with no news asks for.
    pub wake_all: bool,
    pub children: HashMap<Id, Child>,
    pub received: HashSet<u64>,
    pub passed_breakpoint: bool,
    pub failure: Option<Failure>,
    pub requests: Requests,
    /// The signals not yet received, by key, as of the last look at the inbox.
    pub inbox: HashMap<String, VecDeque<(u64, Signal)>>,
}

/// A subgraph's checkpoints, from its last whole state on.
pub struct Child {
    pub task: Id,
    pub graph: String,
    pub step: u64,
    pub checkpoints: Vec<Payload>,
}

impl Notes {
    pub fn apply(&mut self, note: Note) {
        match note {
            Note::Settled { id, value } => {
                self.refused.remove(&id);
                self.settled.insert(id, value.map(|value| value.0));
            }
            Note::Refused { id, why } => {
                self.settled.remove(&id);
                self.refused.insert(id, why);
            }
            Note::Received { message, .. } => _ = self.received.insert(message),
            Note::Deadline { id, at } => _ = self.deadlines.insert(id, at),
            Note::Held { task, version, update } => {
                // Emptied and not removed, which keeps the questions' order at no cost.
                self.parked.entry(task).and_modify(|parked| parked.waits.clear());
                self.held.insert(task, (version, update.0));
            }
            Note::Parked(parked) => {
                self.outdated.remove(&parked.task);
                self.parked.insert(parked.task, parked);
            }
            Note::Child { id, task, graph, step, has_base, checkpoint } => {
                let new = || Child { task, graph, step, checkpoints: Vec::new() };
                let child = self.children.entry(id).or_insert_with(new);
                child.step = step;
                if has_base {
                    child.checkpoints.clear();
                }
                child.checkpoints.push(checkpoint.0);
            }
            Note::Breakpoint => self.passed_breakpoint = true,
            Note::Failed(failure) => self.failure = Some(failure),
            Note::Requests(ids) => ids.into_iter().for_each(|id| self.requests.remember(id)),
        }
    }

    /// Forgets all that belonged to the last frontier.
    pub fn clear(&mut self) {
        *self = Self { requests: std::mem::take(&mut self.requests), ..Self::default() };
    }

    /// The state was edited under the step in flight, so every task must run again.
    pub fn outdate(&mut self) {
        self.held.clear();
        self.outdated.extend(self.parked.keys());
    }

    /// What the thread still waits for.
    pub fn open_waits(&self) -> impl Iterator<Item = &Wait> {
        let tasks = self.parked.values().filter(|parked| !parked.in_subgraph);
        tasks.flat_map(|parked| &parked.waits).filter(|wait| !self.settled.contains_key(&wait.id))
    }

    pub fn standing(&self, status: Status) -> Standing {
        let waits = || self.open_waits().filter(|_| status == Status::Paused);
        Standing {
            status,
            wake_at: waits().filter_map(|wait| wait.until).min(),
            awaits_signal: waits().any(|wait| wait.on == WaitsOn::Signal),
        }
    }

    /// Whether running the task again would get it past this wait.
    pub fn has_news(&self, wait: &Wait, now: Time) -> bool {
        self.settled.contains_key(&wait.id)
            || self.on_trial.contains_key(&wait.id)
            || wait.until.is_some_and(|until| until <= now)
            || wait.on == WaitsOn::Resume
            || wait.on == WaitsOn::Signal
                && self.inbox.get(&wait.key).is_some_and(|it| !it.is_empty())
    }

    /// The task's record, if it would only come back to the same waits.
    pub fn still_parked(&self, task: Id, now: Time) -> Option<&Parked> {
        self.parked.get(&task).filter(|parked| {
            !self.wake_all
                && !self.outdated.contains(&task)
                && !parked.waits.is_empty()
                && !parked.waits.iter().any(|wait| self.has_news(wait, now))
        })
    }

    /// Whether a run would get any parked task further.
    pub fn any_news(&self, now: Time) -> bool {
        let tasks = self.parked.values().filter(|parked| !parked.in_subgraph);
        tasks.flat_map(|parked| &parked.waits).any(|wait| self.has_news(wait, now))
    }

    pub fn fill_inbox(&mut self, signals: Vec<(u64, Signal)>) {
        self.inbox.clear();
        for (id, signal) in signals {
            if self.requests.contains(id) {
                // A repeat that was posted just as the first left the inbox. It must leave too.
                self.received.insert(id);
            } else if !self.received.contains(&id) {
                self.inbox.entry(signal.key.clone()).or_default().push_back((id, signal));
            }
        }
    }
}
