//! The signals that an open thread has seen in its inbox.

use super::OpenThread;
use crate::{
    error::Error,
    log::{Blob, Id, Note, Signal, TaskId, TaskNote, Time, WaitsOn},
};
use std::collections::BTreeSet;

impl OpenThread {
    /// The keys of the signals that the thread waits for.
    pub fn awaited_keys(&self) -> BTreeSet<String> {
        let waits = self.step().open_waits().filter(|wait| wait.on == WaitsOn::Signal);
        waits.map(|wait| wait.key.clone()).collect()
    }

    pub fn has_signal(&self, key: &str) -> bool {
        self.call.signals.get(key).is_some_and(|signals| !signals.is_empty())
    }

    /// Whether the message is known to have been used already.
    pub fn has_taken(&self, message: u64) -> bool {
        let facts = self.facts();
        self.call.taken.contains(&message)
            || facts.received.contains(message)
            || facts.requests.contains(message)
    }

    /// A message was posted again after its first copy had been used. It must leave the inbox too.
    pub fn drop_double(&mut self, message: u64) {
        self.call.taken.insert(message);
        self.discard([message]);
    }

    /// Takes in the oldest signals of `key`, as just read from the inbox.
    pub fn fill_signals(&mut self, key: &str, signals: Vec<(u64, Signal)>) {
        let (doubles, new): (Vec<_>, Vec<_>) =
            signals.into_iter().partition(|(message, _)| self.has_taken(*message));
        doubles.into_iter().for_each(|(message, _)| self.drop_double(message));
        self.call.signals.insert(key.to_owned(), new.into());
    }

    /// Gives the oldest signal of `key` to the wait `id`, if it was sent by `until`. One that does
    /// not fit is set aside, or it would block every later one, and its error is returned.
    pub fn receive(
        &mut self,
        task: TaskId,
        id: Id,
        key: &str,
        until: Option<Time>,
        fits: impl FnOnce(&Blob) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let in_time =
            |(_, signal): &mut (u64, Signal)| until.is_none_or(|until| signal.at <= until);
        let oldest = self.call.signals.get_mut(key).and_then(|it| it.pop_front_if(in_time));
        let Some((message, Signal { key, value, request, .. })) = oldest else { return Ok(false) };
        let verdict = fits(&value);
        let received =
            TaskNote::Received { id: verdict.is_ok().then_some(id), key, message, value };
        let request = request.map(|request| Note::Requests(vec![request]));
        self.note(request.into_iter().chain([Note::Task(task, received)]))?;
        self.call.taken.insert(message);
        self.discard([message]);
        verdict.map(|()| true)
    }
}
