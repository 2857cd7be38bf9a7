//! The task that owns one call, from its claim to its end. No caller can slow or drop it.

use super::{
    Call, Command, Ended, Ending, Format, Host, HostEvent, Sink,
    call::{Control, Drop},
    shutting_down,
};
use crate::{
    checkpoint::Status,
    context::{self, Report, Tap},
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{CallId, RunStatus, Writer},
    plumbing::lock,
    run::{Opened, Outcome, PauseReason, Run, Settings, Watch, contain},
    state::{AllFields, Durable},
    thread::{
        AnyThread, CallInfo, OnThread, Progress, Thread,
        close::Closed,
        launch::{Hosted, Mode},
        steps::StepWriter,
    },
};
use futures_util::future::{Either, select};
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, oneshot};

/// How long a recovery that has made no progress keeps others waiting.
const LONGEST_TURN: Duration = Duration::from_secs(300);

#[expect(dead_code, reason = "the guards work by being held")]
pub enum RecoveryTurn {
    Shared(OwnedRwLockReadGuard<()>),
    Alone(OwnedRwLockWriteGuard<()>),
}

/// One command on its way to a graph.
pub struct Job<F: Format> {
    host: Host<F>,
    graph: String,
    pub(super) thread: AnyThread,
    turn: Option<RecoveryTurn>,
    /// Taken once the command has been recorded, queued or refused.
    reply: Option<oneshot::Sender<Result<Call, Error>>>,
}

impl<F: Format> Host<F> {
    pub(super) async fn launch(
        &self,
        name: &str,
        thread: &str,
        command: Command<F::Value>,
        turn: Option<RecoveryTurn>,
    ) -> Result<Call, Error> {
        let graph = self.graph(name)?;
        // Taken first, so that a shutdown either waits for this call or is seen by it.
        let slot = self.0.slots.clone().try_acquire_owned();
        if self.is_shutting_down() {
            return Err(shutting_down());
        }
        let slot = slot.map_err(|_| {
            let message = format!("the host is at its limit of {} runs", self.0.max_calls);
            Error::new(ErrorKind::TooManyRuns, message)
        })?;
        let (reply, replied) = oneshot::channel();
        let (host, thread) = (self.clone(), graph.thread(thread));
        let job = Job { host, graph: name.to_owned(), thread, turn, reply: Some(reply) };
        let run = graph.run(job, command)?;
        tokio::spawn(async move {
            run.await;
            drop(slot);
        });
        let lost = |_| Err(Error::new(ErrorKind::Panic, "the call's task ended before it began"));
        replied.await.unwrap_or_else(lost)
    }
}

impl<F: Format> Job<F> {
    fn reply(&mut self, reply: Result<Call, Error>) {
        self.reply.take().map(|sender| sender.send(reply));
    }

    /// A call that is queued, or that a repeat refers to.
    async fn not_run(&self, id: CallId) -> Result<Call, Error> {
        let gone =
            || Error::new(ErrorKind::NotFound, "the request was taken, but its call is not kept");
        let (info, control) = (self.thread.call(id).await?.ok_or_else(gone)?, Control::default());
        _ = control.ended.set(Ended::NotRun);
        Ok(Call::new(&self.graph, self.thread.clone(), info, Arc::new(control)))
    }
}

async fn either<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    select(pin!(first), pin!(second)).await.factor_first().0
}

pub async fn run<F: Format, G: DurableGraph>(
    mut job: Job<F>,
    thread: Thread<G>,
    run: Run<G, OnThread<G>>,
) {
    let (host, control) = (job.host.clone(), Arc::new(Control::default()));
    let suspended = {
        let (host, control) = (host.clone(), control.clone());
        async move { *either(host.0.stopping.wait(), control.suspend.wait()).await }
    };
    let Run { launch, mut settings } = run.suspend_on(suspended);
    let aborted = async {
        host.0.aborting.wait().await;
        Err(shutting_down())
    };
    let opened = match either(launch.start(&mut settings, Mode::Host), aborted).await {
        Ok(Ok(opened)) => opened,
        Ok(Err(not_run)) => {
            let call = job.not_run(not_run.call()).await;
            return job.reply(call);
        }
        Err(refusal) => return job.reply(Err(refusal)),
    };
    let Some(record) = opened.keeper.call_record() else { return };
    let call = Call::new(&job.graph, job.thread.clone(), CallInfo::of(record), control);
    let listed = Listed::new(&host, &call);
    let sink = host.0.listener.as_ref().and_then(|listener| listener.begin(&call)).map(Arc::from);
    let mut running =
        Running { job, thread, call: call.clone(), sink, writer: opened.keeper.writer.clone() };
    let ran = running.steps(opened, settings).await;
    let ended = running.end(ran).await;
    drop(listed);
    _ = call.control.ended.set(ended);
}

/// Has a call among the host's live ones, until it is dropped.
struct Listed<'a, F: Format>(&'a Host<F>, &'a Call);

impl<'a, F: Format> Listed<'a, F> {
    fn new(host: &'a Host<F>, call: &'a Call) -> Self {
        lock(&host.0.live).insert(call.info().id, call.clone());
        Self(host, call)
    }
}

impl<F: Format> std::ops::Drop for Listed<'_, F> {
    fn drop(&mut self) {
        let (mut live, Self(_, call)) = (lock(&self.0.0.live), &*self);
        // The call may have been taken up again already, by another task of this host.
        if live.get(&call.info().id).is_some_and(|it| Arc::ptr_eq(&it.control, &call.control)) {
            live.remove(&call.info().id);
        }
        if std::thread::panicking() {
            _ = call
                .control
                .ended
                .set(Ended::Left(Error::new(ErrorKind::Panic, "its listener panicked")));
        }
    }
}

struct Running<F: Format, G: DurableGraph> {
    job: Job<F>,
    thread: Thread<G>,
    call: Call,
    sink: Option<Arc<dyn Sink<F>>>,
    writer: Arc<Writer>,
}

/// How the steps ended, unless they were dropped.
type Ran<S> = Result<Result<Closed<S>, Error>, Drop>;

impl<F: Format, G: DurableGraph> Running<F, G> {
    fn accept(&mut self) {
        if self.job.reply.is_some() {
            self.sink.iter().for_each(|sink| sink.event(HostEvent::Accepted));
            self.job.reply(Ok(self.call.clone()));
        }
    }

    async fn steps(
        &mut self,
        opened: Opened<G, StepWriter<G>>,
        settings: Settings<G>,
    ) -> Ran<G::State> {
        let (host, control, writer) =
            (self.job.host.clone(), self.call.control.clone(), self.writer.clone());
        let (turn, watcher) = (self.job.turn.take(), self.sink.clone().map(watcher));
        let steps = async {
            Ok(contain("the run", pin!(settings.finish::<Hosted, _>(opened, watcher)))
                .await
                .flatten())
        };
        let dropped = async {
            let aborted = async {
                host.0.aborting.wait().await;
                &Drop::Abort
            };
            Err(*either(control.drop.wait(), aborted).await)
        };
        let beside = async {
            writer.accepted().await;
            self.accept();
            if turn.is_some() {
                _ = tokio::time::timeout(LONGEST_TURN, writer.recovered()).await;
            }
            drop(turn);
            std::future::pending().await
        };
        match select(pin!(beside), pin!(either(dropped, steps))).await {
            Either::Left((ran, _)) | Either::Right((ran, _)) => ran,
        }
    }

    /// Tells the sink, and gives the same for those who wait.
    async fn end(mut self, ran: Ran<G::State>) -> Ended {
        let landed = self.writer.landed_status();
        if self.writer.is_accepted() {
            self.accept();
        } else if matches!(ran, Ok(Err(_)) | Err(_)) {
            let refusal = ran.ok().and_then(Result::err).unwrap_or_else(shutting_down);
            self.tell(Ending::Refused(&refusal));
            self.job.reply(Err(refusal));
            return Ended::NotRun;
        }
        match ran {
            Ok(Ok(Closed::Done(state))) => self.done(&state),
            Ok(Ok(Closed::Paused(pause, _))) if pause.reason == PauseReason::Stopped => {
                self.hand_over()
            }
            Ok(Ok(Closed::Paused(pause, Some(state)))) => {
                self.tell(Ending::Paused(&pause, &|| F::write(&AllFields(&*state))));
                Ended::Paused
            }
            Ok(Err(error)) if landed == Some(Status::Running) => self.leave(error),
            Ok(Err(error)) if landed != Some(Status::Done) => self.fail(error),
            Err(Drop::Abort) => self.hand_over(),
            Ok(_) | Err(Drop::Cancel) => {
                self.end_as_logged().await.unwrap_or_else(|it| self.leave(it))
            }
        }
    }

    /// A cancel may have come after the call's last commit, which then stands.
    async fn end_as_logged(&self) -> Result<Ended, Error> {
        let id = self.call.info().id;
        match self.thread.settle().await {
            // Whoever holds the thread now has recorded the cancel, or is about to.
            Err(error) if error.kind() == ErrorKind::Busy => _ = self.thread.await_cancel(id).await,
            settled => settled?,
        }
        let status = self.thread.call(id).await?.map(|call| call.status);
        if matches!(status, Some(RunStatus::Stopped | RunStatus::Abandoned)) {
            self.tell(Ending::Cancelled);
            return Ok(Ended::Cancelled);
        }
        let left = || Error::new(ErrorKind::Lost, "the call was taken from this process");
        match self.thread.call_progress(id).await? {
            Progress::Ended(Outcome::Done(state)) => {
                self.tell_last_values(&state);
                Ok(self.done(&state))
            }
            Progress::Ended(Outcome::Paused(pause)) => {
                let state = self.thread.snapshot_after(id).await?.ok_or_else(left)?.state;
                self.tell_last_values(&state);
                self.tell(Ending::Paused(&pause, &|| F::write(&AllFields(&state))));
                Ok(Ended::Paused)
            }
            Progress::Failed(error) => Ok(self.fail(error)),
            Progress::Underway | Progress::Abandoned => Err(left()),
        }
    }

    /// The steps may have been dropped between their last commit and its events.
    fn tell_last_values(&self, state: &G::State) {
        if let Some(sink) = self.sink.as_ref().filter(|sink| sink.wanted().values) {
            sink.event(HostEvent::Values(Vec::new(), F::write(&AllFields(state))));
        }
    }

    fn tell(&self, ending: Ending<'_, F::Value>) {
        if let Some(sink) = &self.sink {
            sink.end(ending);
        }
    }

    fn done(&self, state: &G::State) -> Ended {
        self.tell(Ending::Done(&|| F::write(&AllFields(state))));
        Ended::Done
    }

    fn fail(&self, error: Error) -> Ended {
        self.tell(Ending::Failed(&error));
        Ended::Failed(error)
    }

    fn leave(&self, error: Error) -> Ended {
        self.tell(Ending::Left(&error));
        Ended::Left(error)
    }

    fn hand_over(&self) -> Ended {
        self.tell(Ending::Left(&shutting_down()));
        Ended::HandedOver
    }
}

type HostWatch<F, S> = Watch<S, HostEvent<<F as Format>::Value>>;

/// Has a run write its events in the host's format, straight from its own state and updates.
fn watcher<F: Format, S: Durable>(sink: Arc<dyn Sink<F>>) -> (Arc<Tap>, Box<HostWatch<F, S>>) {
    let super::Wanted { updates, values, tasks, custom } = sink.wanted();
    let reports = sink.clone();
    let tap = Tap::unbounded(context::Wanted { updates, values, tasks, custom }, move |report| {
        reports.event(match report {
            Report::Task(origin, phase) => HostEvent::Task(origin, phase),
            Report::Custom(origin, value) => HostEvent::Custom(origin, value),
            Report::SubgraphUpdate(origin, update) => HostEvent::Update(origin, F::write(&update)),
            Report::SubgraphValues(_, path, state) => HostEvent::Values(path, F::write(&state)),
        })
    });
    let watch = Watch {
        update: updates.then_some(|origin, update| HostEvent::Update(origin, F::write(update))),
        values: values
            .then_some(|_, path, state| HostEvent::Values(path, F::write(&AllFields(state)))),
        deliver: Box::new(move |event| sink.event(event)),
        copies: Vec::new(),
        owes_first_values: values,
    };
    (Arc::new(tap), Box::new(watch))
}
