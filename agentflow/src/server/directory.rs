//! Finds threads, runs and graphs by the names that clients give.

use super::{
    Hub,
    catalog::ThreadRecord,
    hosted::{Edit, Hosted},
    refusal::{Refusal, Reply},
    wire::{
        Timestamp,
        run::{RunRecord, RunStatus},
    },
};
use crate::{ErrorKind, checkpoint::Summary};
use std::sync::Arc;
use uuid::Uuid;

/// A thread. One that has taken no step has no summary, and one that a program made without the
/// server has no record.
pub struct Found {
    pub id: String,
    pub record: Option<ThreadRecord>,
    pub summary: Option<Summary>,
}

impl Found {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), record: None, summary: None }
    }

    pub fn missing(id: &str) -> Refusal {
        Refusal::not_found(format_args!("thread {id:?}"))
    }

    pub fn created_at(&self) -> Timestamp {
        self.record.as_ref().map_or_else(|| self.updated_at(), |record| record.created_at)
    }

    /// When its status or its metadata last changed.
    pub fn updated_at(&self) -> Timestamp {
        let since = self.summary.as_ref().map(|summary| Timestamp(summary.since));
        since.max(self.record.as_ref().map(|it| it.updated_at)).unwrap_or_else(Timestamp::now)
    }
}

pub type Named<'a> = (&'a str, &'a Arc<dyn Hosted>);

impl Hub {
    pub fn graph(&self, name: &str) -> Reply<&Arc<dyn Hosted>> {
        self.graphs.get(name).ok_or_else(|| {
            Refusal::not_found(format_args!("graph {name:?}; there are {:?}", self.graphs.keys()))
        })
    }

    /// The graph that last ran a thread, or is to run it first.
    pub fn graph_of(&self, found: &Found) -> Reply<Named<'_>> {
        let bound = found.record.as_ref().and_then(|record| record.graph.as_deref());
        let bound = bound.and_then(|name| self.graphs.get_key_value(name));
        let graph = match &found.summary {
            // One type may be served under two names, and a deploy may have renamed it.
            Some(summary) => {
                let mut candidates = bound.into_iter().chain(&self.graphs);
                candidates.find(|(_, graph)| graph.topology().name == summary.graph).or(bound)
            }
            None => bound.or(self.graphs.first().filter(|_| self.graphs.len() == 1)),
        };
        graph.map(|(name, graph)| (&**name, graph)).ok_or_else(|| {
            let message = match &found.summary {
                Some(summary) => format!("its graph, `{}`, is not served here", summary.graph),
                None => "it has no graph yet; run one, or make it with a `graph_id`".to_owned(),
            };
            Refusal::conflict(
                ErrorKind::Incompatible,
                format_args!("thread {:?}: {message}", found.id),
            )
        })
    }

    pub async fn find(&self, thread: &str) -> Reply<Found> {
        self.catalog.look_up(thread).await?.ok_or_else(|| Found::missing(thread))
    }

    /// Makes a thread from a step of `source`, with its metadata.
    pub async fn fork(
        &self,
        source: &Found,
        step: Option<u64>,
        into: Option<String>,
    ) -> Reply<Found> {
        let into = into.unwrap_or_else(|| Uuid::now_v7().to_string());
        expect_reachable(&into)?;
        if self.catalog.look_up(&into).await?.is_some() {
            return Err(already_exists(&into));
        }
        let graph = self.graph_of(source);
        if let Some(step) = step {
            graph.clone()?.1.edit(&source.id, Edit::Fork { step, into: &into }).await?;
        }
        let metadata = source.record.as_ref().map(|it| it.metadata.clone()).unwrap_or_default();
        let record = ThreadRecord::new(graph.ok().map(|(name, _)| name), metadata);
        self.catalog.create(&into, &record).await?;
        self.find(&into).await
    }

    pub async fn find_run(&self, thread: &str, id: Uuid) -> Reply<RunRecord> {
        let missing = || Refusal::not_found(format_args!("run {id} on the thread {thread:?}"));
        self.as_it_stands(thread, self.catalog.run(thread, id).await?.ok_or_else(missing)?).await
    }

    /// A crash can come between a run's last commit and the record of its end.
    pub async fn as_it_stands(&self, thread: &str, run: RunRecord) -> Reply<RunRecord> {
        if run.status != RunStatus::Running || self.runs.find(thread, run.id).is_some() {
            return Ok(run);
        }
        let is_latest = self.catalog.latest_run(thread).await?.is_some_and(|it| it.id == run.id);
        let summary = self.catalog.summary(thread).await?.filter(|_| is_latest);
        let status = summary.map_or(RunStatus::Interrupted, |summary| summary.status.into());
        Ok(RunRecord { status, ..run })
    }
}

/// Refuses to make a thread that could then be neither read nor deleted.
pub fn expect_reachable(id: &str) -> Reply<()> {
    if matches!(id, "search" | "count" | "." | "..") {
        return Err(Refusal::invalid(format_args!("no route could reach the `thread_id` {id:?}")));
    }
    Ok(())
}

pub fn already_exists(thread: &str) -> Refusal {
    Refusal::conflict(
        ErrorKind::AlreadyExists,
        format_args!("the thread {thread:?} exists already"),
    )
}
