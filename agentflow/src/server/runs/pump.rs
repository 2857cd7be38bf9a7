//! The task that owns a run. It is the engine's only reader, so no client can slow or end the run.

use super::{Ending, Live, narrator::Narrator};
use crate::{
    ErrorKind, Origin, PauseReason, Phase,
    checkpoint::Status,
    server::{
        Hub,
        hosted::{Edit, Happening, Happenings, Hosted},
        meters,
        refusal::{Refusal, Reply},
        wire::run::{RunRecord, RunStatus},
    },
};
use axum::http::StatusCode;
use futures_util::{FutureExt, StreamExt};
use serde::Serialize;
use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
};
use tokio::sync::oneshot;

#[derive(Serialize)]
struct TaskEvent {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    phase: Phase,
}

/// Reserves the thread, and gives the run once `opening` has opened it. The run goes on even if
/// this future is dropped.
pub async fn launch<F: Future<Output = Reply<Happenings>> + Send + 'static>(
    hub: &Arc<Hub>,
    graph: Arc<dyn Hosted>,
    thread: &str,
    record: RunRecord,
    opening: impl FnOnce(Arc<Hub>, Arc<dyn Hosted>, Arc<Live>) -> F,
) -> Reply<Arc<Live>> {
    // Taken first, so that a shutdown either waits for this run or is seen by it.
    let tracked = hub.tasks.token();
    if hub.shutdown.is_cancelled() {
        return Err(Refusal::shutting_down());
    }
    let live = hub.runs.reserve(thread, record, &hub.limits)?;
    let opening = Box::pin(opening(hub.clone(), graph.clone(), live.clone()));
    let (opened, has_opened) = oneshot::channel();
    let pump = Pump { hub: hub.clone(), graph, live: live.clone() };
    tokio::spawn(async move {
        let Pump { hub, live, .. } = &pump;
        let work = AssertUnwindSafe(pump.work(opening, opened)).catch_unwind();
        let ending = match hub.abort.run_until_cancelled(work).await {
            Some(Ok(ending)) => ending,
            Some(Err(_)) => Ending::Left(Refusal::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "Panic",
                "a value panicked while it was read or written",
            )),
            None => Ending::Left(Refusal::shutting_down()),
        };
        hub.runs.release(live, ending, &hub.limits);
        drop(tracked);
    });
    if has_opened.await.is_err()
        && let Ending::Left(refusal) = live.ending.wait().await
    {
        return Err(refusal.clone());
    }
    Ok(live)
}

struct Pump {
    hub: Arc<Hub>,
    graph: Arc<dyn Hosted>,
    live: Arc<Live>,
}

impl Pump {
    async fn work(
        &self,
        opening: impl Future<Output = Reply<Happenings>>,
        opened: oneshot::Sender<()>,
    ) -> Ending {
        let Self { hub, live, .. } = self;
        let happenings = match opening.await {
            Ok(happenings) => happenings,
            Err(refusal) => return Ending::Left(refusal),
        };
        let _active = meters::run_began(&live.record.graph);
        let mut narrator = Narrator::begin(live);
        live.has_opened.store(true, Ordering::Release);
        _ = opened.send(());
        self.announce(&live.record);
        let read = live.cancel.run_until_cancelled(self.read(happenings, &mut narrator)).await;
        let (status, ending) = match read {
            Some(ended) => ended,
            None => (self.stop(&mut narrator).await)
                .unwrap_or_else(|refusal| (RunStatus::Running, Ending::Left(refusal))),
        };
        let fault = match &ending {
            Ending::Left(_) => return ending,
            Ending::Failed(refusal) => Some(narrator.fail(refusal)),
            Ending::Values(..) | Ending::Cancelled => None,
        };
        let record = live.record.clone().ended(status, fault);
        let saved = if record.settings.is_temporary {
            hub.catalog.delete(&live.thread).await
        } else {
            hub.catalog.save_run(&live.thread, &record).await
        };
        if let Err(Refusal { fault, .. }) = saved {
            tracing::warn!(
                thread = live.thread,
                error = fault.message,
                "cannot record a run's end"
            );
        }
        meters::run_ended(&record.graph, status);
        self.announce(&record);
        ending
    }

    fn announce(&self, record: &RunRecord) {
        let thread = &self.live.thread;
        self.hub.followers.tell(thread, "run", || record.clone().view(thread));
    }

    async fn read(
        &self,
        mut happenings: Happenings,
        narrator: &mut Narrator<'_>,
    ) -> (RunStatus, Ending) {
        let (graph, thread) = (&*self.graph, &*self.live.thread);
        let ending = |ending: Reply<_>| ending.unwrap_or_else(Ending::Failed);
        while let Some(happening) = happenings.next().await {
            match happening {
                Ok(Happening::Task(origin, phase)) => {
                    // The engine shows states after steps, and clients expect the first too.
                    if narrator.owes_values() && origin.path.is_empty() {
                        let first = graph.snapshot(thread, Some(origin.step - 1)).await;
                        narrator.values(&[], first.map(|snapshot| snapshot.state));
                    }
                    self.hub.followers.tell(thread, "task", || TaskEvent { origin, phase });
                }
                Ok(Happening::Update(origin, update)) => narrator.update(&origin, update),
                Ok(Happening::Values(path, state)) => narrator.values(&path, state),
                Ok(Happening::Custom(origin, value)) => narrator.emitted(&origin, &value),
                Ok(Happening::Done(state)) => {
                    return (RunStatus::Success, ending(state.map(|it| narrator.done(it))));
                }
                Ok(Happening::Paused(pause)) if pause.reason == PauseReason::Stopped => break,
                Ok(Happening::Paused(pause)) => {
                    let snapshot = graph.snapshot(thread, Some(pause.step)).await;
                    let values = snapshot.map(|it| narrator.paused(pause.questions, it.state));
                    return (RunStatus::Interrupted, ending(values));
                }
                Err(error) => return (RunStatus::Error, Ending::Failed(error.into())),
            }
            // A fast run would otherwise outpace readers who share its worker.
            tokio::task::yield_now().await;
        }
        (RunStatus::Running, Ending::Left(Refusal::shutting_down()))
    }

    /// The dropped run has left its thread running, as a crash would, unless it had made its last
    /// commit. Then the cancel came too late, and the run ends as that commit says.
    async fn stop(&self, narrator: &mut Narrator<'_>) -> Reply<(RunStatus, Ending)> {
        let (graph, thread) = (&*self.graph, &*self.live.thread);
        let last = match graph.edit(thread, Edit::Stop).await {
            Err(refusal) if refusal.is(ErrorKind::NotDue) => graph.snapshot(thread, None).await?,
            stopped => return stopped.map(|()| (RunStatus::Interrupted, Ending::Cancelled)),
        };
        let ending = match last.status {
            Status::Running | Status::Stopped => {
                return Ok((RunStatus::Interrupted, Ending::Cancelled));
            }
            Status::Failed => {
                let message = last.error.unwrap_or_default();
                Ending::Failed(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "Failed", message))
            }
            Status::Paused => narrator.paused(last.questions, last.state),
            Status::Done => {
                narrator.values(&[], Ok(last.state.clone()));
                narrator.done(last.state)
            }
        };
        Ok((last.status.into(), ending))
    }
}
