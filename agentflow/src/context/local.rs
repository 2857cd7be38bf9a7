//! What one task, or one part of it, has asked for so far.

use super::in_flight::InFlight;
use crate::{
    error::Error,
    log::{Id, TaskId, TaskNote, Wait, Writer},
    plumbing::lock,
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

/// The most bytes of a part's name that are stored with its effects.
const NAME_BYTES: usize = 128;

/// Made when the task first asks for something.
pub struct Local {
    /// The task's id, or that of a part of it.
    pub id: Id,
    pub task: TaskId,
    /// The names of the part, and of those that it is a part of, as they are stored.
    pub names: Vec<String>,
    pub writer: Arc<Writer>,
    pub attempt: Mutex<Attempt>,
    /// Shared by all the parts of a task.
    pub in_flight: Arc<InFlight>,
    salt: Option<Id>,
    /// What this is a part of.
    whole: Option<Arc<Self>>,
}

#[derive(Default)]
pub struct Attempt {
    calls: HashMap<Id, u64>,
    /// The effects that are being polled right now, outermost first.
    pub effects: Vec<Id>,
    pub waits: Vec<Wait>,
    pub answered: Vec<(Id, String)>,
    /// Kept apart, since a rerun that skips the effect is not meant to meet them again.
    pub answered_in_effects: Vec<Id>,
}

/// A part's name as it is stored.
pub fn stored_name(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_BYTES)]
}

impl Local {
    pub fn new(task: TaskId, writer: Arc<Writer>) -> Self {
        let salt = writer.thread().step().salt();
        let (names, attempt, in_flight) = Default::default();
        Self { id: task.id, task, names, writer, attempt, in_flight, salt, whole: None }
    }

    pub fn part(self: &Arc<Self>, names: &[&str]) -> Self {
        let bytes: Vec<&[u8]> = names.iter().map(|name| name.as_bytes()).collect();
        let stored = names.iter().map(|name| stored_name(name).to_owned());
        Self {
            id: self.next_call(&bytes),
            task: self.task,
            names: self.names.iter().cloned().chain(stored).collect(),
            writer: self.writer.clone(),
            attempt: Mutex::default(),
            in_flight: self.in_flight.clone(),
            salt: self.salt,
            whole: Some(self.clone()),
        }
    }

    /// The id of this call: the first call with these `parts` in this try, or the second, and so on.
    /// Each effect counts its own calls, so skipping it shifts no others.
    pub fn next_call(&self, parts: &[&[u8]]) -> Id {
        let mut attempt = lock(&self.attempt);
        let id = attempt.effects.last().unwrap_or(&self.id).child(parts);
        let calls = attempt.calls.entry(id).or_default();
        *calls += 1;
        id.child(&[&calls.to_le_bytes()])
    }

    /// An id as outsiders see it, which a fork does not share with its source.
    pub fn public(&self, id: Id) -> Id {
        self.salt.map_or(id, |salt| salt.child(&[&id.0.to_le_bytes()]))
    }

    pub fn note(&self, note: TaskNote) -> Result<(), Error> {
        self.writer.thread().note_task(self.task, note)
    }

    fn and_wholes(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |part| part.whole.as_deref())
    }

    pub fn got_past(&self, question: Id, key: String) {
        let mut attempt = lock(&self.and_wholes().last().unwrap_or(self).attempt);
        if attempt.effects.is_empty() && self.whole.is_none() {
            attempt.answered.push((question, key));
        } else {
            attempt.answered_in_effects.push(question);
        }
    }

    /// Has the task pause for these waits. It first lets the task's other effects finish, since the
    /// error that follows may make `try_join!` or `select!` drop them.
    pub async fn wait(&self, waits: Vec<Wait>) {
        self.in_flight.let_others_finish().await;
        self.and_wholes()
            .for_each(|local| lock(&local.attempt).waits.extend(waits.iter().cloned()));
    }
}
