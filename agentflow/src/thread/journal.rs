//! What happened between a thread's steps, read back from its notes.

use super::{AnyThread, Change};
use crate::{
    codec::{CodecError, Payload},
    context::Question,
    error::Error,
    log::{Caller, ChildStep, Note, Record, Segment, TaskId, TaskNote, Time, parts},
};
use futures_util::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use serde::Serialize;
use std::time::SystemTime;

/// One thing that happened while a step was in flight.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JournalEntry {
    /// The number that the step in flight was to get. If it was dropped, another took that number.
    pub step: u64,
    /// When it was recorded.
    pub at: SystemTime,
    /// What happened.
    pub event: JournalEvent,
}

/// What a [`JournalEntry`] records. Keys that format 1 did not store are empty.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum JournalEvent {
    /// A task asked a question.
    Asked(Question),
    /// A question was answered.
    #[non_exhaustive]
    Answered {
        /// The question's id.
        question: String,
        /// Its key.
        key: String,
        /// The answer.
        answer: Payload,
        /// Who gave it.
        by: Option<Caller>,
    },
    /// A question or a wait for a signal ran past its deadline.
    #[non_exhaustive]
    Expired {
        /// Its key.
        key: String,
    },
    /// A task took a signal.
    #[non_exhaustive]
    Received {
        /// Its key.
        key: String,
        /// Its value.
        value: Payload,
        /// Whether it had the wrong type, and was only moved out of the way.
        was_set_aside: bool,
    },
    /// An effect was about to run.
    #[non_exhaustive]
    EffectStarted {
        /// What tells it from the other effects.
        effect: String,
        /// Its key.
        key: String,
        /// The node that it ran in.
        node: String,
        /// The names of the [part](crate::Ctx::part) that it ran in.
        part: Vec<String>,
    },
    /// An effect gave its result.
    #[non_exhaustive]
    EffectFinished {
        /// As when it started.
        effect: String,
        /// Its key.
        key: String,
        /// Its result.
        result: Payload,
    },
    /// An effect gave an error.
    #[non_exhaustive]
    EffectFailed {
        /// As when it started.
        effect: String,
        /// Its key.
        key: String,
        /// The error.
        error: String,
    },
    /// A try of a task failed.
    #[non_exhaustive]
    TryFailed {
        /// Its node.
        node: String,
        /// The subgraphs that it ran in, outermost first.
        path: Vec<Segment>,
        /// The error.
        error: String,
        /// Whether the task failed with it. If not, another try followed or `#[on_error]` took over.
        is_last: bool,
    },
    /// A subgraph committed a step.
    #[non_exhaustive]
    SubgraphStep {
        /// The name of its graph.
        graph: String,
        /// The way to it, outermost first.
        path: Vec<Segment>,
        /// What the step did, by the subgraph's own count.
        change: Change,
    },
    /// The runner was lost, and an attempt to recover the run was counted.
    Recovered,
    /// Queued input was refused when its turn came.
    #[non_exhaustive]
    InputRefused {
        /// The update that it brought.
        input: Payload,
    },
    /// The step failed.
    #[non_exhaustive]
    Failed {
        /// The error.
        error: String,
    },
}

impl AnyThread {
    /// What happened between its steps, newest first: failed tries, questions and their answers,
    /// signals, effects and the steps of subgraphs, also in steps that never committed.
    pub fn journal(&self) -> BoxStream<'static, Result<JournalEntry, Error>> {
        self.journal_from(u64::MAX)
    }

    /// The [`journal`](Self::journal) from `step` back.
    pub fn journal_from(&self, step: u64) -> BoxStream<'static, Result<JournalEntry, Error>> {
        let entries = self.records_from(step, false).and_then(move |record| async move {
            let mut entries = entries(&record)?;
            entries.retain(|entry| entry.step <= step);
            Ok(stream::iter(entries.into_iter().rev()).map(Ok))
        });
        self.blamed_stream(entries.try_flatten())
    }
}

fn entries(record: &Record) -> Result<Vec<JournalEntry>, Error> {
    let (step, at) = (record.header.step.map_or(0, |step| step + 1), record.header.at);
    let mut events = Vec::new();
    for note in record.notes()? {
        match note {
            Note::Task(task, note) => {
                let damaged = |why| Record::damaged(record.seq, &why).at_step(step);
                of_task(task, note, at, &mut events).map_err(damaged)?;
            }
            Note::Attempt(_) => events.push(JournalEvent::Recovered),
            Note::RefusedInput(input) => events.push(JournalEvent::InputRefused { input: input.0 }),
            Note::Failed(failure) => events.push(JournalEvent::Failed { error: failure.message }),
            _ => {}
        }
    }
    Ok(events.into_iter().map(|event| JournalEntry { step, at: at.into(), event }).collect())
}

fn of_task(
    task: TaskId,
    note: TaskNote,
    at: Time,
    events: &mut Vec<JournalEvent>,
) -> Result<(), CodecError> {
    use JournalEvent as Event;
    let event = match note {
        TaskNote::Parked { added, .. } => {
            let own = added.iter().filter(|wait| wait.task == task.id);
            events.extend(own.filter_map(Question::of).map(Event::Asked));
            return Ok(());
        }
        TaskNote::Answered { id, key, value, by } => {
            Event::Answered { question: id.to_string(), key, answer: value.0, by }
        }
        TaskNote::Expired { key, .. } => Event::Expired { key },
        TaskNote::Received { id, key, value, .. } => {
            Event::Received { key, value: value.0, was_set_aside: id.is_none() }
        }
        TaskNote::EffectStarted { id, key, node, part } => {
            Event::EffectStarted { effect: id.to_string(), key, node, part }
        }
        TaskNote::EffectFinished { id, key, result } => {
            Event::EffectFinished { effect: id.to_string(), key, result: result.0 }
        }
        TaskNote::EffectFailed { id, key, error } => {
            Event::EffectFailed { effect: id.to_string(), key, error }
        }
        TaskNote::Failed { node, path, error, is_last } => {
            Event::TryFailed { node, path, error, is_last }
        }
        TaskNote::Child(ChildStep { graph, path, step, checkpoint, .. }) => {
            let Some(checkpoint) = parts(checkpoint.0.as_bytes()).next() else { return Ok(()) };
            Event::SubgraphStep { graph, path, change: Change::read(step, at, checkpoint?, None)? }
        }
        TaskNote::Refused { .. }
        | TaskNote::Deadline { .. }
        | TaskNote::Held { .. }
        | TaskNote::Dropped => {
            return Ok(());
        }
    };
    events.push(event);
    Ok(())
}
