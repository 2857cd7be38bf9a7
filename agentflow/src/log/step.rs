//! What the tasks of the step in flight have done, those of its subgraphs included.

use super::{Blob, Caller, ChildStep, Failure, Id, Note, Parked, TaskId, TaskNote, Time, Wait};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// It is void once a checkpoint chooses a new frontier. Within it, what a subgraph's tasks have
/// done is void once that subgraph's next checkpoint does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepFacts {
    tasks: IndexMap<Id, TaskFacts>,
    /// The tasks of the graph itself that have waited, in the order in which they first did.
    waiting: IndexSet<Id>,
    children: IndexMap<Id, Child>,
    passed_breakpoint: bool,
    failure: Option<Failure>,
    fork: Option<Fork>,
    /// Its tasks may have begun effects that are not recorded here: in the thread or branch that
    /// the frontier was copied from, or under format 1.
    has_unknown_past: bool,
}

/// A step that was forked in flight keeps its source's task ids, by which its subgraphs are found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Fork {
    thread: Id,
    visit: u64,
    /// Makes the ids that outsiders see, of questions and for idempotency, new all the same.
    salt: Id,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskFacts {
    subgraph: Option<Id>,
    children: Vec<Id>,
    /// Its own waits, and those of the subgraphs that it runs.
    pub waits: IndexMap<Id, Wait>,
    /// The questions that it got past when it last waited, with their keys.
    pub answered: IndexMap<Id, String>,
    settled: IndexMap<Id, Settled>,
    refused: IndexMap<Id, String>,
    deadlines: IndexMap<Id, Time>,
    effects: IndexMap<Id, Effect>,
    /// Its update, with the state's version.
    pub held: Option<(u32, Blob)>,
    /// How its last try failed.
    pub failure: Option<String>,
    /// Run again, it would only come back to `waits`, unless one of them has news.
    pub is_parked: bool,
    /// It has not seen the state since that was edited.
    pub is_outdated: bool,
}

/// An answer or a signal; without a value, a wait that expired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settled {
    pub value: Option<Blob>,
    pub by: Option<Caller>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub key: String,
    pub node: String,
    pub part: Vec<String>,
    pub end: Option<EffectEnd>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectEnd {
    Finished(Blob),
    Failed(String),
}

/// A subgraph's checkpoints, from its last whole state on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    /// The task that runs it.
    pub task: Id,
    pub graph: String,
    pub step: u64,
    pub checkpoints: Vec<Blob>,
    /// The tasks of its step in flight that have notes.
    tasks: Vec<Id>,
}

/// Transitions.
impl StepFacts {
    pub(super) fn note(&mut self, task: TaskId, note: TaskNote) {
        let facts = self.tasks.entry(task.id).or_default();
        if task.subgraph.is_some() && facts.subgraph != task.subgraph {
            facts.subgraph = task.subgraph;
            if let Some(child) = task.subgraph.and_then(|id| self.children.get_mut(&id)) {
                child.tasks.push(task.id);
            }
        }
        match note {
            TaskNote::Parked { added, answered, removed } => {
                facts.park(added, answered, removed);
                if facts.subgraph.is_none() {
                    self.waiting.insert(task.id);
                }
            }
            TaskNote::Answered { id, value, by, .. } => facts.settle(id, Some(value), by),
            TaskNote::Received { id: Some(id), value, .. } => facts.settle(id, Some(value), None),
            TaskNote::Expired { id, .. } => facts.settle(id, None, None),
            TaskNote::Refused { id, why, .. } => {
                facts.settled.swap_remove(&id);
                facts.refused.insert(id, why);
                self.tasks.get_mut(&Id::UNKNOWN).map(|unknown| unknown.settled.swap_remove(&id));
            }
            TaskNote::Deadline { id, at } => _ = facts.deadlines.insert(id, at),
            TaskNote::EffectStarted { id, key, node, part } => {
                facts.effects.insert(id, Effect { key, node, part, end: None });
            }
            TaskNote::EffectFinished { id, result, .. } => {
                facts.end_effect(id, EffectEnd::Finished(result));
            }
            TaskNote::EffectFailed { id, error, .. } => {
                facts.end_effect(id, EffectEnd::Failed(error));
            }
            TaskNote::Child(step) => self.child_step(task.id, step),
            TaskNote::Held { version, update } => {
                facts.waits.clear();
                (facts.held, facts.failure) = (Some((version, update)), None);
                facts.is_parked = false;
            }
            TaskNote::Dropped => facts.held = None,
            TaskNote::Failed { error, is_last: true, .. } => {
                (facts.failure, facts.is_parked) = (Some(error), false);
            }
            TaskNote::Failed { .. } | TaskNote::Received { id: None, .. } => {}
        }
    }

    fn child_step(
        &mut self,
        task: Id,
        ChildStep { id, graph, step, has_base, checkpoint, .. }: ChildStep,
    ) {
        let child = self.children.entry(id).or_insert_with(|| {
            self.tasks.entry(task).or_default().children.push(id);
            Child { task, graph, step, checkpoints: Vec::new(), tasks: Vec::new() }
        });
        if has_base {
            child.checkpoints.clear();
        }
        child.step = step;
        child.checkpoints.push(checkpoint);
        let mut finished = std::mem::take(&mut child.tasks);
        let mut gone = HashSet::new();
        while let Some(id) = finished.pop() {
            gone.insert(id);
            for child in self.tasks.swap_remove(&id).into_iter().flat_map(|it| it.children) {
                finished
                    .extend(self.children.swap_remove(&child).into_iter().flat_map(|it| it.tasks));
            }
        }
        // The tasks around the subgraph no longer wait as they did, and must run again after a crash.
        let mut around = Some(task);
        while let Some(facts) = around.and_then(|id| self.tasks.get_mut(&id)) {
            if !gone.is_empty() {
                facts.waits.retain(|_, wait| !gone.contains(&wait.task));
            }
            facts.is_parked = false;
            around = facts.subgraph.and_then(|id| self.children.get(&id)).map(|child| child.task);
        }
    }

    /// The state was edited under the step, so every task must run again.
    pub(super) fn outdate(&mut self) {
        for facts in self.tasks.values_mut() {
            (facts.held, facts.is_parked, facts.is_outdated) = (None, false, true);
        }
    }

    pub(super) fn pass_breakpoint(&mut self) {
        self.passed_breakpoint = true;
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.failure = Some(failure);
    }

    pub(super) fn mark_unknown_past(&mut self) {
        self.has_unknown_past = true;
    }

    /// What a fork takes of the step that `visit` chose on `thread`: its subgraphs, where they are.
    pub fn forked(&self, thread: Id, visit: u64) -> Self {
        let (thread, visit) = self.fork.map_or((thread, visit), |it| (it.thread, it.visit));
        let place_of = |(id, it): (&Id, &TaskFacts)| {
            let (subgraph, children) = (it.subgraph, it.children.clone());
            (*id, TaskFacts { subgraph, children, ..TaskFacts::default() })
        };
        Self {
            tasks: self.tasks.iter().map(place_of).collect(),
            children: self.children.clone(),
            fork: Some(Fork { thread, visit, salt: Id::random() }),
            has_unknown_past: true,
            ..Self::default()
        }
    }

    /// The note that has a task wait as `parked` says, unless it does already.
    pub fn parking(&self, Parked { task, mut waits, mut answered }: Parked) -> Option<Note> {
        let mut removed = Vec::new();
        if let Some(before) = self.task(task.id) {
            let open: HashSet<Id> = waits.iter().map(|wait| wait.id).collect();
            let passed: HashSet<Id> = answered.iter().map(|(id, _)| *id).collect();
            removed.extend(before.waits.keys().filter(|id| !open.contains(id)));
            removed.extend(before.answered.keys().filter(|id| !passed.contains(id)));
            waits.retain(|wait| before.waits.get(&wait.id) != Some(wait));
            answered.retain(|(id, _)| !before.answered.contains_key(id));
            if before.is_parked && waits.is_empty() && answered.is_empty() && removed.is_empty() {
                return None;
            }
        }
        Some(Note::Task(task, TaskNote::Parked { added: waits, answered, removed }))
    }
}

impl TaskFacts {
    fn park(&mut self, added: Vec<Wait>, answered: Vec<(Id, String)>, removed: Vec<Id>) {
        let removed: HashSet<Id> = removed.into_iter().collect();
        self.waits.retain(|id, _| !removed.contains(id));
        self.answered.retain(|id, _| !removed.contains(id));
        self.waits.extend(added.into_iter().map(|wait| (wait.id, wait)));
        self.answered.extend(answered);
        (self.is_parked, self.is_outdated, self.failure) = (true, false, None);
    }

    fn settle(&mut self, id: Id, value: Option<Blob>, by: Option<Caller>) {
        self.refused.swap_remove(&id);
        self.settled.insert(id, Settled { value, by });
    }

    fn end_effect(&mut self, id: Id, end: EffectEnd) {
        self.effects.entry(id).and_modify(|effect| effect.end = Some(end));
    }
}

/// Questions about the step.
impl StepFacts {
    /// The id of the task in place `slot` of the frontier that `visit` chose on `thread`.
    pub fn task_id(&self, thread: Id, visit: u64, slot: usize) -> Id {
        let (thread, visit) = self.fork.map_or((thread, visit), |it| (it.thread, it.visit));
        thread.task(visit, slot)
    }

    pub fn salt(&self) -> Option<Id> {
        self.fork.map(|fork| fork.salt)
    }

    pub fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub fn task(&self, id: Id) -> Option<&TaskFacts> {
        self.tasks.get(&id)
    }

    pub fn child(&self, id: Id) -> Option<&Child> {
        self.children.get(&id)
    }

    pub fn children(&self) -> impl Iterator<Item = &Child> {
        self.children.values()
    }

    fn find<'a, T>(&'a self, task: Id, look: impl Fn(&'a TaskFacts) -> Option<T>) -> Option<T> {
        [task, Id::UNKNOWN].into_iter().find_map(|task| look(self.task(task)?))
    }

    pub fn settled(&self, task: Id, id: Id) -> Option<&Settled> {
        self.find(task, |it| it.settled.get(&id))
    }

    pub fn refused(&self, task: Id, id: Id) -> Option<&String> {
        self.find(task, |it| it.refused.get(&id))
    }

    pub fn deadline(&self, task: Id, id: Id) -> Option<Time> {
        self.find(task, |it| it.deadlines.get(&id).copied())
    }

    /// Whether the effect has begun, and has neither finished nor failed.
    pub fn is_underway(&self, task: Id, effect: Id) -> bool {
        self.task(task).and_then(|it| it.effects.get(&effect)).is_some_and(|it| it.end.is_none())
    }

    pub fn result(&self, task: Id, effect: Id) -> Option<&Blob> {
        match self.task(task).and_then(|it| it.effects.get(&effect)?.end.as_ref()) {
            Some(EffectEnd::Finished(result)) => Some(result),
            _ => self.settled(Id::UNKNOWN, effect)?.value.as_ref(),
        }
    }

    pub(super) fn into_effects(self) -> Vec<Effect> {
        self.tasks.into_values().flat_map(|task| task.effects.into_values()).collect()
    }

    pub(super) fn has_unknown_past(&self) -> bool {
        self.has_unknown_past
    }

    /// All that the graph's own tasks last waited for, settled or not.
    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.waiting.iter().filter_map(|id| self.task(*id)).flat_map(|task| task.waits.values())
    }

    /// What the thread still waits for.
    pub fn open_waits(&self) -> impl Iterator<Item = &Wait> {
        self.waits().filter(|wait| self.settled(wait.task, wait.id).is_none())
    }

    pub fn has_open_question(&self) -> bool {
        self.open_waits().any(|wait| wait.asked().is_some())
    }

    /// Whether the step has been paused before, so that a breakpoint must let it go on.
    pub fn has_paused(&self) -> bool {
        self.passed_breakpoint || !self.waiting.is_empty()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }
}
