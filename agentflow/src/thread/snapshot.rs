use super::{
    frontier::current_name,
    load::{Restored, Trail},
};
use crate::{
    checkpoint::Status,
    codec::{CodecError, Payload},
    context::{NodeName, Question},
    error::Error,
    graph::{DurableGraph, Topology},
    log::{self, Cause, Checkpoint, Facts, Place, Ran, Record, StepFacts, TaskFacts, Time, parts},
    run::{Pause, PauseReason},
    state::stored::replay::writers,
};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::time::{Duration, SystemTime};

/// A thread at one step. Only that of the latest step has waits or an error.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot<S> {
    /// The state after the step.
    pub state: S,
    /// The step's number. Inputs and edits count as steps too.
    pub step: u64,
    /// Where the thread stood.
    pub status: Status,
    /// The live nodes: those that run next, and the joins that wait.
    pub next: Vec<NodeName>,
    /// Their tasks, and how far each has come.
    pub tasks: Vec<TaskInfo>,
    /// The open questions.
    pub questions: Vec<Question>,
    /// The keys of the signals that it waits for.
    pub signals: Vec<String>,
    /// Its earliest timer or deadline.
    pub wake_at: Option<SystemTime>,
    /// Why the step after this one failed.
    pub error: Option<String>,
    /// What the step did.
    pub change: Change,
}

/// One task of the step in flight.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TaskInfo {
    /// What [`Thread::complete_task`](super::Thread::complete_task) knows it by.
    pub id: String,
    /// Its node.
    pub node: NodeName,
    /// Its item, if the node takes one.
    pub item: Option<Payload>,
    /// How far it has come.
    pub status: TaskStatus,
    /// How it failed.
    pub error: Option<String>,
}

/// How far a task has come, as far as that is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskStatus {
    /// It has yet to run, or is running.
    Pending,
    /// It waits for an answer, a timer or a signal.
    Waiting,
    /// Its update is held until the step commits, and it does not run again.
    Done,
    /// It failed, and `resume` runs it again.
    Failed,
}

/// What one step did, without the state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The step's number.
    pub step: u64,
    /// What it follows: the step before, or the place that a rewind went back to. The first step
    /// of a fork follows [`Place::Start`].
    pub parent: Place,
    /// The [number](super::RunInfo::number) of the run that it is part of.
    pub run: Option<u64>,
    /// When it was committed.
    pub at: SystemTime,
    /// What made it.
    pub cause: Cause,
    /// Who ran, in fold order.
    pub work: Vec<Work>,
}

/// One node's part in a step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Work {
    /// The node, or `None` for an input or an edit.
    pub node: Option<NodeName>,
    /// How many tasks it had.
    pub tasks: usize,
    /// How long the slowest took, in the call that committed the step.
    pub took: Duration,
    /// The fields that they wrote, by their stored names.
    pub fields: Vec<String>,
}

impl<S> Snapshot<S> {
    /// The same snapshot, with its state in another form.
    pub fn try_map<T, E>(self, f: impl FnOnce(S) -> Result<T, E>) -> Result<Snapshot<T>, E> {
        let Self { state, step, status, next, tasks, questions, signals, wake_at, error, change } =
            self;
        let state = f(state)?;
        Ok(Snapshot {
            state,
            step,
            status,
            next,
            tasks,
            questions,
            signals,
            wake_at,
            error,
            change,
        })
    }
}

impl Change {
    /// That of the record's checkpoint, if it has one. `graph` gives renamed nodes their names.
    pub(super) fn of(record: &Record, graph: Option<&Topology>) -> Option<Result<Self, Error>> {
        let (step, checkpoint) = record.header.step.zip(record.state())?;
        let change = Self::read(step, record.committed_at(), checkpoint, graph);
        Some(change.map_err(|why| Record::damaged(record.seq, &why).at_step(step)))
    }

    pub(super) fn read(
        step: u64,
        at: Time,
        checkpoint: Checkpoint<&[u8]>,
        graph: Option<&Topology>,
    ) -> Result<Self, CodecError> {
        let mut fields: IndexMap<usize, IndexSet<&str>> = IndexMap::new();
        for (by, field) in writers(checkpoint.effects)? {
            fields.entry(by).or_default().insert(field);
        }
        let owned = |fields: IndexSet<&str>| fields.into_iter().map(str::to_owned).collect();
        let mut work = Vec::new();
        for ran in parts(checkpoint.ran) {
            let Ran { by, node, tasks, micros } = ran?;
            let node = Some(current_name(graph, node));
            let fields = fields.swap_remove(&by).map(owned).unwrap_or_default();
            work.push(Work { node, tasks, took: Duration::from_micros(micros), fields });
        }
        let outside =
            |fields| Work { node: None, tasks: 0, took: Duration::ZERO, fields: owned(fields) };
        work.extend(fields.into_values().map(outside));
        let Checkpoint { cause, parent, run, .. } = checkpoint;
        let parent = parent.unwrap_or(step.checked_sub(1).into());
        Ok(Self { step, parent, run, at: at.into(), cause, work })
    }
}

impl Trail {
    /// `None` before the first input. Without `has_notes`, it shows nothing of the step in flight.
    pub(super) fn snapshot<G: DurableGraph>(
        &self,
        has_notes: bool,
    ) -> Result<Option<Snapshot<G::State>>, Error> {
        let (Some(restored), Some(head)) = (self.restore()?, self.head()) else { return Ok(None) };
        let facts = if has_notes { self.facts()? } else { Facts::default() };
        let (graph, step, status) = (Some(G::TOPOLOGY), restored.step, self.last().header.status);
        let Pause { next, questions, signals, wake_at, .. } =
            pause(PauseReason::Waiting, step, restored.head.next, &facts.step, graph)?;
        let error = facts.step.failure().filter(|_| status == Status::Failed);
        let Some(change) = Change::of(head, graph).transpose()? else { return Ok(None) };
        Ok(Some(Snapshot {
            state: restored.state()?,
            step,
            status,
            next,
            tasks: tasks(&restored, &facts.step, graph)?,
            questions,
            signals,
            wake_at,
            error: error.map(|it| it.message.clone()),
            change,
        }))
    }
}

/// Where a thread stands still after `step`, whose stored frontier is `next`.
pub(super) fn pause(
    reason: PauseReason,
    step: u64,
    next: &[u8],
    facts: &StepFacts,
    graph: Option<&Topology>,
) -> Result<Pause, Error> {
    let nodes = log::frontier::nodes(next).map_err(|error| error.at_step(step))?;
    let next = nodes.into_iter().map(|name| current_name(graph, name)).collect();
    let mut pause = Pause::new(reason, step, next, facts.open_waits());
    for question in pause.questions.iter_mut().filter(|question| question.path.is_empty()) {
        question.node = current_name(graph, &question.node);
    }
    Ok(pause)
}

fn tasks(
    restored: &Restored<'_>,
    facts: &StepFacts,
    graph: Option<&Topology>,
) -> Result<Vec<TaskInfo>, Error> {
    let tasks = log::frontier::tasks(restored.head.next)?.into_iter().enumerate();
    let tasks = tasks.map(|(slot, (node, item))| {
        let id = facts.task_id(restored.id, restored.head.visit, slot);
        let task = facts.task(id);
        let status = match task {
            Some(TaskFacts { held: Some(_), .. }) => TaskStatus::Done,
            Some(TaskFacts { failure: Some(_), .. }) => TaskStatus::Failed,
            Some(task) if task.waits.values().any(|it| facts.settled(it.task, it.id).is_none()) => {
                TaskStatus::Waiting
            }
            _ => TaskStatus::Pending,
        };
        let (node, item) = (current_name(graph, node), item.map(Payload::from_bytes));
        TaskInfo {
            id: id.to_string(),
            node,
            item,
            status,
            error: task.and_then(|it| it.failure.clone()),
        }
    });
    Ok(tasks.collect())
}
