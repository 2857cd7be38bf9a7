//! How a run or a call ended, for a caller that did not run it.

use super::{Snapshot, Thread, any::no_thread, load::Trail, snapshot};
use crate::{
    checkpoint::Status,
    error::{Error, ErrorKind},
    graph::{DurableGraph, Node, Topology},
    log::{CallId, Cause, End, Failure, Id, RunId, RunStatus, StepFacts, Time, Writer},
    run::{Outcome, Pause, PauseReason},
};
use futures_util::{TryStreamExt, future::ready};

/// How far a run or a call has come.
#[derive(Debug)]
pub enum Progress<S> {
    /// It has steps to take now: it is queued, running or was left running. Of a thread's last run,
    /// also that its timer or signal is due.
    Underway,
    /// It is done or paused.
    Ended(Outcome<S>),
    /// It failed. The error has its kind, step, node and message, but not the node's own type.
    Failed(Error),
    /// It was abandoned or superseded, or cancelled before it began.
    Abandoned,
}

impl<S> Progress<S> {
    /// What awaiting it would have given, unless it is underway. One that was abandoned gives
    /// [`ErrorKind::Stopped`].
    pub fn into_outcome(self) -> Option<Result<Outcome<S>, Error>> {
        match self {
            Self::Underway => None,
            Self::Ended(outcome) => Some(Ok(outcome)),
            Self::Failed(error) => Some(Err(error)),
            Self::Abandoned => Some(Err(Error::new(ErrorKind::Stopped, "the run was cancelled"))),
        }
    }
}

impl<G: DurableGraph> Thread<G> {
    /// Reads from the log how the last run ended, whoever ran it.
    pub async fn progress(&self) -> Result<Progress<G::State>, Error> {
        loop {
            if let Some(progress) = self.read_progress().await.transpose() {
                return self.named(progress);
            }
        }
    }

    /// How one call ended, whatever the thread has done since.
    pub async fn call_progress(&self, call: CallId) -> Result<Progress<G::State>, Error> {
        self.named(async { self.progress_at(self.existing_call(call).await?.end).await }.await)
    }

    /// How one run ended or where it rests, whatever the thread has done since.
    pub async fn run_progress(&self, run: RunId) -> Result<Progress<G::State>, Error> {
        self.named(self.read_run_progress(run.0).await)
    }

    /// Waits until the call has ended, in whatever process, and gives what awaiting it would have.
    /// It runs nothing itself.
    pub async fn outcome(&self, call: CallId) -> Result<Outcome<G::State>, Error> {
        loop {
            self.ended(call).await?;
            if let Some(outcome) = self.call_progress(call).await?.into_outcome() {
                return self.blamed(outcome);
            }
        }
    }

    /// The thread as a call left it, with the questions that were open then. `None` if the call has
    /// not ended, never began, or its last step was pruned.
    pub async fn snapshot_after(&self, call: CallId) -> Result<Option<Snapshot<G::State>>, Error> {
        let snapshot = async {
            let end = self.existing_call(call).await?.end;
            self.trail_at(end.and_then(|end| end.seq))
                .await?
                .map_or(Ok(None), |it| it.snapshot::<G>(true))
        };
        self.blamed(snapshot.await)
    }

    fn named(
        &self,
        progress: Result<Progress<G::State>, Error>,
    ) -> Result<Progress<G::State>, Error> {
        match self.blamed(progress)? {
            Progress::Failed(error) => Ok(Progress::Failed(self.log.blame(error))),
            progress => Ok(progress),
        }
    }

    pub(super) async fn read_run_progress(&self, id: Id) -> Result<Progress<G::State>, Error> {
        let runs = self.run_records(self.latest().await?.facts);
        let run = runs.try_filter(|run| ready(run.start.id == id)).try_next().await?;
        let missing = || Error::new(ErrorKind::NotFound, format!("it has no run {}", RunId(id)));
        self.progress_at(run.ok_or_else(missing)?.end).await
    }

    async fn trail_at(&self, seq: Option<u64>) -> Result<Option<Trail>, Error> {
        let Some(seq) = seq else { return Ok(None) };
        let Some(record) = self.log.record(seq).await? else { return Ok(None) };
        Trail::up_to(&self.log, record).await
    }

    async fn progress_at(&self, end: Option<End>) -> Result<Progress<G::State>, Error> {
        let Some(End { status, seq, failure, .. }) = end else { return Ok(Progress::Underway) };
        match (status, failure) {
            (_, Some(failure)) => Ok(Progress::Failed(recalled::<G>(*failure))),
            (RunStatus::Abandoned | RunStatus::Superseded, _) => Ok(Progress::Abandoned),
            (RunStatus::Stopped, _) if seq.is_none() => Ok(Progress::Abandoned),
            _ => {
                let pruned =
                    || Error::new(ErrorKind::NotFound, "the step that it ended at is not kept");
                let trail = self.trail_at(seq).await?.ok_or_else(pruned)?;
                outcome_of::<G>(&trail, &trail.facts()?.step).map(Progress::Ended)
            }
        }
    }

    /// `None` if the log changed between two reads.
    async fn read_progress(&self) -> Result<Option<Progress<G::State>>, Error> {
        let tip = self.tip().await?.ok_or_else(no_thread)?;
        let status = tip.last.header.status;
        if status == Status::Running {
            return Ok(Some(Progress::Underway));
        }
        let Some(trail) = Trail::up_to(&self.log, tip.last.clone()).await? else { return Ok(None) };
        let reader = Writer::read_only(self.log.clone(), trail.open(&tip)?);
        if status == Status::Paused && tip.summary.awaits_signal() {
            reader.read_awaited_signals().await?;
            // A runner may have taken the signal out of the inbox.
            if self.log.tip().await?.is_none_or(|newest| newest.last.seq != tip.last.seq) {
                return Ok(None);
            }
        }
        let thread = reader.thread();
        let cause = trail.head().and_then(|head| head.state()).map(|head| head.cause);
        Ok(Some(match (status, thread.step().failure()) {
            (Status::Paused, _) if thread.any_news(Time::now()) => Progress::Underway,
            (Status::Failed, Some(failure)) => Progress::Failed(recalled::<G>(failure.clone())),
            (Status::Done, _) if cause == Some(Cause::Abandon) => Progress::Abandoned,
            _ => Progress::Ended(outcome_of::<G>(&trail, thread.step())?),
        }))
    }
}

/// The outcome that a thread at rest shows.
fn outcome_of<G: DurableGraph>(
    trail: &Trail,
    facts: &StepFacts,
) -> Result<Outcome<G::State>, Error> {
    let restored = trail.restore()?.ok_or_else(no_thread)?;
    match trail.last().header.status {
        Status::Done => restored.state().map(Outcome::Done),
        status => resting_pause(status, restored.step, restored.head.next, facts, G::TOPOLOGY)
            .map(Outcome::Paused),
    }
}

pub fn resting_pause(
    status: Status,
    step: u64,
    next: &[u8],
    facts: &StepFacts,
    graph: &Topology,
) -> Result<Pause, Error> {
    let reason = match status {
        Status::Paused if facts.open_waits().next().is_some() => PauseReason::Waiting,
        Status::Paused => PauseReason::Breakpoint,
        _ => PauseReason::Stopped,
    };
    snapshot::pause(reason, step, next, facts, Some(graph))
}

fn recalled<G: DurableGraph>(Failure { message, kind, step, node }: Failure) -> Error {
    let node = G::Node::ALL.iter().map(|it| it.name()).find(|name| Some(*name) == node.as_deref());
    Error::recalled(kind.unwrap_or(ErrorKind::Node), step, node, &message)
}
