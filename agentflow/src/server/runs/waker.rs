//! Takes up the threads that a crash or a shutdown left running, and those that are due.

use super::{Live, pump};
use crate::{
    ErrorKind,
    checkpoint::{Filter, Status},
    server::{
        Hub,
        hosted::{Begin, Hosted},
        refusal::{Refusal, Reply},
        wire::{
            Metadata,
            run::{Mode, RunRecord, RunStatus, Settings},
        },
    },
};
use futures_util::{StreamExt, TryStreamExt, stream};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

/// One look in this many is also for threads that were left running.
const LOOKS_PER_RECOVERY: u64 = 5;

/// How many threads are being opened at once.
const AT_ONCE: usize = 64;

/// How long a thread that does not open is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub async fn keep_waking(hub: Arc<Hub>) {
    let mut broken = HashMap::<String, Instant>::new();
    for look in 0_u64.. {
        broken.retain(|_, since| since.elapsed() < RETRY_AFTER);
        let mut threads = BTreeMap::new();
        if let Err(Refusal { fault, .. }) = find(&hub, look, &mut threads).await {
            tracing::warn!(error = fault.message, "cannot list the threads to wake");
        }
        threads.retain(|it, _| !broken.contains_key(it) && hub.runs.on_thread(it).is_none());
        let woken = stream::iter(threads).map(|(thread, listed_as)| {
            let hub = hub.clone();
            async move { (wake(&hub, &thread, listed_as).await, thread) }
        });
        let mut woken = woken.buffer_unordered(AT_ONCE);
        while let Some((woken, thread)) = woken.next().await {
            if let Some(Refusal { fault, .. }) = woken.err().filter(|it| !passes(it)) {
                tracing::warn!(thread, error = fault.message, "cannot wake a thread");
                broken.insert(thread, Instant::now());
            }
        }
        hub.runs.forget_old();
        hub.followers.forget_gone();
        tokio::time::sleep(hub.limits.wake_every).await;
    }
}

/// Whether the next look may fare better, or the thread needs none.
fn passes(refusal: &Refusal) -> bool {
    [ErrorKind::Busy, ErrorKind::NotDue, ErrorKind::NotFound].iter().any(|&kind| refusal.is(kind))
        || matches!(refusal.status.as_u16(), 429 | 503)
}

async fn find(hub: &Hub, look: u64, threads: &mut BTreeMap<String, Status>) -> Reply<()> {
    if look.is_multiple_of(LOOKS_PER_RECOVERY) {
        let mut running = hub.catalog.listings(Filter::Status(Status::Running));
        while let Some(listing) = running.try_next().await? {
            // A run that has just begun is most likely alive. To try for its thread as it ends would
            // make that busy for its owner's next call.
            if !listing.summary.since.elapsed().is_ok_and(|age| age < hub.limits.wake_every) {
                threads.insert(listing.id, Status::Running);
            }
        }
    }
    for graph in hub.graphs.values() {
        threads.extend(graph.due().await?.into_iter().map(|id| (id, Status::Paused)));
    }
    Ok(())
}

async fn wake(hub: &Arc<Hub>, thread: &str, listed_as: Status) -> Reply<()> {
    let found = hub.find(thread).await?;
    let Ok((name, graph)) = hub.graph_of(&found) else { return Ok(()) };
    // The engine would refuse too, but a client who came meanwhile would find the thread busy.
    if found.summary.is_none_or(|summary| summary.status != listed_as) {
        return Ok(());
    }
    let record = match hub.catalog.latest_run(thread).await?.filter(|last| last.graph == name) {
        Some(last) if last.status == RunStatus::Running && listed_as == Status::Running => last,
        Some(last) => RunRecord::new(name, last.metadata, last.settings),
        None => {
            let settings = Settings { modes: vec![Mode::Values], ..Settings::default() };
            RunRecord::new(name, Metadata::default(), settings)
        }
    };
    let opening = |hub: Arc<Hub>, graph: Arc<dyn Hosted>, live: Arc<Live>| async move {
        let settings = &live.record.settings;
        let opened = graph.open(&live.thread, Begin::Wake, settings, hub.shutdown.clone()).await?;
        // Saved only now, since most likely another process holds the thread.
        hub.catalog.save_run(&live.thread, &live.record).await?;
        Ok(opened)
    };
    pump::launch(hub, graph.clone(), thread, record, opening).await.map(drop)
}
