use super::{frontier, load::Trail};
use crate::{
    checkpoint::Status,
    codec::CodecError,
    context::{NodeName, Question},
    error::Error,
    graph::{DurableGraph, Graph},
    log::{Cause, Checkpoint, Ran, Record, parts},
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

/// What one step did, without the state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The step's number.
    pub step: u64,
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

impl Change {
    pub(super) fn of<G: Graph>(
        record: &Record,
        checkpoint: Checkpoint<&[u8]>,
    ) -> Result<Self, Error> {
        let step = record.header.step;
        let damaged = |why: CodecError| Record::damaged(record.seq, &why).at_step(step);
        let mut fields: IndexMap<usize, IndexSet<&str>> = IndexMap::new();
        for (by, field) in writers(checkpoint.effects).map_err(damaged)? {
            fields.entry(by).or_default().insert(field);
        }
        let owned = |fields: IndexSet<&str>| fields.into_iter().map(str::to_owned).collect();
        let mut work = Vec::new();
        for ran in parts(checkpoint.ran) {
            let Ran { by, node, tasks, micros } = ran.map_err(damaged)?;
            let node = Some(frontier::current_name::<G>(node));
            let fields = fields.swap_remove(&by).map(owned).unwrap_or_default();
            work.push(Work { node, tasks, took: Duration::from_micros(micros), fields });
        }
        let outside =
            |fields| Work { node: None, tasks: 0, took: Duration::ZERO, fields: owned(fields) };
        work.extend(fields.into_values().map(outside));
        Ok(Self { step, at: record.header.at.into(), cause: checkpoint.cause, work })
    }
}

impl Trail {
    pub(super) fn snapshot<G: DurableGraph>(
        &self,
        is_latest: bool,
    ) -> Result<Snapshot<G::State>, Error> {
        let restored = self.restore()?;
        let notes = if is_latest { self.notes()? } else { Default::default() };
        let (step, status) = (restored.step, self.last().header.status);
        let next = frontier::names::<G>(restored.head.next).map_err(|error| error.at_step(step))?;
        let Pause { next, mut questions, signals, wake_at, .. } =
            Pause::new(PauseReason::Waiting, step, next, notes.open_waits());
        for question in questions.iter_mut().filter(|question| question.path.is_empty()) {
            question.node = frontier::current_name::<G>(&question.node);
        }
        let error = notes.failure.filter(|_| status == Status::Failed).map(|it| it.message);
        let change = Change::of::<G>(self.head(), restored.head)?;
        Ok(Snapshot {
            state: restored.state()?,
            step,
            status,
            next,
            questions,
            signals,
            wake_at,
            error,
            change,
        })
    }
}
