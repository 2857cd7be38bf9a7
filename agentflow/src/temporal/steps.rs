//! What a worker does with a thread. The log alone says what is left to do, so any of it may be
//! tried again.

use super::{cancel::cancel_run, messages::Report};
use crate::{
    AnyThread, Error, ErrorKind,
    checkpoint::{Status, Summary, Topic},
    host::{Action, Command, Ended, Host},
};
use futures_util::{FutureExt, TryFutureExt};
use std::{
    pin::pin,
    time::{Duration, SystemTime},
};
use tokio::time::sleep;

/// How often to try for a thread that another runner holds, such as a dead one with a lease.
const BUSY_POLL: Duration = Duration::from_millis(200);

/// One thread on one worker.
pub struct Assignment {
    pub host: Host,
    pub graph: String,
    pub thread: AnyThread,
}

impl Assignment {
    /// Runs the thread's calls, queued ones included, until none is due. Once `leave` has finished,
    /// it stops at the next barrier.
    pub async fn take_steps(&self, leave: impl Future<Output = ()>) -> Result<Report, Error> {
        let Self { host, graph, thread } = self;
        let (mut leave, mut is_due) = (pin!(leave), true);
        while leave.as_mut().now_or_never().is_none() {
            let Some(summary) = thread.summary().await? else { return Ok(Report::Idle) };
            let queued = self.next_queued(&summary).await?;
            // Told without a claim, which would make a caller's next edit busy.
            is_due &= queued.is_some() || is_time(&summary) || self.has_signal(&summary).await?;
            if !is_due {
                return Ok(at_rest(&summary));
            }
            let call = match host.wake(graph, thread.id()).await {
                Ok(call) => call,
                Err(error) => {
                    match error.kind() {
                        ErrorKind::Busy => sleep(BUSY_POLL).await,
                        ErrorKind::NotDue => is_due = false,
                        ErrorKind::ShuttingDown => break,
                        // The log has these failures, of the run and of the queued input.
                        ErrorKind::Crashed => {}
                        _ if queued.is_some() && queued != self.next_queued(&summary).await? => {}
                        _ => return Err(error),
                    }
                    continue;
                }
            };
            tokio::select! {
                ended = call.ended() => match ended {
                    Ended::HandedOver => break,
                    Ended::Left(why) => return Err(Error::new(why.kind(), why.to_string())),
                    _ => {}
                },
                () = &mut leave => {
                    call.suspend();
                    call.ended().await;
                    break;
                }
            }
        }
        Ok(Report::HandedOver)
    }

    /// Cancels the thread's run. Queued input then has its turn.
    pub async fn abandon(&self) -> Result<Report, Error> {
        let Self { host, graph, thread } = self;
        let abandon = |place| {
            let mut command = Command::new(Action::Abandon);
            command.if_at = place;
            host.edit(graph, thread.id(), command).map_ok(drop)
        };
        cancel_run(thread, Duration::MAX, abandon).await?;
        let Some(summary) = thread.summary().await? else { return Ok(Report::Idle) };
        Ok(self.next_queued(&summary).await?.map_or(Report::Idle, |_| Report::HandedOver))
    }

    /// The message of the queued input whose turn it is.
    async fn next_queued(&self, summary: &Summary) -> Result<Option<u64>, Error> {
        if !summary.awaits_topic(Topic::QUEUE) {
            return Ok(None);
        }
        self.oldest(Topic::QUEUE).await
    }

    async fn has_signal(&self, summary: &Summary) -> Result<bool, Error> {
        for &topic in summary.awaits.iter().filter(|&&it| Topic::ANY_SIGNAL.matches(it)) {
            if topic == Topic::ANY_SIGNAL || self.oldest(topic).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn oldest(&self, topic: Topic) -> Result<Option<u64>, Error> {
        let oldest = self.thread.checkpointer().inbox(self.thread.id(), topic, 1).await?;
        Ok(oldest.first().map(|message| message.id))
    }
}

fn is_time(summary: &Summary) -> bool {
    summary.wake_at.map_or(summary.status == Status::Running, |at| at <= SystemTime::now())
}

fn at_rest(summary: &Summary) -> Report {
    match (summary.wake_at, summary.status) {
        (Some(at), _) => Report::Sleeping(at),
        (None, Status::Running) => Report::HandedOver,
        (None, Status::Failed) => Report::Failed,
        (None, _) => Report::Idle,
    }
}
