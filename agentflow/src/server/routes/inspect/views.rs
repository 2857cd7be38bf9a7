//! The engine's types, with times as text and durations in milliseconds.

use crate::{
    AskedAgain, Cause, Change, NodeName, Question, Segment, Snapshot, TaskInfo, TaskStatus, Work,
    checkpoint::Status,
    server::{
        json::{self, Raw},
        wire::{Timestamp, state::step_of},
    },
};
use serde::Serialize;

#[derive(Serialize)]
pub struct QuestionView {
    id: String,
    key: String,
    payload: Raw,
    expects: String,
    node: NodeName,
    path: Vec<Segment>,
    until: Option<Timestamp>,
    asked_again: Option<AskedAgain>,
}

impl From<Question> for QuestionView {
    fn from(question: Question) -> Self {
        let Question { id, key, payload, expects, node, path, until, asked_again, .. } = question;
        let payload = json::show(&payload);
        Self { id, key, payload, expects, node, path, until: until.map(Timestamp), asked_again }
    }
}

#[derive(Serialize)]
pub struct ChangeView {
    step: u64,
    /// `None` for a step that follows no other.
    parent: Option<u64>,
    at: Timestamp,
    cause: Cause,
    work: Vec<WorkView>,
}

#[derive(Serialize)]
struct WorkView {
    node: Option<NodeName>,
    tasks: usize,
    took_ms: f64,
    fields: Vec<String>,
}

impl From<Change> for ChangeView {
    fn from(Change { step, parent, at, cause, work, .. }: Change) -> Self {
        let work = work.into_iter().map(|Work { node, tasks, took, fields, .. }| WorkView {
            node,
            tasks,
            took_ms: took.as_micros() as f64 / 1000.0,
            fields,
        });
        Self { step, parent: step_of(parent), at: Timestamp(at), cause, work: work.collect() }
    }
}

#[derive(Serialize)]
struct TaskView {
    id: String,
    node: NodeName,
    item: Option<Raw>,
    status: TaskStatus,
    error: Option<String>,
}

impl From<TaskInfo> for TaskView {
    fn from(TaskInfo { id, node, item, status, error, .. }: TaskInfo) -> Self {
        Self { id, node, item: item.as_ref().map(json::show), status, error }
    }
}

#[derive(Serialize)]
pub struct SnapshotView {
    state: Raw,
    step: u64,
    status: Status,
    next: Vec<NodeName>,
    tasks: Vec<TaskView>,
    questions: Vec<QuestionView>,
    signals: Vec<String>,
    wake_at: Option<Timestamp>,
    error: Option<String>,
    change: ChangeView,
}

impl From<Snapshot<Raw>> for SnapshotView {
    fn from(snapshot: Snapshot<Raw>) -> Self {
        Self {
            state: snapshot.state,
            step: snapshot.step,
            status: snapshot.status,
            next: snapshot.next,
            tasks: snapshot.tasks.into_iter().map(Into::into).collect(),
            questions: snapshot.questions.into_iter().map(Into::into).collect(),
            signals: snapshot.signals,
            wake_at: snapshot.wake_at.map(Timestamp),
            error: snapshot.error,
            change: snapshot.change.into(),
        }
    }
}
