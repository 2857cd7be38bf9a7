//! What a thread's records add up to, beside its state.
//!
//! A record moves the facts by three transitions, in this order: its checkpoint, each of its
//! notes, and its status. The writer and every reader use the same three, so a thread that stayed
//! open has the facts that a load would give.

use super::{
    CallId, CallRecord, CallStart, Cause, Checkpoint, End, Failure, Note, Past, Record, RunRecord,
    RunStart, RunStatus, Stamp, StepFacts, TaskNote, Time, format_1::OldNote, frontier, parts,
    recent::Recent, step::Effect,
};
use crate::{
    checkpoint::Status,
    codec::CodecError,
    error::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize};

/// How many discarded steps are kept in view of nodes, if no run finishes meanwhile.
const MAX_DISCARDED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The latest run.
    pub run: Option<RunRecord>,
    /// The latest call that began.
    pub call: Option<CallRecord>,
    /// The records at which the chains of earlier runs and calls begin.
    pub past_run: Option<u64>,
    pub past_call: Option<u64>,
    pub requests: Recent,
    /// The messages that have been used. A sender who lost its reply may post one again.
    pub received: Recent,
    /// Unclean losses since the run last made progress.
    pub attempts: u32,
    /// When the latest of those attempts may begin.
    pub retry_at: Option<Time>,
    /// The steps that were dropped in flight since a run last finished, oldest first.
    pub discarded: Vec<Discarded>,
    pub step: StepFacts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Discarded {
    pub step: u64,
    pub nodes: Vec<String>,
    pub effects: Vec<Effect>,
    pub has_unknown_past: bool,
}

impl Facts {
    /// `replaced` is the frontier before the checkpoint.
    pub(super) fn checkpoint(
        &mut self,
        checkpoint: &Checkpoint<&[u8]>,
        replaced: &[u8],
        stamp: Stamp,
    ) {
        if Some(checkpoint.visit) != stamp.step {
            return self.step.outdate();
        }
        self.progress();
        let step = std::mem::take(&mut self.step);
        match checkpoint.cause {
            Cause::Step if checkpoint.next.is_empty() => self.discarded.clear(),
            Cause::Step => {}
            _ if replaced.is_empty() => {}
            _ => self.discard(step, replaced, checkpoint.visit),
        }
        let is_copy = checkpoint.cause == Cause::Fork || checkpoint.parent.is_some();
        // The branch that is left may have gone on to do what those steps never began.
        self.discarded.iter_mut().for_each(|step| step.has_unknown_past |= is_copy);
        match checkpoint.cause {
            Cause::Abandon => self.close(RunStatus::Abandoned, stamp),
            Cause::Input => self.close(RunStatus::Superseded, stamp),
            _ if is_copy => {
                self.close(RunStatus::Superseded, stamp);
                self.step.mark_unknown_past();
            }
            _ => {}
        }
    }

    fn discard(&mut self, facts: StepFacts, frontier: &[u8], step: u64) {
        let nodes = frontier::nodes(frontier).unwrap_or_default();
        let nodes = nodes.into_iter().map(str::to_owned).collect();
        let has_unknown_past = facts.has_unknown_past();
        if self.discarded.len() == MAX_DISCARDED {
            // Many failed tries must not push out what was done to the world.
            let idle = self.discarded.iter().position(|step| step.effects.is_empty());
            self.discarded.remove(idle.unwrap_or(0));
        }
        self.discarded.push(Discarded {
            step,
            nodes,
            effects: facts.into_effects(),
            has_unknown_past,
        });
    }

    /// Ends the run and its call for good, with the step before this one as their last.
    fn close(&mut self, status: RunStatus, stamp: Stamp) {
        let stamp = Stamp { step: stamp.step.and_then(|step| step.checked_sub(1)), ..stamp };
        let end = || End::before(status, stamp);
        if let Some(call) = &mut self.call {
            call.end.get_or_insert_with(end);
        }
        if let Some(run) = self.run.as_mut().filter(|run| !run.is_over) {
            run.is_over = true;
            // A failure says more about a run than that something came after it.
            if run.end.as_ref().is_none_or(|end| end.status != RunStatus::Failed) {
                run.end = Some(end());
            }
        }
    }

    fn progress(&mut self) {
        (self.attempts, self.retry_at) = (0, None);
    }

    pub(super) fn note(&mut self, note: Note, stamp: Stamp) {
        match note {
            Note::Run(start) => self.begin_run(start, stamp),
            Note::Call(start) => self.begin_call(start),
            Note::Settings(settings) => {
                self.run.iter_mut().for_each(|run| run.start.settings = settings.clone());
            }
            Note::Context(context) => {
                self.run.iter_mut().for_each(|run| run.start.context = Some(context.clone()));
            }
            Note::PastRun(_) => self.past_run = Some(stamp.seq),
            Note::PastCall(past) => {
                self.past_call = Some(stamp.seq);
                if past.record.run.is_none() {
                    self.dequeue(&past.record.start);
                }
            }
            Note::ImportedCall(call) => self.call = Some(*call),
            Note::Requests(ids) => ids.into_iter().for_each(|id| self.requests.remember(id)),
            Note::Attempt(retry_at) => {
                (self.attempts, self.retry_at) = (self.attempts + 1, Some(retry_at));
                self.run.iter_mut().for_each(|run| run.attempts += 1);
            }
            Note::RefusedInput(_) => {}
            Note::Task(task, note) => {
                self.task_note(&note);
                self.step.note(task, note);
            }
            Note::Breakpoint => self.step.pass_breakpoint(),
            Note::Failed(failure) => self.step.fail(failure),
        }
    }

    fn begin_run(&mut self, start: RunStart, stamp: Stamp) {
        self.run = Some(RunRecord {
            start,
            number: self.run.as_ref().map_or(1, |run| run.number + 1),
            metadata: None,
            began_at: stamp.at,
            first_step: stamp.step,
            calls: 0,
            attempts: 0,
            end: None,
            is_over: false,
        });
    }

    fn dequeue(&mut self, call: &CallStart) {
        if call.was_queued {
            self.received.remember(CallId(call.id).message());
        }
    }

    fn begin_call(&mut self, start: CallStart) {
        self.dequeue(&start);
        self.progress();
        if let Some(run) = &mut self.run {
            run.calls += 1;
            if run.calls == 1 {
                run.metadata = start.metadata.clone();
            }
        }
        let run = self.run.as_ref().map(|run| run.start.id);
        self.call = Some(CallRecord { start, run, refusal: None, end: None });
    }

    fn task_note(&mut self, note: &TaskNote) {
        match note {
            TaskNote::Received { message, .. } => {
                self.received.remember(*message);
                self.progress();
            }
            TaskNote::EffectFinished { .. } | TaskNote::Child(_) | TaskNote::Held { .. } => {
                self.progress();
            }
            TaskNote::Refused { error, .. } => {
                let (message, kind) = (error.clone(), Some(ErrorKind::WrongType));
                if let Some(call) = self.call.as_mut().filter(|call| call.end.is_none()) {
                    call.refusal =
                        Some(Box::new(Failure { message, kind, step: None, node: None }));
                }
            }
            _ => {}
        }
    }

    /// A thread that is not running has no open call.
    pub(super) fn stand(&mut self, status: Status, stamp: Stamp) {
        let failure = self.step.failure().filter(|_| status == Status::Failed);
        let end = || End::new(status.into(), stamp, failure.cloned());
        if let Some(run) = self.run.as_mut().filter(|run| !run.is_over) {
            run.end = (status != Status::Running).then(end);
            run.is_over = status == Status::Done;
        }
        if status == Status::Running {
            return;
        }
        if let Some(call) = self.call.as_mut().filter(|call| call.end.is_none()) {
            call.end = Some(match call.refusal.take().filter(|_| status == Status::Paused) {
                Some(refusal) => End::new(RunStatus::Failed, stamp, Some(*refusal)),
                None => end(),
            });
        }
        self.progress();
    }

    /// The note that puts the latest run in the chain, to make way for another.
    pub(super) fn past_run_note(&self) -> Option<Note> {
        let mut record = self.run.clone()?;
        record.start.context = None;
        Some(Note::PastRun(Box::new(Past { record, earlier: self.past_run })))
    }

    pub(super) fn past_call_note(&self, record: CallRecord) -> Note {
        Note::PastCall(Box::new(Past { record, earlier: self.past_call }))
    }

    /// The call that has begun and not ended.
    pub fn open_call(&self) -> Option<&CallRecord> {
        self.call.as_ref().filter(|call| call.end.is_none())
    }

    /// The run that can still be resumed.
    pub fn unfinished_run(&self) -> Option<&RunRecord> {
        self.run.as_ref().filter(|run| !run.is_over)
    }

    /// Whether input may take the place of the last run, on a thread with this status.
    pub fn can_supersede(&self, status: Status) -> bool {
        status != Status::Paused && !self.step.has_open_question()
    }

    /// Whether it is the turn of queued input.
    pub fn takes_queued(&self, status: Status) -> bool {
        status != Status::Running && self.can_supersede(status)
    }
}

/// The facts after some records.
#[derive(Default)]
pub struct Replayed {
    pub facts: Facts,
    /// Signals that were taken under format 1, which removed them only after the step.
    pub undiscarded: Vec<u64>,
}

impl Replayed {
    /// Replays records, of which only the first may be a snapshot.
    pub fn of(records: &[Record]) -> Result<Self, Error> {
        let (mut replayed, mut frontier) = (Self::default(), &[][..]);
        for record in records {
            let next_step = record.header.step.map_or(0, |step| step + 1);
            let damaged = |why| Record::damaged(record.seq, &why).at_step(next_step);
            replayed.apply(record, frontier).map_err(damaged)?;
            frontier = record.state().map_or(frontier, |checkpoint| checkpoint.next);
        }
        Ok(replayed)
    }

    fn apply(&mut self, record: &Record, frontier: &[u8]) -> Result<(), CodecError> {
        let (facts, stamp) = (&mut self.facts, record.stamp());
        if let Some(snapshot) = record.facts() {
            *facts = parts(snapshot).next().unwrap_or_else(|| Ok(Facts::default()))?;
            return Ok(());
        }
        if let Some(checkpoint) = record.checkpoint() {
            facts.checkpoint(&checkpoint, frontier, stamp);
        }
        if record.is_format_1() {
            facts.step.mark_unknown_past();
            for note in parts::<OldNote>(record.raw_notes()) {
                let note = note?;
                self.undiscarded.extend(note.received());
                if let Some(note) = note.upgrade(&facts.step) {
                    facts.note(note, stamp);
                }
            }
        } else {
            parts(record.raw_notes()).try_for_each(|note| note.map(|it| facts.note(it, stamp)))?;
        }
        facts.stand(record.header.status, stamp);
        Ok(())
    }
}
