//! Waiting for a thread. The log gives every outcome, and the checkpointer says when to look.

use super::FleetThread;
use crate::{CallId, Error, Outcome, Progress, RunId, graph::DurableGraph};
use futures_util::TryStreamExt;

impl<G: DurableGraph> FleetThread<G> {
    /// Waits until the thread's last run is done, paused or failed, and gives what awaiting it
    /// would. A run that was cancelled gives [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    pub async fn outcome(&self) -> Result<Outcome<G::State>, Error> {
        self.follow(self.last_run().await?, |_| true).await
    }

    /// Waits until the call has ended, and gives its own outcome, whatever the thread did next.
    pub async fn outcome_of(&self, call: CallId) -> Result<Outcome<G::State>, Error> {
        if let Some(outcome) = self.local().call_progress(call).await?.into_outcome() {
            return outcome.map_err(|error| error.on_thread(self.id()));
        }
        self.adopt().await?;
        self.unless_given_up(self.local().outcome(call)).await
    }

    /// Waits for the thread's last run through any pauses, and gives its final state.
    pub async fn done(&self) -> Result<G::State, Error> {
        let is_done = |outcome: &Outcome<_>| matches!(outcome, Outcome::Done(_));
        let outcome = self.follow(self.last_run().await?, is_done).await?;
        Ok(outcome.done().expect("only an outcome that is done ends the wait"))
    }

    /// Waits until `run` fails or comes to an outcome that `is_final`. `None` is whichever run the
    /// thread has next, since one of format 1 has none until it is taken up.
    pub(super) async fn follow(
        &self,
        mut run: Option<RunId>,
        is_final: fn(&Outcome<G::State>) -> bool,
    ) -> Result<Outcome<G::State>, Error> {
        let mut watch = self.local().watch().await?;
        let mut is_woken = false;
        // Polled only once the workflow has been woken, or it could tell of an earlier one.
        let mut given_up = std::pin::pin!(self.link.given_up());
        loop {
            match self.progress_of(&mut run).await?.into_outcome() {
                Some(Ok(outcome)) if !is_final(&outcome) => {}
                Some(outcome) => return outcome.map_err(|error| error.on_thread(self.id())),
                None if is_woken => {}
                None => is_woken = self.adopt().await.map(|()| true)?,
            }
            tokio::select! {
                biased;
                () = watch.changed() => {}
                error = &mut given_up, if is_woken => return Err(error),
            }
        }
    }

    /// Call this only after a wake.
    pub(super) async fn unless_given_up<T>(
        &self,
        wait: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            ended = wait => ended,
            error = self.link.given_up() => Err(error),
        }
    }

    async fn progress_of(&self, run: &mut Option<RunId>) -> Result<Progress<G::State>, Error> {
        // Only this knows of a timer or a signal that is due. It is read first, so that it is the
        // run's own if that is still the last one afterwards.
        let progress = self.local().progress().await?;
        let last = self.last_run().await?;
        *run = run.or(last);
        match *run {
            Some(earlier) if Some(earlier) != last => self.local().run_progress(earlier).await,
            _ => Ok(progress),
        }
    }

    async fn last_run(&self) -> Result<Option<RunId>, Error> {
        Ok(self.local().runs().try_next().await?.map(|run| run.id))
    }
}
