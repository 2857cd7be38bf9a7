use super::{AnyThread, Thread, Threads, any::Access, load::Trail, warm::Warm};
use crate::{
    checkpoint::{Checkpointer, Listing, Query, Status, Topic, scan},
    error::{Error, ErrorKind},
    graph::{DurableGraph, Graph},
    log::{Time, Writer},
};
use futures_util::TryStreamExt;
use std::{
    fmt,
    future::ready,
    sync::Arc,
    time::{Duration, SystemTime},
};

/// How many threads `due` and `verify` open at once.
pub(super) const AT_ONCE: usize = 16;

/// A graph with a place to keep its threads. Made by the graph's `checkpointer`.
///
/// It is cheap to clone, and clones share the threads that it keeps warm.
pub struct App<G: Graph> {
    graph: G,
    checkpointer: Arc<dyn Checkpointer>,
    access: Access,
    pub(super) warm: Arc<Warm<G::State>>,
    pub(super) kept_steps: Option<u64>,
    pub(super) ttl: Option<Duration>,
}

impl<G: Graph> App<G> {
    /// The same as `graph.checkpointer(checkpointer)`, for code that is generic over graphs.
    pub fn new(graph: G, checkpointer: impl Checkpointer) -> Self {
        Self::on(graph, Arc::new(checkpointer))
    }

    pub(crate) fn on(graph: G, checkpointer: Arc<dyn Checkpointer>) -> Self {
        let (access, warm) = (Access::Only(G::TOPOLOGY), Arc::new(Warm::new(64 << 20)));
        Self { graph, checkpointer, access, warm, kept_steps: None, ttl: None }
    }

    /// Keeps the threads that it ran last in memory up to this many bytes, as they would be stored:
    /// 64 MiB by default. With 0, every call loads its thread.
    #[must_use]
    pub fn keep_warm(self, bytes: usize) -> Self {
        Self { warm: Arc::new(Warm::new(bytes)), ..self }
    }

    /// [Prunes](AnyThread::prune) each thread to its newest `steps` now and then: at the end of a
    /// call that has stored a snapshot anyway, so that it costs what was written.
    #[must_use]
    pub fn keep_history(self, steps: u64) -> Self {
        Self { kept_steps: Some(steps), ..self }
    }

    /// Lets each thread that it makes expire once it has not changed for this long.
    #[must_use]
    pub fn expire_after(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// The thread with this id: any string of 1 to 512 bytes. It exists once something is written.
    pub fn thread(&self, id: impl AsRef<str>) -> Thread<G>
    where
        G: DurableGraph,
    {
        Thread { app: self.clone(), any: self.any_thread(id.as_ref()) }
    }

    /// Lists one page of this graph's threads, or erases them.
    pub fn threads(&self) -> Threads {
        Threads::new(self.checkpointer.clone()).graphs(G::TOPOLOGY.names())
    }

    /// Where it keeps its threads.
    pub fn checkpointer(&self) -> &Arc<dyn Checkpointer> {
        &self.checkpointer
    }

    pub(super) fn graph(&self) -> &G {
        &self.graph
    }

    /// For a host, which decides by itself which threads are this graph's.
    pub(crate) fn adopting(self) -> Self {
        Self { access: Access::Adopting(G::TOPOLOGY), ..self }
    }

    pub(super) fn any_thread(&self, id: &str) -> AnyThread {
        AnyThread {
            access: self.access,
            ttl: self.ttl,
            ..AnyThread::new(self.checkpointer.clone(), id)
        }
    }
}

impl<G: DurableGraph> App<G> {
    /// The ids of this graph's threads to resume at `now`: those with a timer or a deadline that is
    /// past, those whose signal has come, and those whose queued input has its turn.
    pub async fn due(&self, now: SystemTime) -> Result<Vec<String>, Error> {
        let now = Time::from(now);
        let query = Query {
            graphs: G::TOPOLOGY.names().map(str::to_owned).collect(),
            statuses: Status::ALL.into_iter().filter(|&it| it != Status::Running).collect(),
            due_by: Some(now.in_millis()),
            ..Query::default()
        };
        let checked =
            scan(self.checkpointer.clone(), query).err_into().map_ok(|listing| async move {
                match self.is_due(&listing, now).await {
                    Err(error) if error.kind() == ErrorKind::Storage => Err(error),
                    // A thread that does not open is due, so that resuming it tells someone.
                    due => Ok(due.unwrap_or(true).then_some(listing.id)),
                }
            });
        checked.try_buffered(AT_ONCE).try_filter_map(|id| ready(Ok(id))).try_collect().await
    }

    /// The list is exact, except within the millisecond of a timer, and for a summary of schema 1.
    async fn is_due(&self, Listing { id, summary }: &Listing, now: Time) -> Result<bool, Error> {
        let is_past = summary.wake_at.is_some_and(|wake_at| wake_at < now.in_millis());
        let is_unclear =
            summary.wake_at == Some(now.in_millis()) || summary.awaits.contains(&Topic::ANY_SIGNAL);
        if is_past || !is_unclear {
            return Ok(true);
        }
        let log = self.any_thread(id).log;
        let Some(tip) = log.tip().await? else { return Ok(false) };
        let Some(trail) = Trail::up_to(&log, tip.last.clone()).await? else { return Ok(false) };
        let reader = Writer::read_only(log, trail.open(&tip)?);
        reader.read_awaited_signals().await?;
        Ok(reader.thread().any_news(now))
    }
}

impl<G: Graph> Clone for App<G> {
    fn clone(&self) -> Self {
        let (graph, checkpointer) = (self.graph.clone(), self.checkpointer.clone());
        Self { graph, checkpointer, warm: self.warm.clone(), ..*self }
    }
}

impl<G: Graph> fmt::Debug for App<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").finish_non_exhaustive()
    }
}
