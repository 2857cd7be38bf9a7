//! Finding threads by their summaries, and erasing those found.

use super::AnyThread;
use crate::{
    checkpoint::{Checkpointer, Cursor, Listing, Order, Query, Status, Topic, scan, with_retries},
    error::{Error, ErrorKind},
    log::Time,
};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};
use std::{
    future::ready,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// How many threads are erased, or looked into, at once.
const AT_ONCE: usize = 16;

/// The threads that meet some conditions. Await it for one page, or [`erase`](Self::erase) them.
#[derive(Clone)]
#[must_use = "nothing is listed until this is awaited"]
pub struct Threads {
    checkpointer: Arc<dyn Checkpointer>,
    query: Query,
    limit: Option<usize>,
    after: Option<After>,
    includes_unfinished: bool,
}

#[derive(Clone)]
enum After {
    Id(String),
    Listing(Box<Listing>),
}

/// What [`Threads::erase`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Erased {
    /// How many threads it deleted.
    pub threads: usize,
    /// How many it left because a runner held them.
    pub busy: usize,
}

fn ago(span: Duration) -> SystemTime {
    Time::from(SystemTime::now().checked_sub(span).unwrap_or(UNIX_EPOCH)).in_millis()
}

impl Threads {
    /// All the threads of a checkpointer, whatever their graphs.
    pub fn new(checkpointer: Arc<dyn Checkpointer>) -> Self {
        let query = Query::default();
        Self { checkpointer, query, limit: None, after: None, includes_unfinished: false }
    }

    /// Only the threads of the graphs with these names.
    pub fn graphs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.query.graphs = names.into_iter().map(Into::into).collect();
        self
    }

    /// Only the threads with this status.
    pub fn status(self, status: Status) -> Self {
        self.statuses([status])
    }

    /// Only the threads with one of these statuses.
    pub fn statuses(mut self, statuses: impl IntoIterator<Item = Status>) -> Self {
        self.query.statuses = statuses.into_iter().collect();
        self
    }

    /// Only the threads with this label, and with any others that are asked for.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.labels.push((key.into(), value.into()));
        self
    }

    /// Only the threads that the [caller](crate::Run::caller) with this id made.
    pub fn owner(mut self, id: impl Into<String>) -> Self {
        self.query.owner = Some(id.into());
        self
    }

    /// Only the threads that were made at least this long ago.
    pub fn older_than(mut self, age: Duration) -> Self {
        self.query.created_before = Some(ago(age) + Duration::from_millis(1));
        self
    }

    /// Only the threads that have not changed for this long, are done, and have no queued input.
    pub fn idle_for(mut self, span: Duration) -> Self {
        self.query.changed_before = Some(ago(span) + Duration::from_millis(1));
        self
    }

    /// Only the threads that have expired, are done, and have no queued input.
    pub fn expired(mut self) -> Self {
        self.query.expired_by = Some(ago(Duration::ZERO));
        self
    }

    /// Lets [`idle_for`](Self::idle_for) and [`expired`](Self::expired) take threads that are
    /// unfinished or have queued input too. To name a [`status`](Self::status) lifts the first.
    pub fn including_unfinished(mut self) -> Self {
        self.includes_unfinished = true;
        self
    }

    /// Lists by when threads were made, and not by their ids.
    pub fn newest_first(mut self) -> Self {
        self.query.order = Order::Created;
        self
    }

    /// Lists by when threads last changed, and not by their ids.
    pub fn last_changed_first(mut self) -> Self {
        self.query.order = Order::Changed;
        self
    }

    /// Starts after the thread with this id: the last of the page before.
    pub fn after(mut self, id: impl Into<String>) -> Self {
        self.after = Some(After::Id(id.into()));
        self
    }

    /// The same, for a list by time, in which that thread may have moved or gone since.
    pub fn after_listing(mut self, last: &Listing) -> Self {
        self.after = Some(After::Listing(Box::new(last.clone())));
        self
    }

    /// Takes at most this many: 100 for a page, and otherwise all. A shorter page is the last.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = Some(limit);
        self
    }

    /// All of them, read a page at a time.
    pub fn stream(self) -> BoxStream<'static, Result<Listing, Error>> {
        let (limit, spares_queued) = (self.limit.unwrap_or(usize::MAX), self.spares_unfinished());
        let listings = async move {
            let all = scan(self.checkpointer.clone(), self.query().await?).err_into();
            let checked =
                all.map_ok(move |listing| {
                    let log = self.thread(&listing.id).log;
                    async move {
                        Ok((!spares_queued || log.queued(1).await?.is_empty()).then_some(listing))
                    }
                });
            Ok::<_, Error>(checked.try_buffered(AT_ONCE).try_filter_map(|it| ready(Ok(it))))
        };
        futures_util::stream::once(listings).try_flatten().take(limit).boxed()
    }

    /// Deletes them all. Each is checked again under its claim, so one that has changed since it was
    /// listed stays, and so does one that is being run.
    pub async fn erase(self) -> Result<Erased, Error> {
        let (query, unless_posted) =
            (self.query().await?, self.spares_unfinished().then_some(Topic::QUEUE));
        let (this, query) = (&self, &query);
        let erasures = self.clone().stream().map_ok(|Listing { id, .. }| async move {
            let is_still = |summary: Option<&_>| {
                summary.cloned().is_some_and(|it| query.admits(&Listing::new(&id, it), false))
            };
            match this.thread(&id).delete_if(is_still, unless_posted).await {
                Err(error) if error.kind() == ErrorKind::Busy => Ok(None),
                deleted => deleted.map(Some),
            }
        });
        let count = |Erased { threads, busy }, deleted: Option<bool>| {
            let (threads, busy) = (
                threads + usize::from(deleted == Some(true)),
                busy + usize::from(deleted.is_none()),
            );
            ready(Ok(Erased { threads, busy }))
        };
        erasures.try_buffer_unordered(AT_ONCE).boxed().try_fold(Erased::default(), count).await
    }

    fn thread(&self, id: &str) -> AnyThread {
        AnyThread::new(self.checkpointer.clone(), id)
    }

    fn spares_unfinished(&self) -> bool {
        let is_by_age = self.query.changed_before.is_some() || self.query.expired_by.is_some();
        is_by_age && !self.includes_unfinished
    }

    async fn query(&self) -> Result<Query, Error> {
        let mut query = Query { limit: self.limit.unwrap_or(100), ..self.query.clone() };
        if self.spares_unfinished() && query.statuses.is_empty() {
            query.statuses.push(Status::Done);
        }
        query.after = match &self.after {
            None => None,
            Some(After::Listing(last)) => Some(query.order.cursor(last)),
            Some(After::Id(id)) if query.order == Order::Id => {
                Some(Cursor { time: UNIX_EPOCH, id: id.clone() })
            }
            Some(After::Id(id)) => {
                let gone = || {
                    Error::new(ErrorKind::NotFound, "it is gone; use `after_listing`").on_thread(id)
                };
                let summary = self.thread(id).summary().await?.ok_or_else(gone)?;
                Some(query.order.cursor(&Listing::new(id, summary)))
            }
        };
        Ok(query)
    }
}

impl IntoFuture for Threads {
    type Output = Result<Vec<Listing>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let query = self.query().await?;
            if self.spares_unfinished() {
                return self.limit(query.limit).stream().try_collect().await;
            }
            Ok(with_retries(|| self.checkpointer.list(&query)).await?)
        })
    }
}
