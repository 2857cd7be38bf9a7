//! A thread that this process has claimed: the stored facts, the state of one call, and the records
//! that have yet to land. Its transitions do no I/O; [`Writer`](super::Writer) does that.
//!
//! # Invariants
//!
//! 1. `facts` and `head` are what a load would give once every record in the outbox has landed.
//!    They change only in `write`, `note` and `snapshot`, together with the record that says so.
//! 2. Nothing in `call` is stored, and nothing in it outlives the call. A thread that is kept warm
//!    starts its next call with `call` empty.
//! 3. Records land in the order in which they were made. Whoever acts on a fact, by starting an
//!    effect, running the next step or replying to a caller, first waits for the outbox to land.
//! 4. A command is one record. Until that is made, the command has changed nothing here but
//!    `call.check`, so to refuse it is to drop it.
//! 5. A message leaves the inbox in the same commit as the record that uses it, and the summary
//!    changes in the same commit as the record that changes it.
//! 6. After a record could not be made or did not land, `facts` is ahead of the log. The thread is
//!    then `is_spoilt`: it may record that failure, but is never kept warm.

mod answers;
mod signals;
#[cfg(test)]
mod tests;

use super::{
    CallRecord, Checkpoint, End, Facts, Id, Note, Opening, Parked, RECORD_COST, Record,
    ReplayBudget, Replayed, RunStatus, Stamp, StepFacts, TaskId, TaskNote, Time, Tip, WaitsOn,
    call_state::CallState,
    encode,
    outbox::{Mark, Outbox, Position},
    record::Snapshot,
};
use crate::{
    checkpoint::{Commit, Standing, Status, Summary, Topic},
    error::Error,
};

/// The last committed step, as far as going on from it needs.
#[derive(Clone)]
pub struct HeadStep {
    /// The thread's random id, from which those of its tasks follow.
    pub id: Id,
    pub step: u64,
    pub visit: u64,
    /// The stored frontier.
    pub next: Vec<u8>,
}

pub struct OpenThread {
    facts: Facts,
    /// `None` before the first input.
    head: Option<HeadStep>,
    /// The standing in the summary, as last queued.
    standing: Standing,
    budget: ReplayBudget,
    /// `None` for the tasks of a run in memory, whose facts are never stored.
    outbox: Option<Outbox>,
    has_new_snapshot: bool,
    is_spoilt: bool,
    call: CallState,
}

/// Opening and closing.
impl OpenThread {
    pub fn in_memory() -> Self {
        Self {
            facts: Facts::default(),
            head: None,
            standing: Standing::new("", Status::Done, std::time::UNIX_EPOCH),
            budget: ReplayBudget::default(),
            outbox: None,
            has_new_snapshot: false,
            is_spoilt: false,
            call: CallState::default(),
        }
    }

    /// A thread that has no record yet.
    pub fn empty() -> Self {
        Self { outbox: Some(Outbox::new(Position::empty(), None)), ..Self::in_memory() }
    }

    /// A thread as it was loaded. `head` has the number of its record.
    pub fn loaded(
        Tip { summary, last }: &Tip,
        Replayed { facts, undiscarded }: Replayed,
        head: Option<(Option<u64>, HeadStep)>,
        budget: ReplayBudget,
    ) -> Self {
        let (head_seq, head) = head.unzip();
        let outbox = Outbox::new(Position::after(last, head_seq.flatten()), Some(last.checksum()));
        let mut thread = Self { facts, head, budget, outbox: Some(outbox), ..Self::in_memory() };
        thread.adopt(summary);
        thread.call.taken.extend(&undiscarded);
        thread.discard(undiscarded);
        thread
    }

    /// Whether the log still ends in the record that this thread last wrote or read.
    pub fn is_current(&self, last: &Record) -> bool {
        self.outbox.as_ref().is_some_and(|outbox| {
            let Mark { position, checksum, .. } = outbox.taken();
            (position.thread, position.next_seq) == (last.header.thread, last.seq + 1)
                && checksum == Some(last.checksum())
        })
    }

    /// Takes the standing from the summary, which others may have amended.
    pub fn adopt(&mut self, summary: &Summary) {
        let Summary { graph, status, since, wake_at, awaits, attempts, owner, .. } =
            summary.clone();
        self.standing = Standing { graph, status, since, wake_at, awaits, attempts, owner };
    }

    /// The thread without its call, if all that it knows has landed.
    pub fn into_warm(self) -> Option<Self> {
        let is_clean = !self.is_spoilt && self.outbox.as_ref().is_some_and(Outbox::is_empty);
        is_clean.then(|| Self { call: CallState::default(), has_new_snapshot: false, ..self })
    }

    /// From now on the summary names this graph.
    pub fn set_graph(&mut self, graph: &str) {
        graph.clone_into(&mut self.standing.graph);
    }
}

/// What it knows.
impl OpenThread {
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub fn step(&self) -> &StepFacts {
        &self.facts.step
    }

    pub fn head(&self) -> Option<&HeadStep> {
        self.head.as_ref()
    }

    /// The number that the next checkpoint gets.
    pub fn next_step(&self) -> u64 {
        self.head.as_ref().map_or(0, |head| head.step + 1)
    }

    pub fn status(&self) -> Status {
        self.outbox.as_ref().map_or(Status::Running, |outbox| outbox.position().status)
    }

    pub fn exists(&self) -> bool {
        self.outbox.as_ref().is_some_and(|outbox| outbox.position().next_seq > 0)
    }

    /// See [`Header::thread`](super::Header::thread).
    pub fn mark(&self) -> u64 {
        self.outbox.as_ref().map_or(0, |outbox| outbox.position().thread)
    }

    /// The id of the graph's own task in place `slot` of the stored frontier.
    pub fn task_id(&self, slot: usize) -> Option<Id> {
        self.head.as_ref().map(|head| self.facts.step.task_id(head.id, head.visit, slot))
    }

    pub fn budget(&mut self) -> &mut ReplayBudget {
        &mut self.budget
    }

    /// How many bytes the facts would add to a snapshot, with or without the step in flight.
    pub fn facts_size(&mut self, keeps_step: bool) -> usize {
        let step = (!keeps_step).then(|| std::mem::take(&mut self.facts.step));
        let mut bytes = Vec::new();
        encode(&self.facts, &mut bytes);
        self.facts.step = step.unwrap_or_else(|| std::mem::take(&mut self.facts.step));
        bytes.len()
    }

    /// Whether this call has stored a snapshot, before which the log could be pruned cheaply.
    pub fn has_new_snapshot(&self) -> bool {
        self.has_new_snapshot
    }
}

/// Transitions.
impl OpenThread {
    /// Takes notes that must land together, and that leave the status as it is.
    pub fn note(&mut self, notes: impl IntoIterator<Item = Note>) -> Result<(), Error> {
        let notes: Vec<Note> = notes.into_iter().collect();
        if notes.is_empty() {
            return Ok(());
        }
        let Some(outbox) = &mut self.outbox else {
            let stamp = Stamp { seq: 0, at: std::time::UNIX_EPOCH.into(), step: None };
            notes.into_iter().for_each(|note| self.facts.note(note, stamp));
            return Ok(());
        };
        let mut bytes = Vec::new();
        notes.iter().for_each(|note| encode(note, &mut bytes));
        Record::check_size(bytes.len())?;
        self.budget.spend(bytes.len());
        let (stamp, is_new) = outbox.push_notes(bytes);
        self.budget.spend(if is_new { RECORD_COST } else { 0 });
        notes.into_iter().for_each(|note| self.facts.note(note, stamp));
        self.facts.stand(self.status(), stamp);
        if self.facts.attempts != self.standing.attempts {
            self.summarize(stamp.at);
        }
        Ok(())
    }

    /// Records the id of a request that has no record of its own, or a repeat would act on
    /// whatever has come since.
    pub fn remember(&mut self, request: Option<u64>) -> Result<(), Error> {
        self.note(request.filter(|_| self.exists()).map(|request| Note::Requests(vec![request])))
    }

    pub fn note_task(&mut self, task: TaskId, note: TaskNote) -> Result<(), Error> {
        self.note([Note::Task(task, note)])
    }

    /// Notes the tasks whose waits have changed.
    pub fn park(&mut self, tasks: Vec<Parked>) -> Result<(), Error> {
        tasks.into_iter().try_for_each(|parked| self.note(self.facts.step.parking(parked)))
    }

    /// Puts calls that were never, or are no longer, the thread's own in its chain of calls.
    pub fn archive(&mut self, call: CallRecord) -> Result<(), Error> {
        self.note([self.facts.past_call_note(call)])
    }

    /// Commits the step after `head`. A checkpoint with a base makes the record a snapshot.
    pub fn checkpoint(
        &mut self,
        checkpoint: Checkpoint<&[u8]>,
        opening: Option<Opening>,
        status: Status,
    ) -> Result<(), Error> {
        self.write(Some((self.next_step(), checkpoint)), opening, None, None, status)
    }

    /// Makes the first record of a fork, which may take over subgraphs in flight.
    pub fn fork(
        &mut self,
        checkpoint: Checkpoint<&[u8]>,
        in_flight: Option<StepFacts>,
        opening: Opening,
        status: Status,
    ) -> Result<(), Error> {
        self.write(Some((checkpoint.visit, checkpoint)), Some(opening), None, in_flight, status)
    }

    /// Records a command that has no checkpoint.
    pub fn open(&mut self, opening: Opening, status: Status) -> Result<(), Error> {
        self.write(None, Some(opening), None, None, status)
    }

    /// Changes the status, which ends the open call unless it is `Running`.
    pub fn stand(&mut self, why: Option<Note>, status: Status) -> Result<(), Error> {
        self.write(None, None, why, None, status)
    }

    /// Makes one record, and moves the facts by it as a reader will.
    fn write(
        &mut self,
        checkpoint: Option<(u64, Checkpoint<&[u8]>)>,
        mut opening: Option<Opening>,
        why: Option<Note>,
        in_flight: Option<StepFacts>,
        status: Status,
    ) -> Result<(), Error> {
        let Some(before) = self.outbox.as_ref().map(Outbox::position) else { return Ok(()) };
        let (step, mut checkpoint) = checkpoint.unzip();
        Record::check_size(checkpoint.map_or(0, |it| it.size()))?;
        let stamp = Stamp { seq: before.next_seq, at: Time::now(), step: step.or(before.step) };
        if let Some(checkpoint) = &checkpoint {
            let replaced = self.head.as_ref().map_or(&[][..], |head| &head.next);
            self.facts.checkpoint(checkpoint, replaced, stamp);
        }
        if let Some(in_flight) = in_flight {
            self.facts.step = in_flight;
        }
        let mut notes = Vec::new();
        let brought = opening.as_mut().map(|it| self.notes_of(it, stamp)).unwrap_or_default();
        for note in brought.into_iter().chain(why) {
            encode(&note, &mut notes);
            self.facts.note(note, stamp);
        }
        if let (Some(step), Some(checkpoint)) = (step, &mut checkpoint) {
            checkpoint.run = self.facts.unfinished_run().map(|run| run.number);
            self.advance(step, checkpoint);
        }
        self.facts.stand(status, stamp);

        let head = step.map(|_| stamp.seq).or(before.head);
        let after = Position { step: stamp.step, head, status, ..before };
        self.seal(after, stamp.at, checkpoint, &notes, None)?;
        let is_plain_step =
            opening.is_none() && (before.status, status) == (Status::Running, Status::Running);
        if let Some(Opening { caller, amendment, dequeued, .. }) = opening {
            if stamp.seq == 0 {
                self.standing.owner = caller.map(|caller| caller.id);
            }
            self.outbox.iter_mut().for_each(|it| it.last().amendment = amendment.clone());
            self.discard(dequeued);
        }
        if !is_plain_step || self.facts.attempts != self.standing.attempts {
            self.summarize(stamp.at);
        }
        Ok(())
    }

    fn notes_of(&self, opening: &mut Opening, stamp: Stamp) -> Vec<Note> {
        let mut notes = Vec::new();
        if let Some(run) = opening.run.take() {
            notes.extend(self.facts.past_run_note().into_iter().chain([Note::Run(run)]));
        }
        if let Some(call) = opening.call.take() {
            notes.extend(self.facts.call.clone().map(|mut last| {
                // It lost its runner, and this call answers a question that it had left open.
                last.end.get_or_insert_with(|| End::before(RunStatus::Superseded, stamp));
                self.facts.past_call_note(last)
            }));
            notes.push(Note::Call(call));
        }
        notes.extend(opening.settings.take().map(Note::Settings));
        notes.extend(opening.context.take().map(Note::Context));
        notes.extend(opening.request.map(|request| Note::Requests(vec![request])));
        let of = |id, note| Note::Task(TaskId { id, subgraph: None }, note);
        notes.extend(opening.answers.drain(..).map(|(id, answer)| {
            let (key, value, by) = (answer.key, answer.value, opening.caller.clone());
            of(answer.task, TaskNote::Answered { id, key, value, by })
        }));
        let completed = opening.completed.take();
        notes.extend(
            completed.map(|(id, version, update)| of(id, TaskNote::Held { version, update })),
        );
        notes
    }

    fn advance(&mut self, step: u64, checkpoint: &Checkpoint<&[u8]>) {
        let new = || HeadStep { id: Id::UNKNOWN, step, visit: step, next: Vec::new() };
        let head = self.head.get_or_insert_with(new);
        head.id = checkpoint.base.map_or(head.id, |base| base.id);
        (head.step, head.visit) = (step, checkpoint.visit);
        checkpoint.next.clone_into(&mut head.next);
    }

    /// Stores a snapshot in the middle of a step. `head` is the last checkpoint with a base added,
    /// and was committed at `committed_at`.
    pub fn snapshot(&mut self, head: Checkpoint<&[u8]>, committed_at: Time) -> Result<(), Error> {
        let Some(position) = self.outbox.as_ref().map(Outbox::position) else { return Ok(()) };
        let at = Time::now();
        self.facts
            .stand(position.status, Stamp { seq: position.next_seq, at, step: position.step });
        self.seal(position, at, Some(head), &[], Some(committed_at))
    }

    /// Queues the record number `position.next_seq`.
    fn seal(
        &mut self,
        mut position: Position,
        at: Time,
        checkpoint: Option<Checkpoint<&[u8]>>,
        notes: &[u8],
        repeats: Option<Time>,
    ) -> Result<(), Error> {
        let (seq, mut facts) = (position.next_seq, Vec::new());
        let is_snapshot = seq == 0 || checkpoint.is_some_and(|it| it.base.is_some());
        if is_snapshot {
            encode(&self.facts, &mut facts);
            position.from = seq;
        }
        let size = checkpoint.map_or(0, |it| it.size()) + notes.len() + facts.len();
        Record::check_size(size).inspect_err(|_| self.is_spoilt = true)?;
        if is_snapshot {
            let state = checkpoint.and_then(|it| it.base).map_or(0, |base| base.state.len());
            (self.budget, self.has_new_snapshot) =
                (ReplayBudget::new(state + facts.len(), 0), true);
        } else {
            self.budget.spend(size + RECORD_COST);
        }
        let snapshot = is_snapshot.then_some(Snapshot { facts: &facts[..], repeats });
        let entry = Record::seal(seq, position.header(at), checkpoint, notes, snapshot);
        let after = Position { next_seq: seq + 1, ..position };
        self.outbox.iter_mut().for_each(|outbox| outbox.push_sealed(after, entry.clone()));
        Ok(())
    }

    /// Brings the summary up to date, together with the newest record.
    fn summarize(&mut self, at: Time) {
        self.standing.since = at.in_millis();
        self.restate_summary();
    }

    /// The same, without counting as a change of the thread.
    pub fn restate_summary(&mut self) {
        let (facts, status) = (&self.facts, self.status());
        let waits = || facts.step.open_waits();
        let (wake_at, mut awaits) = match status {
            Status::Running => (facts.retry_at, vec![Topic::CANCEL]),
            Status::Paused => {
                let signals = waits().filter(|wait| wait.on == WaitsOn::Signal);
                let topics = signals.map(|wait| Topic::signal(&wait.key));
                (waits().filter_map(|wait| wait.until).min(), topics.collect())
            }
            _ => (None, facts.takes_queued(status).then_some(Topic::QUEUE).into_iter().collect()),
        };
        awaits.sort_unstable();
        awaits.dedup();
        let standing = &mut self.standing;
        (standing.status, standing.attempts) = (status, facts.attempts);
        (standing.wake_at, standing.awaits) = (wake_at.map(Time::in_millis), awaits);
        self.outbox.iter_mut().for_each(|outbox| outbox.last().standing = Some(standing.clone()));
    }

    /// Removes messages from the inbox, together with the newest record.
    pub fn discard(&mut self, messages: impl IntoIterator<Item = u64>) {
        for message in messages {
            self.outbox.iter_mut().for_each(|outbox| outbox.last().discard.push(message));
        }
    }
}

/// The outbox, for the writer.
impl OpenThread {
    /// How many drafts must land for all that is known now to be stored.
    pub(super) fn drafts(&self) -> u64 {
        self.outbox.as_ref().map_or(0, Outbox::count)
    }

    pub(super) fn landed(&self) -> Option<Mark> {
        self.outbox.as_ref().map(Outbox::taken)
    }

    pub(super) fn take_commit(&mut self) -> Option<(Commit, Mark)> {
        self.outbox.as_mut().filter(|outbox| !outbox.is_empty()).map(Outbox::take)
    }

    /// A commit has failed for good, and the log ends at `landed`.
    pub(super) fn spoil(&mut self, landed: Mark) {
        self.is_spoilt = true;
        self.outbox.iter_mut().for_each(|outbox| outbox.roll_back(landed));
    }

    pub fn is_spoilt(&self) -> bool {
        self.is_spoilt
    }
}
