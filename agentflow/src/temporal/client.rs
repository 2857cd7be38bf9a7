use super::{Fleet, FleetRun, QUEUE_LABEL, cancel::cancel_run, link::Link, run::undroppable};
use crate::{
    App, CallId, Error, Snapshot, Thread, Threads,
    checkpoint::{Listing, Status, Summary, Topic},
    graph::DurableGraph,
    state::State,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use std::{
    collections::BTreeSet,
    fmt,
    future::ready,
    time::{Duration, SystemTime},
};

/// How long `cancel` waits, beyond the takeover time, for a runner to let go.
const PATIENCE: Duration = Duration::from_secs(30);

/// How many threads `adopt` wakes at once.
const AT_ONCE: usize = 16;

/// An [`App`] whose threads run on a fleet. Made by [`Fleet::app`], and cheap to clone.
#[derive(Clone, Debug)]
pub struct FleetApp<G: DurableGraph> {
    pub(super) fleet: Fleet,
    pub(super) app: App<G>,
}

impl<G: DurableGraph> FleetApp<G> {
    /// The thread with this id, as [`App::thread`] gives it.
    pub fn thread(&self, id: impl AsRef<str>) -> FleetThread<G> {
        let link = Link::new(&self.fleet, G::TOPOLOGY.name, id.as_ref());
        FleetThread { link, local: self.app.thread(id) }
    }

    /// Lists one page of this graph's threads, as [`App::threads`] does.
    pub fn threads(&self) -> Threads {
        self.app.threads()
    }

    /// Brings threads that were begun without a fleet onto this one, and gives their number: each
    /// of this graph that is running, waits for a timer or a signal, or has queued input to run. It
    /// does no harm to one that is on the fleet already.
    pub async fn adopt(&self) -> Result<usize, Error> {
        let unfinished = self.threads().statuses([Status::Running, Status::Paused]).stream();
        let mut ids: BTreeSet<String> = unfinished
            .try_filter_map(|Listing { id, summary, .. }| {
                let waits = summary.wake_at.is_some() || summary.awaits_signal();
                ready(Ok((waits || summary.status == Status::Running).then_some(id)))
            })
            .try_collect()
            .await?;
        ids.extend(self.app.due(SystemTime::now()).await?);
        let count = ids.len();
        let adopt = |id: String| async move { self.thread(id).adopt().await };
        stream::iter(ids).map(Ok).try_for_each_concurrent(AT_ONCE, adopt).await.map(|()| count)
    }
}

/// A [`Thread`] whose nodes run on a fleet's workers. Made by [`FleetApp::thread`].
#[derive(Clone)]
pub struct FleetThread<G: DurableGraph> {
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
    pub fn run(&self, input: <G::State as State>::Update) -> FleetRun<G> {
        FleetRun::new(self, self.local.run(input))
    }

    /// As [`Thread::resume`]. Crashes, timers and signals need no such call.
    pub fn resume(&self) -> FleetRun<G> {
        let mut run = FleetRun::new(self, self.local.resume());
        run.is_resume = true;
        run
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
        FleetRun::new(self, self.local.answer_all(answers))
    }

    /// As [`AnyThread::signal`](crate::AnyThread::signal), and a thread that waits for it goes on.
    pub fn signal<T: Serialize + 'static>(
        &self,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        self.clone().wake_after(Topic::signal(key), self.local.signal(key, value))
    }

    /// As [`AnyThread::signal_once`](crate::AnyThread::signal_once),
    /// and a thread that waits for it goes on.
    pub fn signal_once<T: Serialize + 'static>(
        &self,
        request_id: &str,
        key: &str,
        value: T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<G, T> {
        self.clone().wake_after(Topic::signal(key), self.local.signal_once(request_id, key, value))
    }

    /// As [`Thread::snapshot`].
    pub async fn snapshot(&self) -> Result<Option<Snapshot<G::State>>, Error> {
        self.local.snapshot().await
    }

    /// Drops the step in flight, if there is one, and [abandons](Thread::abandon) the run. The
    /// committed state stays, and queued input has its turn. It needs no worker to be alive.
    pub async fn cancel(&self) -> Result<(), Error> {
        let abandon = |place| match place {
            Some(place) => self.local.abandon().if_at(place),
            None => self.local.abandon(),
        };
        cancel_run(&self.local, self.link.fleet.takeover + PATIENCE, abandon).await?;
        self.move_on().await;
        Ok(())
    }

    /// Cancels one call: it leaves the queue, or if it is running its run is abandoned. One that
    /// has ended gives [`ErrorKind::NotOpen`](crate::ErrorKind::NotOpen).
    pub async fn cancel_call(&self, call: CallId) -> Result<(), Error> {
        self.local.cancel_and_abandon(call).await?;
        self.move_on().await;
        Ok(())
    }

    /// After a cancel, ends a workflow that sleeps, and starts one for queued input. If that fails,
    /// the workflow ends when it wakes, and a worker finds the input.
    async fn move_on(&self) {
        _ = self.link.wake().await;
    }

    /// Marks a thread that exists as this fleet's, so that workers look after it from now on.
    pub(super) async fn enrol(&self) -> Result<(), Error> {
        let queue = &*self.link.fleet.queue;
        let is_enrolled = |it: Summary| it.labels.get(QUEUE_LABEL).is_some_and(|it| it == queue);
        if self.local.summary().await?.is_none_or(is_enrolled) {
            return Ok(());
        }
        self.local.label(QUEUE_LABEL, queue).await.map(drop)
    }

    pub(super) async fn adopt(&self) -> Result<(), Error> {
        self.enrol().await?;
        self.link.wake().await
    }

    async fn wake_after(
        self,
        topic: Topic,
        posted: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Result<(), Error> {
        undroppable(async move {
            self.enrol().await?;
            posted.await?;
            // A worker looks at the inbox after each pause, so a running thread needs no nudge.
            match self.local.summary().await {
                Ok(summary) if summary.as_ref().is_none_or(|it| !it.awaits_topic(topic)) => Ok(()),
                _ => self.link.wake().await,
            }
        })
        .await
    }
}

impl<G: DurableGraph> fmt::Debug for FleetThread<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FleetThread").field(&self.local.id()).finish()
    }
}
