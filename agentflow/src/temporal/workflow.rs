//! The workflow of one thread. It is open only while the thread has steps to take, or a timer.
//!
//! Open workflows are replayed by newer code, so a change to the commands that this one issues, or
//! to the types that it stores, needs `ctx.patched`.

use super::{
    activity::Runners,
    messages::{Nudge, Order, Report},
};
use std::{
    pin::pin,
    time::{Duration, SystemTime, UNIX_EPOCH},
};
use temporalio_client::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, CancellableFuture,
    SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
    WorkflowTermination, workflows::select,
};

/// How often a thread is handed out before the workflow gives up: some 15 minutes of failures.
/// This ends no run. The engine counts the attempts at one that kills its workers.
const MAX_TRIES: u32 = 25;

/// How long a [`Nudge::Hold`] leaves the thread free.
const HOLD: Duration = Duration::from_secs(30);

/// How many nudges one run of the workflow hears before it hands over to the next. Temporal takes
/// 10,000, but the whole history is replayed at each.
const MAX_NUDGES: u32 = 100;

/// Temporal wants a bound on each activity and timer.
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[workflow]
#[derive(Default)]
pub struct ThreadWorkflow {
    nudge: Option<Nudge>,
    nudges: u32,
}

type Context = WorkflowContext<ThreadWorkflow>;

#[workflow_methods]
impl ThreadWorkflow {
    #[run(name = "agentflow.thread")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<()> {
        let report = drive(ctx, &order).await;
        let report = if ctx.cancellation_token().is_cancelled() {
            abandon(ctx, &order).await
        } else {
            report
        };
        let wake_at = match report? {
            Report::HandedOver => None,
            Report::Sleeping(until) => Some(until),
            Report::Idle => return Ok(()),
            Report::Failed => {
                let failure = ApplicationFailure::new("the thread failed; its snapshot says why");
                return Err(failure.into());
            }
        };
        // Ending this run keeps the history short.
        match ctx.continue_as_new(Order { wake_at, ..order }, Default::default())? {}
    }

    #[signal(name = "nudge")]
    pub fn nudge(&mut self, _: &mut SyncWorkflowContext<Self>, nudge: Nudge) {
        self.nudge = Some(nudge);
        self.nudges += 1;
    }
}

/// Has workers run the thread, until one of them leaves it at rest with no nudge unheard.
async fn drive(ctx: &Context, order: &Order) -> WorkflowResult<Report> {
    let (mut alarm, mut max_nudges) = (order.wake_at, MAX_NUDGES);
    while !ctx.continue_as_new_suggested() {
        if let Some(alarm) = alarm.take() {
            sleep(ctx, alarm).await?;
        }
        if ctx.state_mut(|it| it.nudge.take()) == Some(Nudge::Hold) {
            alarm = Some(now(ctx) + HOLD);
            continue;
        }
        let options = options(order, ctx.cancellation_token());
        let mut steps = pin!(ctx.execute_activity(Runners::take_steps, order.clone(), options));
        let report = loop {
            let is_held = |it: &ThreadWorkflow| it.nudge == Some(Nudge::Hold);
            select! {
                report = steps => break report,
                _ = ctx.wait_condition(move |it| is_held(it) || it.nudges >= max_nudges) => {}
            }
            if ctx.state(is_held) || ctx.cancellation_token().is_cancelled() {
                steps.cancel();
                break steps.await;
            }
            // Without waiting for the activity, whose step may take any time.
            if ctx.patched("hand-over-when-nudged") {
                return Ok(Report::HandedOver);
            }
            max_nudges = u32::MAX;
        };
        let has_more = is_nudged(ctx) || matches!(report, Ok(Report::HandedOver));
        if !has_more || ctx.cancellation_token().is_cancelled() {
            return Ok(report?);
        }
    }
    Ok(Report::HandedOver)
}

/// Waits until the time, or a nudge.
async fn sleep(ctx: &Context, until: SystemTime) -> WorkflowResult<()> {
    let Ok(length) = until.duration_since(now(ctx)) else { return Ok(()) };
    if !is_nudged(ctx) {
        let mut timer = pin!(ctx.timer(length.clamp(Duration::from_millis(1), YEAR)));
        select! {
            _ = timer => {}
            _ = ctx.wait_condition(|it| it.nudge.is_some()) => timer.cancel(),
        }
    }
    if ctx.cancellation_token().is_cancelled() {
        return Err(WorkflowTermination::cancelled());
    }
    Ok(())
}

/// Cancelling the workflow with Temporal's own tools cancels the thread's run.
async fn abandon(ctx: &Context, order: &Order) -> WorkflowResult<Report> {
    ctx.state_mut(|it| it.nudge = None);
    let options = options(order, WorkflowCancellationToken::new());
    let report = ctx.execute_activity(Runners::abandon, order.clone(), options).await?;
    // A nudge since then may be for a new run.
    if is_nudged(ctx) || matches!(report, Report::HandedOver) {
        Ok(Report::HandedOver)
    } else {
        Err(WorkflowTermination::cancelled())
    }
}

fn options(order: &Order, cancellation: WorkflowCancellationToken) -> ActivityOptions {
    let retries = RetryPolicy::builder()
        .initial_interval(Duration::from_millis(100))
        .maximum_interval(Duration::from_secs(60))
        .maximum_attempts(MAX_TRIES);
    ActivityOptions::with_start_to_close_timeout(YEAR)
        .heartbeat_timeout(order.takeover)
        .retry_policy(retries.build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(cancellation)
        .build()
}

fn is_nudged(ctx: &Context) -> bool {
    ctx.state(|it| it.nudge.is_some())
}

fn now(ctx: &Context) -> SystemTime {
    ctx.workflow_time().unwrap_or(UNIX_EPOCH)
}
