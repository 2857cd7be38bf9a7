//! Calls that may be repeated, and calls that leave the running to someone else.

use super::{
    OnThread,
    keeper::Recorder,
    launch::{Action, open_questions, unfinished},
    load::Trail,
    session::Session,
};
use crate::{
    checkpoint::{Claim, Status},
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{Notes, request_number},
    run::Run,
};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};

/// How long `submit` waits for another runner. It outlasts a dead runner's lease.
const PATIENCE: Duration = Duration::from_secs(30);

impl<G: DurableGraph> Run<G, OnThread<G>> {
    /// Makes the call safe to repeat, as after a timeout or a crash. The id is recorded together
    /// with the input or the answers. A call whose id the thread has taken before records nothing:
    /// it finishes what is left to run, and gives the outcome.
    ///
    /// The id alone is compared. A thread remembers its last 100, those of
    /// [`signal_once`](super::Thread::signal_once) included.
    pub fn request_id(mut self, id: impl AsRef<str>) -> Self {
        self.launch.request = Some(request_number(id.as_ref()));
        self
    }

    /// Records the input or the answers, and runs no node. The thread is left
    /// [`Running`](Status::Running), for any process to [`wake`](super::Thread::wake). Settings
    /// such as a step limit are not stored, and only a run can find that an answer has the wrong
    /// type.
    ///
    /// If another runner holds the thread, and the call may succeed after it, this waits for up to
    /// 30 s before it fails with [`ErrorKind::Busy`].
    pub async fn submit(self) -> Result<(), Error> {
        self.record().await.map(drop)
    }

    /// Submits, and gives the place in the log where the call's records begin, unless it is needless.
    pub(crate) async fn record(self) -> Result<Option<u64>, Error> {
        let (launch, deps) = self.into_parts();
        let log = launch.log.clone();
        let claim = launch.claim_if_needed().await.map_err(|error| log.blame(error))?;
        let Some(claim) = claim else { return Ok(None) };
        let record = |session: Arc<Session>, trail: Option<Trail>| async move {
            let first = trail.as_ref().map_or(0, |trail| trail.last().seq + 1);
            let is_new = !launch.is_repeat(&session.ledger.notes());
            if is_new {
                launch.begin(&mut Recorder::of(session.clone()), trail, &deps).await?;
            }
            session.release().await;
            Ok(is_new.then_some(first))
        };
        Session::with_claim(&log, G::TOPOLOGY.name, claim, record).await
    }
}

impl<G: DurableGraph> OnThread<G> {
    pub(super) fn is_repeat(&self, notes: &Notes) -> bool {
        self.request.is_some_and(|request| notes.requests.contains(request))
    }

    /// Waits for the claim, unless the log shows meanwhile that the call is needless or must fail.
    async fn claim_if_needed(&self) -> Result<Option<Box<dyn Claim>>, Error> {
        let started = Instant::now();
        loop {
            match self.log.claim().await {
                Err(error) if error.kind() == ErrorKind::Busy && started.elapsed() < PATIENCE => {}
                claim => return claim.map(Some),
            }
            if let Some(trail) = Trail::latest(&self.log).await? {
                let (status, notes) = (trail.last().header.status, trail.notes()?);
                match &self.action {
                    _ if self.is_repeat(&notes) => return Ok(None),
                    Action::Resume | Action::Wake if status == Status::Running => return Ok(None),
                    Action::Run(_) if status != Status::Done => return Err(unfinished(status)),
                    Action::Answer(answers) => _ = open_questions(&notes, answers)?,
                    _ => {}
                }
            }
            sleep(started.elapsed().clamp(Duration::from_millis(5), Duration::from_millis(500)))
                .await;
        }
    }
}
