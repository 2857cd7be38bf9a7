use super::{Thread, load::Trail};
use crate::{
    checkpoint::{Checkpointer, Filter, Listing, Query, Status, scan, with_retries},
    error::{Error, ErrorKind},
    graph::{DurableGraph, Graph},
    log::{Log, Time},
};
use futures_util::{Stream, TryStreamExt, future::BoxFuture};
use std::{fmt, future::ready, sync::Arc, time::SystemTime};

/// How many threads `due` and `verify` open at once.
pub(super) const AT_ONCE: usize = 16;

/// A graph with a place to keep its threads. Made by the graph's `checkpointer`, and cheap to clone.
#[derive(Clone)]
pub struct App<G> {
    graph: G,
    checkpointer: Arc<dyn Checkpointer>,
}

impl<G: Graph> App<G> {
    /// The same as `graph.checkpointer(checkpointer)`, for code that is generic over graphs.
    pub fn new(graph: G, checkpointer: impl Checkpointer) -> Self {
        Self { graph, checkpointer: Arc::new(checkpointer) }
    }

    /// The thread with this id: any string of 1 to 512 bytes. It exists once something is written.
    pub fn thread(&self, id: impl AsRef<str>) -> Thread<G>
    where
        G: DurableGraph,
    {
        Thread { graph: self.graph.clone(), log: self.log(id.as_ref()) }
    }

    /// Lists one page of the checkpointer's threads, in the order of their ids.
    pub fn threads(&self) -> Threads {
        let query = Query { filter: Filter::All, after: None, limit: 100 };
        Threads { checkpointer: self.checkpointer.clone(), query }
    }

    pub(super) fn log(&self, id: &str) -> Log {
        Log { checkpointer: self.checkpointer.clone(), thread: id.into() }
    }

    pub(crate) fn each_thread(
        &self,
        filter: Filter,
    ) -> impl Stream<Item = Result<Listing, Error>> + Send {
        scan(&*self.checkpointer, filter).err_into()
    }
}

impl<G: DurableGraph> App<G> {
    /// The ids of the threads to resume at `now`: those with a timer or a deadline that is past,
    /// and those whose signal has come.
    ///
    /// Threads that another graph paused are left out, unless that is an `#[alias]` of this one.
    pub async fn due(&self, now: SystemTime) -> Result<Vec<String>, Error> {
        let now = Time::from(now);
        let candidates = self.each_thread(Filter::Due(now.in_millis()));
        let ours = candidates.try_filter(|it| ready(G::TOPOLOGY.answers_to(&it.summary.graph)));
        let checked = ours.map_ok(|listing| async move {
            match self.is_due(&listing, now).await {
                Err(error) if error.kind() == ErrorKind::Storage => Err(error),
                // A thread that does not open is due, so that resuming it tells someone.
                due => Ok(due.unwrap_or(true).then_some(listing.id)),
            }
        });
        checked.try_buffered(AT_ONCE).try_filter_map(|id| ready(Ok(id))).try_collect().await
    }

    async fn is_due(&self, Listing { id, summary }: &Listing, now: Time) -> Result<bool, Error> {
        if summary.wake_at.is_some_and(|wake_at| wake_at < now.in_millis()) {
            return Ok(true);
        }
        let log = self.log(id);
        let Some(trail) = Trail::latest(&log).await? else { return Ok(false) };
        let mut notes = trail.notes()?;
        notes.fill_inbox(log.signals().await?);
        Ok(notes.any_news(now))
    }
}

impl<G> fmt::Debug for App<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").finish_non_exhaustive()
    }
}

/// One page of a list of threads. Await it.
#[must_use = "nothing is listed until this is awaited"]
pub struct Threads {
    checkpointer: Arc<dyn Checkpointer>,
    query: Query,
}

impl Threads {
    /// Lists only the threads with this status.
    pub fn status(mut self, status: Status) -> Self {
        self.query.filter = Filter::Status(status);
        self
    }

    /// Starts after this id: the last of the page before.
    pub fn after(mut self, id: impl Into<String>) -> Self {
        self.query.after = Some(id.into());
        self
    }

    /// Lists at most this many: 100 by default. A shorter page is the last.
    pub fn limit(mut self, limit: usize) -> Self {
        self.query.limit = limit;
        self
    }
}

impl IntoFuture for Threads {
    type Output = Result<Vec<Listing>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { Ok(with_retries(|| self.checkpointer.list(&self.query)).await?) })
    }
}
