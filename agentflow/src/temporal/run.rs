use super::{FleetThread, QUEUE_LABEL};
use crate::{
    CallId, CallInfo, Caller, Error, ErrorKind, OnThread, Outcome, Place, Run, RunStatus,
    graph::DurableGraph, state::State,
};
use futures_util::{TryStreamExt, future::BoxFuture};
use serde::Serialize;
use std::time::Duration;

/// A run on a fleet that has not begun. Await it for its [`Outcome`], or [`submit`](Self::submit) it.
///
/// Its options are stored with it, so they hold on whichever worker takes it up. Once it has begun,
/// dropping it leaves the thread running. [`FleetThread::cancel`] stops that.
#[must_use = "a run does nothing until it is awaited or submitted"]
pub struct FleetRun<G: DurableGraph> {
    thread: FleetThread<G>,
    run: Run<G, OnThread<G>>,
    is_queued: bool,
    may_be_repeat: bool,
    /// It may join a call that is underway, and then has none of its own.
    pub(super) is_resume: bool,
}

/// Passes options on to the local run.
macro_rules! options {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("As [`Run::", stringify!($name), "`].")]
        pub fn $name(self, $($argument: $type),*) -> Self {
            Self { run: self.run.$name($($argument),*), ..self }
        }
    )*};
}

impl<G: DurableGraph> FleetRun<G> {
    pub(super) fn new(thread: &FleetThread<G>, run: Run<G, OnThread<G>>) -> Self {
        let (thread, run) = (thread.clone(), run.label(QUEUE_LABEL, &*thread.link.fleet.queue));
        Self { thread, run, is_queued: false, may_be_repeat: false, is_resume: false }
    }

    options! {
        superseding();
        abandoning();
        context(context: impl Serialize);
        caller(caller: impl Into<Caller>);
        metadata(metadata: impl Serialize);
        label(key: impl Into<String>, value: impl Into<String>);
        expire_after(ttl: Duration);
        if_at(place: impl Into<Place>);
        from(place: impl Into<Place>);
        with_update(update: <G::State as State>::Update);
        step_limit(steps: u64);
        concurrency(tasks: usize);
        timeout(limit: Duration);
        pause_before(nodes: impl IntoIterator<Item = G::Node>);
    }

    /// As [`Run::queued`].
    pub fn queued(self) -> Self {
        Self { run: self.run.queued(), is_queued: true, ..self }
    }

    /// Makes the call safe to repeat, as [`Run::request_id`] does. A repeat gives the outcome of the
    /// run that the first call belongs to. It does not resume one that has failed.
    pub fn request_id(self, id: impl AsRef<str>) -> Self {
        Self { run: self.run.request_id(id), may_be_repeat: true, ..self }
    }

    /// Returns once the call is recorded and Temporal has been told, even with no worker alive.
    /// [`FleetThread::outcome_of`] takes the id that it gives.
    pub async fn submit(self) -> Result<CallId, Error> {
        let Self { thread, run, is_queued, .. } = self;
        undroppable(async move {
            // Queued input brings its labels only when its turn comes.
            if is_queued {
                thread.enrol().await?;
            }
            let call = run.submit().await?;
            thread.link.wake().await.map(|()| call)
        })
        .await
    }

    async fn outcome(self) -> Result<Outcome<G::State>, Error> {
        let (thread, may_be_repeat, is_resume) =
            (self.thread.clone(), self.may_be_repeat, self.is_resume);
        let call = self.submit().await?;
        if may_be_repeat {
            match thread.local().call(call).await? {
                // Its run may have gone on since. A refused answer is the call's alone.
                Some(CallInfo { run: run @ Some(_), status, error_kind, .. })
                    if status != RunStatus::Running && error_kind != Some(ErrorKind::WrongType) =>
                {
                    return thread.follow(run, |_| true).await;
                }
                Some(_) => {}
                // Format 1 kept request ids and no calls. With one run, there is no doubt whose it is.
                None => {
                    let last = thread.local().runs().try_next().await?;
                    if is_resume || last.as_ref().is_none_or(|run| run.number == 1) {
                        return thread.follow(last.map(|run| run.id), |_| true).await;
                    }
                    let message = "the request was taken before, and its call is no longer kept";
                    return Err(Error::new(ErrorKind::NotFound, message).on_thread(thread.id()));
                }
            }
        }
        thread.unless_given_up(thread.local().outcome(call)).await
    }
}

/// Finishes `work` even if the caller leaves, so that what is recorded reaches Temporal at once.
pub(super) async fn undroppable<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await.map_err(|why| super::failed("the call did not finish", why))?
}

impl<G: DurableGraph> IntoFuture for FleetRun<G> {
    type Output = Result<Outcome<G::State>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.outcome())
    }
}
