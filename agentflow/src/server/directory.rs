//! Finds threads, runs and graphs by the names that clients give.

use super::{
    Hub,
    catalog::{Found, ThreadRecord},
    hosted::{Edit, Hosted},
    refusal::{Refusal, Reply},
    wire::run::{RunRecord, RunStatus},
};
use crate::ErrorKind;
use std::sync::Arc;
use uuid::Uuid;

pub type Named<'a> = (&'a str, &'a Arc<dyn Hosted>);

impl Hub {
    pub fn graph(&self, name: &str) -> Reply<&Arc<dyn Hosted>> {
        self.graphs.get(name).ok_or_else(|| {
            Refusal::not_found(format_args!("graph {name:?}; there are {:?}", self.graphs.keys()))
        })
    }

    /// The graphs that may have last run a thread, or may run it first. There are several if it has
    /// no record, and its graph's type is served under several names.
    pub fn graphs_of(&self, found: &Found) -> Vec<Named<'_>> {
        let all = || self.graphs.iter().map(|(name, graph)| (&**name, graph));
        let bound = found.record.as_ref().and_then(|record| record.graph.as_deref());
        let bound = all().find(|(name, _)| Some(*name) == bound);
        let Some(summary) = &found.summary else {
            return bound.or(all().next().filter(|_| self.graphs.len() == 1)).into_iter().collect();
        };
        let wrote_it = |(_, graph): &Named<'_>| graph.topology().answers_to(&summary.graph);
        match bound {
            // A deploy may have renamed the type.
            Some(bound) if wrote_it(&bound) || !all().any(|it| wrote_it(&it)) => vec![bound],
            _ => all().filter(wrote_it).collect(),
        }
    }

    /// The only such graph. A guess could run the thread with another agent's tools.
    pub fn graph_of(&self, found: &Found) -> Reply<Named<'_>> {
        let message = match (&self.graphs_of(found)[..], &found.summary) {
            ([only], _) => return Ok(*only),
            ([], Some(summary)) => format!("its graph, `{}`, is not served here", summary.graph),
            ([], None) => "it has no graph yet; run one, or make it with a `graph_id`".to_owned(),
            (several, _) => {
                let names: Vec<_> = several.iter().map(|(name, _)| name).collect();
                format!("its graph may be any of {names:?}; run the right one on it")
            }
        };
        let message = format_args!("thread {:?}: {message}", found.id);
        Err(Refusal::conflict(ErrorKind::Incompatible, message))
    }

    /// The checkpointer may also hold another program's threads.
    pub fn is_ours(&self, found: &Found) -> bool {
        found.record.is_some() || !self.graphs_of(found).is_empty()
    }

    /// Finds a thread that clients may change.
    pub async fn find_ours(&self, thread: &str) -> Reply<Found> {
        let found = self.find(thread).await?;
        if !self.is_ours(&found) {
            self.graph_of(&found)?;
        }
        Ok(found)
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
