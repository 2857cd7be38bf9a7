//! Runs whose steps are stored: opening, resuming, answering, editing and reading them back.

mod app;
mod edit;
mod frontier;
mod history;
mod keeper;
mod launch;
mod load;
mod progress;
mod session;
mod snapshot;
mod subgraph;
mod submit;
mod verify;

pub use app::{App, Threads};
pub use launch::OnThread;
pub use progress::Progress;
pub use snapshot::{Change, Snapshot, Work};
pub use verify::Unopenable;

use crate::{
    checkpoint::Status,
    codec::Payload,
    context::{check_key, unstorable},
    error::Error,
    graph::DurableGraph,
    log::{Blob, Log, Signal, Time, request_number},
    run::{Run, Update},
};
use launch::{Action, Answers};
use load::Trail;
use serde::Serialize;
use std::fmt;

/// One conversation or job: a state, and all the steps that led to it. Made by [`App::thread`].
///
/// The handle holds nothing, so it is cheap to make and to clone.
#[derive(Clone)]
pub struct Thread<G> {
    graph: G,
    log: Log,
}

impl<G> Thread<G> {
    /// The id that it was made with.
    pub fn id(&self) -> &str {
        &self.log.thread
    }
}

impl<G: DurableGraph> Thread<G> {
    /// Folds `input` into the saved state (`Default` at first), commits that, and runs from `START`.
    ///
    /// A thread whose last run has not finished refuses, with
    /// [`ErrorKind::Unfinished`](crate::ErrorKind::Unfinished), but see [`Run::superseding`].
    pub fn run(&self, input: Update<G>) -> Run<G, OnThread<G>> {
        self.launch(Action::Run(input))
    }

    /// Goes on from the last committed step: after a crash, failure, stop, step limit, breakpoint,
    /// timer or signal. On a thread that is done, this gives its state.
    pub fn resume(&self) -> Run<G, OnThread<G>> {
        self.launch(Action::Resume)
    }

    /// Resumes the thread only if it was left running, or its timer or signal is due. Otherwise it
    /// refuses, with [`ErrorKind::NotDue`](crate::ErrorKind::NotDue).
    ///
    /// This is for a scheduler, whose list may be stale: since it was made, someone may have
    /// stopped the thread or run it to a breakpoint.
    pub fn wake(&self) -> Run<G, OnThread<G>> {
        self.launch(Action::Wake)
    }

    /// Answers an open question, and goes on.
    pub fn answer(&self, question: &str, answer: impl Serialize) -> Run<G, OnThread<G>> {
        self.answer_all([(question, answer)])
    }

    /// Answers several questions, and goes on. If one of them is not open, none is answered.
    ///
    /// For answers of different types, wrap each in a [`Payload`].
    pub fn answer_all(
        &self,
        answers: impl IntoIterator<Item = (impl AsRef<str>, impl Serialize)>,
    ) -> Run<G, OnThread<G>> {
        self.launch(Action::Answer(encoded(answers)))
    }

    /// Runs the nodes up to their questions, and fails as `answer_all` would if an answer has the
    /// wrong type. Either way the questions stay open.
    #[cfg(feature = "server")]
    pub(crate) fn try_answers(
        &self,
        answers: impl IntoIterator<Item = (impl AsRef<str>, impl Serialize)>,
    ) -> Run<G, OnThread<G>> {
        self.launch(Action::TryAnswers(encoded(answers)))
    }

    /// Records a signal for `cx.wait_for(key)`, at any time, even before the first run or during
    /// one. It runs nothing: [`resume`](Self::resume) does, and [`App::due`] says when to.
    pub fn signal<T: Serialize>(
        &self,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        self.post(None, key, value)
    }

    /// Like [`signal`](Self::signal), but safe to repeat: of the calls with one request id, only
    /// the first counts. See [`Run::request_id`].
    pub fn signal_once<T: Serialize>(
        &self,
        request_id: &str,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        self.post(Some(request_number(request_id)), key, value)
    }

    fn post<T: Serialize>(
        &self,
        request: Option<u64>,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        let value = check_key(key).and_then(|()| {
            Payload::new(&value)
                .map_err(|cause| unstorable(format_args!("the signal {key:?}"), cause))
        });
        let (log, key) = (self.log.clone(), key.to_owned());
        async move {
            let posted = async {
                let signal = Signal { key, at: Time::now(), value: Blob(value?), request };
                if let Some(request) = request
                    && let Some(trail) = Trail::latest(&log).await?
                    && trail.notes()?.requests.contains(request)
                {
                    return Ok(());
                }
                log.post(&signal).await
            };
            posted.await.map_err(|error| log.blame(error))
        }
    }

    fn launch(&self, action: Action<G>) -> Run<G, OnThread<G>> {
        let launch = OnThread {
            log: self.log.clone(),
            action,
            once_stopped: Status::Stopped,
            request: None,
            supersedes: false,
        };
        Run::new(self.graph.clone(), launch)
    }
}

fn encoded(answers: impl IntoIterator<Item = (impl AsRef<str>, impl Serialize)>) -> Answers {
    answers.into_iter().map(|(id, it)| (id.as_ref().to_owned(), Payload::new(&it))).collect()
}

impl<G: DurableGraph> Run<G, OnThread<G>> {
    /// Pauses the thread before any step in which one of these nodes would run. A later `resume`
    /// takes that step, even with the same breakpoints.
    pub fn pause_before(self, nodes: impl IntoIterator<Item = G::Node>) -> Self {
        self.with_breakpoints(nodes)
    }

    /// Lets the input take the place of a last run that failed, was stopped or lost its runner, as
    /// a chat's next message should. That run's committed steps stay. A thread that is paused or has
    /// an open question still refuses, and one with a live runner is still busy.
    pub fn superseding(mut self) -> Self {
        self.launch.supersedes = true;
        self
    }

    /// Like [`stop_on`](Run::stop_on), whose future it replaces, but the thread stays
    /// [`Running`](Status::Running), as after a crash. This is for a shutdown: the next process
    /// can [`wake`](Thread::wake) it, and leave alone those that were stopped for good.
    pub fn suspend_on(mut self, future: impl Future + Send + 'static) -> Self {
        self.launch.once_stopped = Status::Running;
        self.stop_on(future)
    }
}

impl<G> fmt::Debug for Thread<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Thread").field(&self.id()).finish()
    }
}
