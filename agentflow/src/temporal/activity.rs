//! The activities. They only beat and wait: their work is done on the runtime of the nodes, which
//! may be blocked.

use super::{
    messages::{Order, Report},
    steps::Assignment,
};
use crate::{Error, ErrorKind, host::Host};
use std::{convert::Infallible, sync::Arc, time::Duration};
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};
use tokio::{runtime::Handle, sync::oneshot, time::sleep};

/// The wait before a thread that this worker cannot open is offered again. During a deploy,
/// another worker may be able to.
const REFUSAL_DELAY: Duration = Duration::from_millis(250);

/// How long a retried activity runs before it hands its thread over, at a barrier. Temporal counts
/// tries per activity, so without that each death in a long, healthy run would bring it nearer the last.
const PROBATION: Duration = Duration::from_secs(30);

pub struct Runners {
    pub host: Host,
    /// The runtime that the host was started on.
    pub nodes: Handle,
    /// Cloned by each activity, so that its count tells how many slots are taken.
    pub slot: Arc<()>,
}

#[activities]
impl Runners {
    #[activity(name = "agentflow.take_steps")]
    pub async fn take_steps(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order,
    ) -> Result<Report, ActivityError> {
        let assignment = self.assign(order).map_err(refusal)?;
        let ((_attending, taken_back), is_retry) =
            (oneshot::channel::<()>(), ctx.info().attempt > 1);
        // The step in flight is finished even if Temporal has taken the activity back, as it does
        // when the workflow hands over. The next activity waits for the thread's claim.
        let leave = async move {
            tokio::select! {
                _ = taken_back => {}
                () = sleep(PROBATION), if is_retry => {}
            }
        };
        self.attend(&ctx, async move { assignment.take_steps(leave).await }).await
    }

    #[activity(name = "agentflow.abandon")]
    pub async fn abandon(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order,
    ) -> Result<Report, ActivityError> {
        let assignment = self.assign(order).map_err(refusal)?;
        self.attend(&ctx, async move { assignment.abandon().await }).await
    }
}

impl Runners {
    fn assign(&self, Order { graph, thread, .. }: Order) -> Result<Assignment, Error> {
        let known = self.host.graphs().find(|(_, it)| it.topology().answers_to(&graph));
        let (name, hosted) = known.ok_or_else(|| {
            let known: Vec<_> = self.host.graphs().map(|(name, _)| name).collect();
            let message =
                format!("the worker has no graph `{graph}`, only `{}`", known.join("`, `"));
            Error::new(ErrorKind::NotFound, message)
        })?;
        let (host, graph, thread) = (self.host.clone(), name.to_owned(), hosted.thread(&thread));
        Ok(Assignment { host, graph, thread })
    }

    async fn attend(
        &self,
        ctx: &ActivityContext,
        work: impl Future<Output = Result<Report, Error>> + Send + 'static,
    ) -> Result<Report, ActivityError> {
        let _slot = self.slot.clone();
        tokio::select! {
            ended = self.nodes.spawn(work) => match ended {
                Ok(ended) => ended.map_err(refusal),
                Err(why) => Err(ApplicationFailure::new(format!("the worker broke off: {why}")).into()),
            },
            () = ctx.cancelled() => Err(ActivityError::cancelled()),
            never = beat(ctx) => match never {},
        }
    }
}

async fn beat(ctx: &ActivityContext) -> Infallible {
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
