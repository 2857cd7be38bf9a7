//! What a worker does with a thread. The log alone says what is left to do, so any of it may be
//! tried again.

use super::messages::{Order, Report};
use crate::{
    App, Error, ErrorKind, OnThread, Outcome, Pause, PauseReason, Progress, Run,
    graph::DurableGraph,
};
use futures_util::future::BoxFuture;
use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};
use tokio::{sync::watch, task::JoinSet, time::sleep};

/// How often to try for a thread that another runner holds, such as a dead one with a lease.
pub const BUSY_POLL: Duration = Duration::from_millis(200);

/// The wait before a thread that this worker cannot open is offered again. During a deploy,
/// another worker may be able to.
const REFUSAL_DELAY: Duration = Duration::from_millis(250);

/// How long a retried activity runs before it hands its thread over, at a barrier. Temporal counts
/// tries per activity, so without that each death in a long, healthy run would bring it nearer the last.
const PROBATION: Duration = Duration::from_secs(30);

/// Turns true when the worker is to stop, and closes when it is dropped.
pub type Stopping = watch::Receiver<bool>;

/// A registered graph, without its type.
pub trait Runner: Send + Sync {
    fn take_steps(
        &self,
        id: &str,
        stopping: Stopping,
        is_retry: bool,
    ) -> BoxFuture<'_, Result<Report, Error>>;
    fn abandon(&self, id: &str) -> BoxFuture<'_, Result<Report, Error>>;
}

pub struct Registered<G, F> {
    pub app: App<G>,
    pub settings: F,
}

impl<G, F> Runner for Registered<G, F>
where
    G: DurableGraph,
    F: Fn(Run<G, OnThread<G>>) -> Run<G, OnThread<G>> + Send + Sync,
{
    fn take_steps(
        &self,
        id: &str,
        mut stopping: Stopping,
        is_retry: bool,
    ) -> BoxFuture<'_, Result<Report, Error>> {
        let thread = self.app.thread(id);
        Box::pin(async move {
            if *stopping.borrow() {
                return Ok(Report::HandedOver);
            }
            let stop = async move {
                tokio::select! {
                    _ = stopping.wait_for(|&stop| stop) => {}
                    () = sleep(PROBATION), if is_retry => {}
                }
            };
            let error = match (self.settings)(thread.wake()).suspend_on(stop).await {
                Ok(Outcome::Paused(Pause { reason: PauseReason::Stopped, .. })) => {
                    return Ok(Report::HandedOver);
                }
                Ok(outcome) => return Ok(at_rest(outcome)),
                Err(error) => error,
            };
            match thread.progress().await? {
                Progress::Underway if error.kind() == ErrorKind::NotDue => Ok(Report::HandedOver),
                Progress::Underway => Err(error),
                Progress::Ended(outcome) => Ok(at_rest(outcome)),
                Progress::Failed(_) => Ok(Report::Failed),
                Progress::Abandoned => Ok(Report::Idle),
            }
        })
    }

    fn abandon(&self, id: &str) -> BoxFuture<'_, Result<Report, Error>> {
        let thread = self.app.thread(id);
        Box::pin(async move { thread.abandon().await.map(|()| Report::Idle) })
    }
}

fn at_rest<S>(outcome: Outcome<S>) -> Report {
    let waiting = outcome.paused().filter(|pause| pause.reason == PauseReason::Waiting);
    waiting.and_then(|pause| pause.wake_at).map_or(Report::Idle, Report::Sleeping)
}

pub struct Runners {
    pub graphs: BTreeMap<&'static str, Arc<dyn Runner>>,
    pub stopping: Stopping,
}

#[activities]
impl Runners {
    #[activity(name = "agentflow.take_steps")]
    pub async fn take_steps(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order,
    ) -> Result<Report, ActivityError> {
        let runner = self.runner(&order).map_err(refusal)?;
        let is_retry = ctx.info().attempt > 1;
        self.attend(&ctx, || runner.take_steps(&order.thread, self.stopping.clone(), is_retry))
            .await
    }

    #[activity(name = "agentflow.abandon")]
    pub async fn abandon(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order,
    ) -> Result<Report, ActivityError> {
        let runner = self.runner(&order).map_err(refusal)?;
        self.attend(&ctx, || runner.abandon(&order.thread)).await
    }
}

impl Runners {
    fn runner(&self, order: &Order) -> Result<&dyn Runner, Error> {
        self.graphs.get(&*order.graph).map(AsRef::as_ref).ok_or_else(|| {
            let known: Vec<_> = self.graphs.keys().copied().collect();
            let message =
                format!("the worker has no graph `{}`, only `{}`", order.graph, known.join("`, `"));
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// Does `work` once the thread is free, with a heartbeat. Drops it if Temporal takes it back.
    async fn attend<'a>(
        &self,
        ctx: &ActivityContext,
        work: impl Fn() -> BoxFuture<'a, Result<Report, Error>>,
    ) -> Result<Report, ActivityError> {
        // On a task of its own, so that a node which blocks does not look like a dead worker.
        let mut heart = JoinSet::new();
        heart.spawn(beat(ctx.clone()));
        let work = async {
            loop {
                match work().await {
                    Err(error) if error.kind() == ErrorKind::Busy => sleep(BUSY_POLL).await,
                    ended => break ended,
                }
            }
        };
        let mut stopping = self.stopping.clone();
        tokio::select! {
            ended = work => ended.map_err(refusal),
            () = ctx.cancelled() => Err(ActivityError::cancelled()),
            _ = stopping.wait_for(|_| false) => Err(ApplicationFailure::new("the worker was dropped").into()),
        }
    }
}

async fn beat(ctx: ActivityContext) -> Infallible {
    let pace = ctx.info().heartbeat_timeout.map_or(Duration::from_secs(1), |limit| limit / 5);
    loop {
        sleep(pace).await;
        // Only a value that does not serialize can fail.
        _ = ctx.record_heartbeat(()).await;
    }
}

fn refusal(error: Error) -> ActivityError {
    let is_outage = matches!(error.kind(), ErrorKind::Storage | ErrorKind::Lost);
    let failure = ApplicationFailure::builder(format!("{:.2000}", error.to_string()));
    failure.maybe_next_retry_delay((!is_outage).then_some(REFUSAL_DELAY)).build().into()
}
