//! What a host does unasked: it hears cancels, wakes and recovers threads, and erases expired ones.

use super::{Format, GRAPH_LABEL, Host};
use crate::{
    checkpoint::{Checkpointer, Listing, Query, Status, Topic, Watch, scan},
    error::{Error, ErrorKind},
    log::Time,
    plumbing::lock,
};
use futures_util::{
    TryStreamExt,
    future::{join3, select},
};
use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

/// The least time between two looks, however often the back end tells of changes.
const PACE: Duration = Duration::from_millis(10);

/// How many threads are being woken at once, and how many recovered.
const AT_ONCE: usize = 64;

/// How long a thread that does not open is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// How long recoveries wait once storage answers again. Runners that the outage stopped release
/// their claims meanwhile, so that it does not count as their death.
const AFTER_OUTAGE: Duration = Duration::from_secs(3);

pub struct Scheduler<F: Format> {
    host: Host<F>,
    period: Duration,
    /// The threads that are being woken, and with a time those that failed to open then.
    taken: Arc<Mutex<HashMap<String, Option<Instant>>>>,
    /// Apart, since recoveries may have to wait for a last attempt.
    wakes: Arc<Semaphore>,
    recoveries: Arc<Semaphore>,
}

impl<F: Format> Scheduler<F> {
    pub fn spawn(host: &Host<F>, period: Duration, schedules: bool) {
        let mut storages: Vec<Arc<dyn Checkpointer>> = Vec::new();
        for storage in host.graphs().map(|(_, graph)| graph.thread("").log.checkpointer) {
            if !storages.iter().any(|known| Arc::ptr_eq(known, &storage)) {
                storages.push(storage);
            }
        }
        for storage in storages {
            let host = host.clone();
            // Until the last call has ended, which is after the shutdown began.
            tokio::spawn(async move {
                select(pin!(host.0.aborting.wait()), pin!(hear_cancels(&host, storage, period)))
                    .await;
            });
        }
        if schedules {
            let [wakes, recoveries] = [(); 2].map(|()| Arc::new(Semaphore::new(AT_ONCE)));
            let scheduler =
                Self { host: host.clone(), period, taken: Arc::default(), wakes, recoveries };
            tokio::spawn(async move {
                let work = join3(scheduler.wake_due(), scheduler.recover(), scheduler.expire());
                select(pin!(scheduler.host.shutting_down()), pin!(work)).await;
            });
        }
    }

    async fn wake_due(&self) {
        let mut pace = Pace::new(self.host.checkpointer().clone(), self.period);
        loop {
            let statuses = Status::ALL.into_iter().filter(|&it| it != Status::Running).collect();
            let query =
                Query { statuses, due_by: Some(Time::now().in_millis()), ..Query::default() };
            if let Err(error) = self.wake_all(query, &self.wakes, |_| true).await {
                self.host.trouble(&error);
            }
            pace.next().await;
        }
    }

    async fn recover(&self) {
        let mut pace = Pace::new(self.host.checkpointer().clone(), self.period);
        let mut waits_until = Instant::now();
        loop {
            let is_ready = |Listing { summary, .. }: &Listing| {
                // A program that has just submitted or dropped a run most likely has plans for it.
                let is_fresh = summary.since.elapsed().is_ok_and(|age| age < self.period);
                summary.wake_at.map_or(!is_fresh, |at| at <= SystemTime::now())
            };
            let query = Query { statuses: vec![Status::Running], ..Query::default() };
            // Asked without retries, which would hide the outage.
            let (asked_at, probe) = (Instant::now(), Query::first(1));
            let answered = self.host.checkpointer().list(&probe).await;
            if answered.is_err() || asked_at.elapsed() > AFTER_OUTAGE {
                waits_until = Instant::now() + self.period + AFTER_OUTAGE;
            } else if Instant::now() >= waits_until
                && let Err(error) = self.wake_all(query, &self.recoveries, is_ready).await
            {
                self.host.trouble(&error);
            }
            pace.next().await;
        }
    }

    async fn expire(&self) {
        loop {
            if let Err(error) = self.host.threads().expired().erase().await {
                self.host.trouble(&error);
            }
            sleep(self.period).await;
        }
    }

    /// Wakes each of the host's threads that `query` finds unclaimed, in a task of its own.
    async fn wake_all(
        &self,
        query: Query,
        room: &Arc<Semaphore>,
        is_ready: impl Fn(&Listing) -> bool,
    ) -> Result<(), Error> {
        lock(&self.taken).retain(|_, failed| failed.is_none_or(|at| at.elapsed() < RETRY_AFTER));
        let names = self.host.graphs().flat_map(|(_, graph)| graph.topology().names());
        let query = Query {
            graphs: names.chain([""]).map(str::to_owned).collect(),
            unclaimed: true,
            ..query
        };
        let mut listings = pin!(scan(self.host.checkpointer().clone(), query));
        while let Some(listing) = listings.try_next().await? {
            if self.host.0.slots.available_permits() == 0 {
                break;
            }
            if !is_ready(&listing) || lock(&self.taken).contains_key(&listing.id) {
                continue;
            }
            lock(&self.taken).insert(listing.id.clone(), None);
            let (host, taken, turn) =
                (self.host.clone(), self.taken.clone(), room.clone().acquire_owned().await);
            tokio::spawn(async move {
                let error = host.wake_listed(&listing).await.err().filter(|error| !passes(error));
                error.iter().for_each(|error| host.trouble(error));
                match error.filter(does_not_open) {
                    Some(_) => lock(&taken).insert(listing.id, Some(Instant::now())),
                    None => lock(&taken).remove(&listing.id),
                };
                drop(turn);
            });
        }
        Ok(())
    }
}

/// Whether the next look may fare better, or the thread needs none.
fn passes(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), Busy | NotDue | TooManyRuns | ShuttingDown)
}

/// Whether the thread is as it was, and would fail in the same way at the next look.
fn does_not_open(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), Incompatible | Corrupt | Unfinished)
        || error.kind() == Panic && error.node().is_none() && error.step().is_some()
}

impl<F: Format> Host<F> {
    fn trouble(&self, error: &Error) {
        self.0.listener.iter().for_each(|listener| listener.trouble(error));
    }

    async fn wake_listed(&self, listing: &Listing) -> Result<(), Error> {
        if let Some(listener) = &self.0.listener {
            listener.before_wake(listing).await?;
        }
        let id = &listing.id;
        // The list is stale by now, and the thread may have become another graph's.
        let Some(mut summary) = self.thread(id).summary().await? else { return Ok(()) };
        if summary.awaits.contains(&Topic::QUEUE)
            && let Some(next) = self.thread(id).log.queued(1).await?.pop()
            && let Some(Some(graph)) =
                next.amendment.and_then(|mut it| it.labels.remove(GRAPH_LABEL))
        {
            // A process that lacks that graph leaves the input to one that has it.
            self.graph(&graph)
                .map_err(|error| Error::new(ErrorKind::Incompatible, error).on_thread(id))?;
            summary.graph.clear();
            summary.labels.insert(GRAPH_LABEL.to_owned(), graph);
        }
        let graph = self.graph_of(&summary).map_err(|error| error.on_thread(id))?;
        self.wake(graph, id).await.map(drop)
    }
}

/// Drops each call of this process that someone has asked to cancel.
async fn hear_cancels<F: Format>(host: &Host<F>, storage: Arc<dyn Checkpointer>, period: Duration) {
    let mut pace = Pace::new(storage.clone(), period);
    loop {
        let heard = async {
            if lock(&host.0.live).is_empty() {
                return Ok(());
            }
            // By a time before any timer, only a message makes a running thread due.
            let due_by = Some(SystemTime::UNIX_EPOCH);
            let query = Query { statuses: vec![Status::Running], due_by, ..Query::default() };
            let asked: HashSet<String> =
                scan(storage.clone(), query).map_ok(|it| it.id).try_collect().await?;
            let calls: Vec<_> = lock(&host.0.live)
                .values()
                .filter(|it| asked.contains(it.thread().id()))
                .cloned()
                .collect();
            for call in calls {
                let cancels = call.thread().log.cancels().await?;
                if cancels.iter().any(|(_, cancel)| cancel.call == call.info().id.0) {
                    call.drop_for_cancel();
                }
            }
            Ok(())
        };
        if let Err(error) = heard.await {
            host.trouble(&error);
        }
        pace.next().await;
    }
}

/// Waits for the back end to tell of a change, or for the period to pass.
struct Pace {
    storage: Arc<dyn Checkpointer>,
    period: Duration,
    watch: Option<Watch>,
}

impl Pace {
    fn new(storage: Arc<dyn Checkpointer>, period: Duration) -> Self {
        Self { storage, period, watch: None }
    }

    async fn next(&mut self) {
        sleep(PACE.min(self.period)).await;
        match &mut self.watch {
            Some(watch) => _ = timeout(self.period, watch.changed()).await,
            // What changed before the watch began is found by looking again at once.
            None => match self.storage.watch(None).await {
                Ok(watch) => self.watch = Some(watch),
                Err(_) => sleep(self.period).await,
            },
        }
    }
}
