//! Finds the threads that a deploy would strand.

use super::{
    App,
    any::Access,
    app::AT_ONCE,
    frontier,
    load::{Restored, Trail},
};
use crate::{
    checkpoint::{Query, Summary, scan},
    error::{Error, ErrorKind},
    graph::{DurableGraph, durable::SubgraphVisitor},
    log::{Child, Id, Log},
};
use futures_util::TryStreamExt;
use std::collections::HashMap;

/// A thread that this code cannot go on with.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unopenable {
    /// The thread's id.
    pub thread: String,
    /// The name of the graph that last ran it, for when graphs share a checkpointer.
    pub graph: String,
    /// What is wrong.
    pub error: Error,
}

impl<G: DurableGraph> App<G> {
    /// Opens every thread of the checkpointer with this code, and lists those that hold a field,
    /// node, item or version that it does not know, in a declared `#[subgraph]` too, or that belong to
    /// a graph of another name. It writes nothing and runs no node, so it is safe against a live database, before a deploy.
    pub async fn verify(&self) -> Result<Vec<Unopenable>, Error> {
        let checked = scan(self.checkpointer().clone(), Query::default()).err_into().map_ok(
            |listing| async move {
                let log = self.any_thread(&listing.id).log;
                let checked =
                    check_thread::<G>(&log).await.and_then(|()| check_name::<G>(&listing.summary));
                match checked.map_err(|error| log.blame(error)) {
                    Ok(()) => Ok(None),
                    Err(error) if error.kind() == ErrorKind::Storage => Err(error),
                    Err(error) => Ok(Some(Unopenable {
                        thread: listing.id,
                        graph: listing.summary.graph,
                        error,
                    })),
                }
            },
        );
        checked
            .try_buffered(AT_ONCE)
            .try_filter_map(|it| std::future::ready(Ok(it)))
            .try_collect()
            .await
    }
}

fn check_name<G: DurableGraph>(summary: &Summary) -> Result<(), Error> {
    Access::Only(G::TOPOLOGY).check(summary)
}

/// The subgraphs in flight, by the task that runs them.
type Children<'a> = HashMap<Id, Vec<&'a Child>>;

async fn check_thread<G: DurableGraph>(log: &Log) -> Result<(), Error> {
    let Some(trail) = Trail::latest(log).await? else { return Ok(()) };
    let Some(restored) = trail.restore()? else { return Ok(()) };
    let step = trail.facts()?.step;
    let mut children = Children::new();
    for child in step.children() {
        children.entry(child.task).or_default().push(child);
    }
    let visit = restored.head.visit;
    check::<G>(&restored, &|slot| step.task_id(restored.id, visit, slot), &children)
}

fn check<G: DurableGraph>(
    restored: &Restored<'_>,
    task_id: &dyn Fn(usize) -> Id,
    children: &Children<'_>,
) -> Result<(), Error> {
    restored.state::<G::State>()?;
    let (frontier, slots) =
        frontier::read::<G>(restored.head.next).map_err(|it| it.at_step(restored.step))?;
    for (task, slot) in frontier.tasks().iter().zip(slots) {
        for child in children.get(&task_id(slot)).into_iter().flatten() {
            let restored = Restored::of_child(child)?;
            let mut candidates = Candidates { child, restored, children, verdict: None };
            G::visit_subgraphs(G::node_of(task), &mut candidates);
            if let Some((_, Err(error))) = candidates.verdict {
                return Err(error.in_subgraph(&child.graph));
            }
        }
    }
    Ok(())
}

/// Tries a stored subgraph against each that its node declares.
struct Candidates<'a> {
    child: &'a Child,
    restored: Restored<'a>,
    children: &'a Children<'a>,
    /// The graph of the stored name decides. Failing that, any graph that opens it does.
    verdict: Option<(bool, Result<(), Error>)>,
}

impl SubgraphVisitor for Candidates<'_> {
    fn visit<G: DurableGraph>(&mut self) {
        let is_named = G::TOPOLOGY.answers_to(&self.child.graph);
        if is_named || matches!(self.verdict, None | Some((false, Err(_)))) {
            let task_id = |slot| self.restored.id.task(self.restored.head.visit, slot);
            self.verdict = Some((is_named, check::<G>(&self.restored, &task_id, self.children)));
        }
    }
}
