//! How a run ended, for a caller that did not run it.

use super::{Snapshot, Thread, load::Trail, session::no_thread};
use crate::{
    checkpoint::Status,
    error::{Error, ErrorKind},
    graph::{DurableGraph, Node},
    log::{Cause, Failure, Notes, Time},
    run::{Outcome, Pause, PauseReason},
};

/// How far a thread's last run has come. Given by [`Thread::progress`].
#[derive(Debug)]
pub enum Progress<S> {
    /// It has steps to take now: it is running, was left running, or its timer or signal is due.
    Underway,
    /// It is done or paused.
    Ended(Outcome<S>),
    /// It failed. The error has its kind, step, node and message, but not the node's own type.
    Failed(Error),
    /// It was abandoned.
    Abandoned,
}

impl<G: DurableGraph> Thread<G> {
    /// Reads from the log how the last run ended, whoever ran it.
    pub async fn progress(&self) -> Result<Progress<G::State>, Error> {
        loop {
            match self.read_progress().await.map_err(|error| self.log.blame(error))? {
                Some(Progress::Failed(error)) => {
                    return Ok(Progress::Failed(self.log.blame(error)));
                }
                Some(progress) => return Ok(progress),
                None => {}
            }
        }
    }

    /// The progress of the run that the record `since` belongs to, even if another has begun after
    /// it. `None` stands for the last record. It moves `since` past what need not be read again.
    #[cfg(feature = "temporal")]
    pub(crate) async fn progress_since(
        &self,
        since: &mut Option<u64>,
    ) -> Result<Progress<G::State>, Error> {
        // In this order: if the latest is another run's, the end of ours is in the log by then.
        let latest = self.progress().await?;
        let earlier = self.earlier_end(since).await.map_err(|error| self.log.blame(error))?;
        Ok(earlier.unwrap_or(latest))
    }

    /// The first end of a run from `since` on, if other records follow it.
    #[cfg(feature = "temporal")]
    async fn earlier_end(
        &self,
        since: &mut Option<u64>,
    ) -> Result<Option<Progress<G::State>>, Error> {
        const PAGE: u64 = 128;
        let last = self.log.last().await?.ok_or_else(no_thread)?.seq;
        let since = since.get_or_insert(last);
        while *since < last {
            let end = last.min(*since + PAGE);
            let records = self.log.read(*since..end).await?;
            let done = records.iter().find(|record| record.header.status == Status::Done);
            if let Some(step) = done.map(|record| record.header.step) {
                let trail = Trail::at(&self.log, step).await?;
                return trail.map(|trail| progress_of::<G>(&trail, Notes::default())).transpose();
            }
            *since = end;
        }
        Ok(None)
    }

    /// `None` if the log changed between two reads.
    async fn read_progress(&self) -> Result<Option<Progress<G::State>>, Error> {
        let last = self.log.last().await?.ok_or_else(no_thread)?;
        if last.header.status == Status::Running {
            return Ok(Some(Progress::Underway));
        }
        let trail = Trail::latest(&self.log).await?.ok_or_else(no_thread)?;
        let (last, mut notes) = (trail.last(), trail.notes()?);
        if notes.standing(last.header.status).awaits_signal {
            notes.fill_inbox(self.log.signals().await?);
            // A runner may have taken the signal out of the inbox.
            if self.log.last().await?.is_none_or(|newest| newest.seq != last.seq) {
                return Ok(None);
            }
        }
        progress_of::<G>(&trail, notes).map(Some)
    }
}

fn progress_of<G: DurableGraph>(
    trail: &Trail,
    mut notes: Notes,
) -> Result<Progress<G::State>, Error> {
    let status = trail.last().header.status;
    if status == Status::Running || status == Status::Paused && notes.any_news(Time::now()) {
        return Ok(Progress::Underway);
    }
    if let Some(failure) = notes.failure.take().filter(|_| status == Status::Failed) {
        return Ok(Progress::Failed(recalled::<G>(failure)));
    }
    let Snapshot { state, step, next, change, .. } = trail.snapshot::<G>(false)?;
    let reason = match status {
        Status::Done if change.cause == Cause::Abandon => return Ok(Progress::Abandoned),
        Status::Done => return Ok(Progress::Ended(Outcome::Done(state))),
        Status::Paused if notes.open_waits().next().is_some() => PauseReason::Waiting,
        Status::Paused => PauseReason::Breakpoint,
        _ => PauseReason::Stopped,
    };
    Ok(Progress::Ended(Outcome::Paused(Pause::new(reason, step, next, notes.open_waits()))))
}

fn recalled<G: DurableGraph>(Failure { message, kind, step, node }: Failure) -> Error {
    let node = G::Node::ALL.iter().map(|it| it.name()).find(|name| Some(*name) == node.as_deref());
    Error::recalled(kind.unwrap_or(ErrorKind::Node), step, node, &message)
}
