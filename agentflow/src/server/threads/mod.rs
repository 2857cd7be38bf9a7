//! Finds, makes and copies threads by the names that clients give.

pub mod listing;
pub mod summary;

use super::{
    Hub,
    json::{Graph, Raw},
    meters,
    refusal::{Refusal, Reply},
};
use crate::{
    Error, ErrorKind, Snapshot,
    checkpoint::{Amendment, Listing, Status, Summary},
    host::GRAPH_LABEL,
};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

/// How long a request waits for a thread that is held but not running, as it is during an edit.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn missing(thread: &str) -> Refusal {
    Refusal::not_found(format_args!("thread {thread:?}"))
}

pub fn missing_step(thread: &str, step: u64) -> Refusal {
    Refusal::not_found(format_args!("step {step} in the thread {thread:?}"))
}

pub fn busy(thread: &str) -> Error {
    let message = format!("the thread {thread:?} is busy; wait for its run, or cancel that");
    Error::new(ErrorKind::Busy, message)
}

/// The id that the client chose, unless the thread could then be neither read nor deleted.
pub fn new_id(chosen: Option<String>) -> Reply<String> {
    match chosen.as_deref() {
        Some(id @ ("search" | "count" | "." | "..")) => {
            Err(Refusal::invalid(format_args!("no route could reach the `thread_id` {id:?}")))
        }
        _ => Ok(chosen.unwrap_or_else(|| Uuid::now_v7().to_string())),
    }
}

impl Hub {
    pub async fn look_up(&self, id: &str) -> Reply<Option<Listing>> {
        self.migration.finish_thread(id).await?;
        Ok(self.host.thread(id).summary().await?.map(|summary| Listing::new(id, summary)))
    }

    pub async fn find(&self, id: &str) -> Reply<Listing> {
        self.look_up(id).await?.ok_or_else(|| missing(id))
    }

    /// The checkpointer may also hold another program's threads.
    pub fn is_ours(&self, summary: &Summary) -> bool {
        match summary.graph.is_empty() {
            true => summary.labels.get(GRAPH_LABEL).is_none_or(|it| self.host.graph(it).is_ok()),
            false => !self.host.graphs_of(summary).is_empty(),
        }
    }

    /// Finds a thread that clients may change.
    pub async fn find_ours(&self, id: &str) -> Reply<Listing> {
        let found = self.find(id).await?;
        if self.is_ours(&found.summary) {
            return Ok(found);
        }
        let graph = found.summary.labels.get(GRAPH_LABEL).unwrap_or(&found.summary.graph);
        let message = format_args!("thread {id:?}: its graph, `{graph}`, is not served here");
        Err(Refusal::conflict(ErrorKind::Incompatible, message))
    }

    /// A thread's graph, with the name that it is served under.
    pub fn graph_of(&self, Listing { id, summary, .. }: &Listing) -> Reply<(&str, &Graph)> {
        let name = self.host.graph_of(summary).map_err(|error| error.on_thread(id))?;
        Ok((name, self.host.graph(name)?))
    }

    /// The thread at `step`, or as it is now, which is `None` before its first step.
    pub async fn snapshot(
        &self,
        found: &Listing,
        step: Option<u64>,
    ) -> Reply<Option<Snapshot<Raw>>> {
        let snapshot = match found.summary.graph.is_empty() {
            true => None,
            false => self.graph_of(found)?.1.snapshot(&found.id, step).await?,
        };
        match (snapshot, step) {
            (None, Some(step)) => Err(missing_step(&found.id, step)),
            (snapshot, _) => Ok(snapshot),
        }
    }

    /// Makes a change that needs the thread's claim. A run that is being cancelled or has made its
    /// last commit is waited for, since to its client it is over already.
    pub async fn when_free<T, F>(&self, id: &str, change: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.runs.cancels.settled(id).await;
        let (thread, deadline, mut watch) = (self.host.thread(id), Instant::now() + PATIENCE, None);
        loop {
            match change().await {
                Err(error) if error.kind() == ErrorKind::Busy => {}
                result => return result,
            }
            let is_running = thread.summary().await?.is_some_and(|it| it.status == Status::Running);
            if is_running || Instant::now() >= deadline {
                return Err(busy(id));
            }
            match &mut watch {
                None => watch = Some(thread.watch().await?),
                Some(watch) => _ = timeout_at(deadline, watch.changed()).await,
            }
        }
    }

    /// Makes a thread that has no step.
    pub async fn create(&self, id: &str, amendment: &Amendment) -> Result<(), Error> {
        self.migration.finish_thread(id).await?;
        let thread = self.host.thread(id);
        let create = || thread.create(None, amendment.clone());
        match self.when_free(id, create).await {
            // A first run has made it meanwhile, which a second try finds.
            Err(error) if error.kind() == ErrorKind::Busy => create().await?,
            created => created?,
        }
        meters::thread_created();
        Ok(())
    }

    /// Makes a thread with the metadata of `source`, from one of its steps or with none.
    pub async fn fork(
        &self,
        source: &Listing,
        step: Option<u64>,
        into: Option<String>,
    ) -> Reply<Listing> {
        let into = new_id(into)?;
        match step {
            None => self.create(&into, &summary::copy(&source.summary)).await?,
            Some(step) => {
                self.migration.finish_thread(&into).await?;
                let (name, graph) = self.graph_of(source)?;
                let amendment = summary::copy(&source.summary).label(GRAPH_LABEL, name);
                graph.thread(&source.id).fork_as(step, &into, None, &amendment).await?;
                meters::thread_created();
            }
        }
        self.find(&into).await
    }
}
