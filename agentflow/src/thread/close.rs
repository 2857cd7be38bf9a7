//! How a call on a thread ends: its last record, giving the thread up, and keeping it warm.

use super::{
    Thread,
    launch::Final,
    prune::{prune, snapshot_if_due},
    snapshot,
    steps::{StepWriter, Typed},
};
use crate::{
    checkpoint::Status,
    error::{Error, ErrorKind},
    graph::{DurableGraph, Graph},
    log::{CallKind, CallRecord, CallStart, ClaimGuard, Note, RunId, Writer},
    run::{Frozen, Halt, Outcome, Pause, PauseReason, Update},
};
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// How long past its timeout a call waits for its last record. That goes on without it afterwards.
const GRACE: Duration = Duration::from_millis(500);

/// What only the keeper of the thread itself has, and not that of a subgraph.
pub struct ThreadCall<G: Graph> {
    pub thread: Thread<G>,
    pub claim: ClaimGuard,
    pub start: Option<CallStart>,
    pub run: Option<RunId>,
    /// An update that is held back with the answers.
    pub update: Option<Update<G>>,
    /// The command that was held back has been turned away, so the call must leave no trace.
    pub is_refused: bool,
    /// What a stop leaves the thread as.
    pub once_stopped: Status,
    pub deadline: Option<Instant>,
}

pub enum Closed<S> {
    Done(Arc<S>),
    /// With the state, unless a try that was timed out still holds it.
    Paused(Pause, Option<Arc<S>>),
}

impl<S> Closed<S> {
    pub fn into_outcome<F: Final<S>>(self) -> Outcome<F> {
        match self {
            Self::Done(state) => Outcome::Done(F::from_shared(state)),
            Self::Paused(pause, _) => Outcome::Paused(pause),
        }
    }
}

impl<G: DurableGraph> StepWriter<G> {
    /// The call that its steps belong to, as it stands before the first of them.
    pub fn call_record(&self) -> Option<CallRecord> {
        let call = self.call.as_ref()?;
        let (start, run) = (call.start.clone()?, call.run.map(|run| run.0));
        Some(CallRecord { start, run, refusal: None, end: None })
    }
}

/// `is_shared` says whether the app may keep the state of a run that is done.
pub async fn close<G: DurableGraph>(
    board: Frozen<G>,
    mut keeper: StepWriter<G>,
    halt: Result<Halt, Error>,
    is_shared: bool,
) -> Result<Closed<G::State>, Error> {
    let Some(call) = keeper.call.take() else {
        halt?;
        return Ok(match keeper.known_pause {
            Some(pause) => Closed::Paused(*pause, None),
            None => Closed::Done(Arc::new(board.into_state())),
        });
    };
    let thread = call.thread.clone();
    let pause = thread.blamed(call.end_in_time(halt).await)?;
    let state = board.try_into_state().map(Arc::new);
    if pause.is_some() || is_shared {
        let writer = keeper.writer.clone();
        thread.keep_warm(&writer, state.clone().map(|state| keeper.into_typed(state)));
    }
    Ok(match pause {
        Some(pause) => Closed::Paused(pause, state),
        None => Closed::Done(state.expect("the last fold had the state to itself")),
    })
}

impl<G: DurableGraph> ThreadCall<G> {
    pub fn prunes(&self) -> bool {
        self.thread.steps_to_keep(&self.claim).is_some()
    }

    async fn end_in_time(
        self: Box<Self>,
        halt: Result<Halt, Error>,
    ) -> Result<Option<Pause>, Error> {
        let (deadline, (halt, error)) = (
            self.deadline,
            match halt {
                Ok(halt) => (Ok(halt), None),
                Err(error) => (Err(Note::Failed((&error).into())), Some(error)),
            },
        );
        let ended = match deadline {
            None => self.end(halt).await,
            Some(deadline) => {
                let patience = deadline.saturating_duration_since(Instant::now()) + GRACE;
                match tokio::time::timeout(patience, tokio::spawn(self.end(halt))).await {
                    Ok(Ok(ended)) => ended,
                    Ok(Err(panic)) => Err(Error::new(ErrorKind::Panic, panic)),
                    Err(_) => {
                        Err(Error::new(ErrorKind::Timeout, "the run's end was not stored in time"))
                    }
                }
            }
        };
        error.map_or(ended, Err)
    }

    /// Records how the call ended, and gives the thread up. The note is that of a failure.
    async fn end(self: Box<Self>, halt: Result<Halt, Note>) -> Result<Option<Pause>, Error> {
        let writer = &**self.claim;
        if let Err(refusal) = self.record_command() {
            writer.release().await;
            return Err(refusal);
        }
        if !writer.is_accepted() {
            // Any failure to store it shows again below.
            _ = writer.flush_command().await;
        }
        let ended = match halt {
            Ok(Halt::Done) => Ok(None),
            Ok(halt) => self.pause(halt).await.map(Some),
            Err(failure) => {
                fail(writer, failure).await;
                return Ok(None);
            }
        };
        let finished = match ended {
            Ok(pause) => self.thread.finish(writer).await.map(|()| pause),
            Err(error) => {
                fail(writer, Note::Failed((&error).into())).await;
                Err(error)
            }
        };
        finished.and_then(|pause| self.late_refusal().map_or(Ok(pause), Err))
    }

    /// A call that ends before its answers have been checked still records them, unless one was
    /// refused or an update depends on them.
    fn record_command(&self) -> Result<(), Error> {
        let mut thread = self.claim.thread();
        let opening = thread.end_check()?;
        if self.is_refused || self.update.is_some() {
            let message = "the call ended before its answers were checked, so it recorded nothing";
            return Err(Error::new(ErrorKind::Stopped, message));
        }
        opening.map_or(Ok(()), |opening| thread.open(opening, Status::Running))
    }

    async fn pause(&self, halt: Halt) -> Result<Pause, Error> {
        let (reason, status, why) = match &halt {
            halt if halt.is_stop() => (PauseReason::Stopped, self.once_stopped, None),
            Halt::Breakpoint => (PauseReason::Breakpoint, Status::Paused, Some(Note::Breakpoint)),
            _ => (PauseReason::Waiting, Status::Paused, None),
        };
        if let Halt::Waiting(parked) = halt {
            self.claim.thread().park(parked)?;
        }
        snapshot_if_due(&self.claim).await?;
        let mut thread = self.claim.thread();
        if status != Status::Running {
            thread.stand(why, status)?;
        }
        let head = thread.head().ok_or_else(super::any::no_thread)?;
        snapshot::pause(reason, head.step, &head.next, thread.step(), Some(G::TOPOLOGY))
    }

    /// An answer of this call that was recorded unchecked, and that its node has turned away since.
    fn late_refusal(&self) -> Option<Error> {
        self.start.as_ref().filter(|start| start.kind == CallKind::Answer)?;
        let thread = self.claim.thread();
        let failure = thread.facts().call.as_ref()?.end.as_ref()?.failure.as_ref()?;
        Some(Error::new(ErrorKind::WrongType, failure.message.clone()))
    }
}

/// Leaves the error for snapshots and lists to show. If that fails too, the thread looks crashed,
/// and resumes just the same.
async fn fail(writer: &Writer, failure: Note) {
    // What the step's tasks have recorded goes first, but may itself be what cannot be stored.
    if writer.recover() && (writer.flush().await.is_ok() || writer.recover()) {
        let mut thread = writer.thread();
        // A timeout can strike while the last commit is on its way.
        if thread.status() != Status::Done {
            _ = thread.stand(Some(failure), Status::Failed);
        }
        drop(thread);
    }
    _ = writer.finish().await;
}

impl<G: DurableGraph> Thread<G> {
    fn steps_to_keep(&self, writer: &Writer) -> Option<u64> {
        self.app.kept_steps.filter(|_| writer.thread().has_new_snapshot())
    }

    /// Stores all that has been recorded, prunes as the app asks, and gives the thread up.
    pub(super) async fn finish(&self, writer: &Writer) -> Result<(), Error> {
        if let Some(steps) = self.steps_to_keep(writer)
            && writer.flush().await.is_ok()
        {
            // The call has done its work, and the next snapshot brings another chance.
            _ = prune(&self.log, writer, steps).await;
        }
        writer.finish().await
    }

    pub(super) fn keep_warm(&self, writer: &Writer, typed: Option<Typed<Arc<G::State>>>) {
        match typed.and_then(|typed| Some((writer.take_warm()?, typed))) {
            Some((thread, typed)) => self.app.warm.put(&self.log.thread, thread, typed),
            None => self.app.warm.forget(self.id()),
        }
    }
}
