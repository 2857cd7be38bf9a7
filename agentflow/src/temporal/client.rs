use super::{
    Fleet, FleetRun,
    activity::BUSY_POLL,
    link::{Link, Woken},
    messages::Nudge,
    run::undroppable,
};
use crate::{
    App, Error, ErrorKind, OnThread, Outcome, Progress, Run, Snapshot, Thread, Threads,
    checkpoint::{Filter, Listing, Status},
    graph::DurableGraph,
    run::Update,
};
use futures_util::TryStreamExt;
use serde::Serialize;
use std::{fmt, future::ready, time::Duration};
use tokio::time::{Instant, sleep};

/// How long `cancel` waits, beyond the takeover time, for a runner to let go.
const PATIENCE: Duration = Duration::from_secs(30);

/// How often `done` looks at a paused thread, and `cancel` repeats its request.
const POLL: Duration = Duration::from_secs(1);

/// How many threads `adopt` wakes at once.
const AT_ONCE: usize = 16;

/// An [`App`] whose threads run on a fleet. Made by [`Fleet::app`], and cheap to clone.
#[derive(Clone, Debug)]
pub struct FleetApp<G> {
    pub(super) fleet: Fleet,
    pub(super) app: App<G>,
}

impl<G: DurableGraph> FleetApp<G> {
    /// The thread with this id, as [`App::thread`] gives it.
    pub fn thread(&self, id: impl AsRef<str>) -> FleetThread<G> {
        FleetThread { link: self.link(id.as_ref()), local: self.app.thread(id) }
    }

    /// Lists one page of the checkpointer's threads, as [`App::threads`] does.
    pub fn threads(&self) -> Threads {
        self.app.threads()
    }

    /// Tells Temporal of each thread of this graph that is running, or waits for a timer or a
    /// signal, and gives their number. It does no harm to one that Temporal knows of.
    ///
    /// This picks up threads that were begun without a fleet, that Temporal has lost or given up
    /// on, or whose client died between recording a call and telling Temporal.
    pub async fn adopt(&self) -> Result<usize, Error> {
        let mut adopted = 0;
        for status in [Status::Paused, Status::Running] {
            let threads = self.app.each_thread(Filter::Status(status)).try_filter(|listing| {
                let Listing { summary, .. } = listing;
                let waits = summary.wake_at.is_some() || summary.awaits_signal;
                ready(
                    G::TOPOLOGY.answers_to(&summary.graph) && (waits || status == Status::Running),
                )
            });
            let woken = threads.map_ok(|it| async move { self.link(&it.id).wake().await });
            let count = |count, _| ready(Ok(count + 1));
            adopted = woken.try_buffer_unordered(AT_ONCE).try_fold(adopted, count).await?;
        }
        Ok(adopted)
    }

    fn link(&self, id: &str) -> Link {
        Link::new(&self.fleet, G::TOPOLOGY.name, id)
    }
}

/// A [`Thread`] whose nodes run on a fleet's workers. Made by [`FleetApp::thread`].
#[derive(Clone)]
pub struct FleetThread<G> {
    local: Thread<G>,
    pub(super) link: Link,
}

impl<G: DurableGraph> FleetThread<G> {
    /// The id that it was made with.
    pub fn id(&self) -> &str {
        self.local.id()
    }

    /// The same thread in this process: for its history, and to edit, fork, prune or delete it.
    pub fn local(&self) -> &Thread<G> {
        &self.local
    }

    /// As [`Thread::run`].
    pub fn run(&self, input: Update<G>) -> FleetRun<G> {
        self.launch(self.local.run(input), Vec::new())
    }

    /// As [`Thread::resume`]. Crashes, timers and signals need no such call.
    pub fn resume(&self) -> FleetRun<G> {
        self.launch(self.local.resume(), Vec::new())
    }

    /// As [`Thread::answer`].
    pub fn answer(&self, question: &str, answer: impl Serialize) -> FleetRun<G> {
        self.answer_all([(question, answer)])
    }

    /// As [`Thread::answer_all`].
    pub fn answer_all(
        &self,
        answers: impl IntoIterator<Item = (impl AsRef<str>, impl Serialize)>,
    ) -> FleetRun<G> {
        let answers: Vec<_> = answers.into_iter().collect();
        let questions = answers.iter().map(|(id, _)| id.as_ref().to_owned()).collect();
        self.launch(self.local.answer_all(answers), questions)
    }

    /// As [`Thread::signal`], and a thread that waits for it goes on.
    pub fn signal<T: Serialize + 'static>(
        &self,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        self.clone().wake_after(self.local.signal(key, value))
    }

    /// As [`Thread::signal_once`], and a thread that waits for it goes on.
    pub fn signal_once<T: Serialize + 'static>(
        &self,
        request_id: &str,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        self.clone().wake_after(self.local.signal_once(request_id, key, value))
    }

    /// As [`Thread::snapshot`].
    pub async fn snapshot(&self) -> Result<Option<Snapshot<G::State>>, Error> {
        self.local.snapshot().await
    }

    /// Waits until the thread is done, paused or failed, and gives what awaiting its run would.
    /// A run that was cancelled gives [`ErrorKind::Stopped`].
    pub async fn outcome(&self) -> Result<Outcome<G::State>, Error> {
        self.follow(None, &mut None).await
    }

    /// Waits through any pauses, and gives the final state. It looks at a paused thread once a
    /// second.
    pub async fn done(&self) -> Result<G::State, Error> {
        let mut since = None;
        loop {
            if let Some(state) = self.follow(None, &mut since).await?.done() {
                return Ok(state);
            }
            sleep(POLL).await;
        }
    }

    /// Drops the step in flight, if there is one, and [abandons](Thread::abandon) the run. The
    /// committed state stays, and the thread takes new input. It needs no worker to be alive.
    pub async fn cancel(&self) -> Result<(), Error> {
        let (mut asked, deadline) = (None, Instant::now() + self.link.takeover() + PATIENCE);
        while let Err(error) = self.local.abandon().await {
            if error.kind() != ErrorKind::Busy || Instant::now() > deadline {
                return Err(error);
            }
            // Another client's wake may have ended the hold.
            if asked.is_none_or(|asked: Instant| asked.elapsed() > POLL) {
                self.link.nudge(Nudge::Hold).await?;
                asked = Some(Instant::now());
            }
            sleep(BUSY_POLL).await;
        }
        // If this fails, the workflow ends later, when it finds nothing to do.
        _ = self.link.nudge(Nudge::Wake).await;
        Ok(())
    }

    fn launch(&self, run: Run<G, OnThread<G>>, questions: Vec<String>) -> FleetRun<G> {
        FleetRun { thread: self.clone(), run, questions }
    }

    async fn wake_after(
        self,
        posted: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Result<(), Error> {
        undroppable(async move {
            posted.await?;
            // A thread at rest looks at its inbox when it next runs.
            match self.local.progress().await {
                Ok(Progress::Ended(_) | Progress::Failed(_) | Progress::Abandoned) => Ok(()),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                _ => self.link.wake().await.map(drop),
            }
        })
        .await
    }

    /// The log gives the outcome. Temporal only says when to look. `since` is a record of the run
    /// to follow, as the thread may have begun another by then.
    pub(super) async fn follow(
        &self,
        mut woken: Option<Woken>,
        since: &mut Option<u64>,
    ) -> Result<Outcome<G::State>, Error> {
        let mut waited: Result<(), Error> = Ok(());
        loop {
            match self.local.progress_since(since).await? {
                Progress::Underway => waited.map_err(|error| error.on_thread(self.id()))?,
                Progress::Ended(outcome) => return Ok(outcome),
                Progress::Failed(error) => return Err(error),
                Progress::Abandoned => {
                    let error = Error::new(ErrorKind::Stopped, "the run was cancelled");
                    return Err(error.on_thread(self.id()));
                }
            }
            waited = match woken.take() {
                Some(woken) => woken.ended().await,
                None => self.link.wake().await?.ended().await,
            };
        }
    }
}

impl<G> fmt::Debug for FleetThread<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FleetThread").field(&self.local.id()).finish()
    }
}
