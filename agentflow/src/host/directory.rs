//! Tells which of a host's graphs a thread belongs to.

use super::{Action, Command, Format, Host, HostedGraph};
use crate::{
    checkpoint::{Status, Summary},
    error::{Error, ErrorKind},
};
use std::sync::Arc;

/// The label that holds the name under which a host ran a thread. One graph's type may be hosted
/// under several names, with different deps.
pub const GRAPH_LABEL: &str = "agentflow.graph";

impl<F: Format> Host<F> {
    /// Its graphs with their names, in the order added.
    pub fn graphs(&self) -> impl Iterator<Item = (&str, &dyn HostedGraph<F>)> {
        self.0.graphs.iter().map(|(name, graph)| (&**name, &**graph))
    }

    /// The graph with this name.
    pub fn graph(&self, name: &str) -> Result<&(dyn HostedGraph<F> + 'static), Error> {
        self.0.graphs.get(name).map(|graph| &**graph).ok_or_else(|| {
            let message =
                format!("there is no graph {name:.64?}; there are {:?}", self.0.graphs.keys());
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// The names of the graphs that may have last run a thread, or may run it first. There are
    /// several if no host has run it, and its graph's type is hosted under several names.
    pub fn graphs_of(&self, summary: &Summary) -> Vec<&str> {
        let labelled = summary.labels.get(GRAPH_LABEL);
        let labelled = self.graphs().find(|(name, _)| labelled.is_some_and(|it| it == name));
        let wrote_it = |graph: &dyn HostedGraph<F>| graph.topology().answers_to(&summary.graph);
        match labelled {
            // A deploy may have renamed the type.
            Some((name, graph)) if wrote_it(graph) || !self.graphs().any(|it| wrote_it(it.1)) => {
                vec![name]
            }
            _ if summary.graph.is_empty() && self.0.graphs.len() == 1 => {
                self.graphs().map(|(name, _)| name).collect()
            }
            _ => self.graphs().filter(|it| wrote_it(it.1)).map(|(name, _)| name).collect(),
        }
    }

    /// The only such graph. A guess could run the thread with another agent's tools.
    pub fn graph_of(&self, summary: &Summary) -> Result<&str, Error> {
        let message = match &self.graphs_of(summary)[..] {
            [only] => return Ok(only),
            [] if summary.graph.is_empty() => "it has no graph yet; run one on it".to_owned(),
            [] => format!("its graph, `{}`, is not served here", summary.graph),
            several => format!("its graph may be any of {several:?}; run the right one on it"),
        };
        Err(Error::new(ErrorKind::Incompatible, message))
    }

    /// Has the command refuse a thread that `graph` may not have, and mark the thread as that graph's.
    pub(super) fn guarded(&self, graph: &str, mut command: Command<F::Value>) -> Command<F::Value> {
        let (host, name, is_queued) = (self.clone(), graph.to_owned(), command.is_queued());
        let is_wake = matches!(command.action, Action::Wake);
        if !is_wake {
            command.amendment.labels.insert(GRAPH_LABEL.to_owned(), Some(graph.to_owned()));
        }
        command.only_if(move |summary| {
            if summary.graph.is_empty() || host.graphs_of(summary).contains(&&*name) {
                return Ok(());
            }
            let last = host.graph_of(summary)?;
            // Queued input names its own graph, which takes the thread over when its turn comes.
            let may_take_over =
                is_queued || is_wake && !matches!(summary.status, Status::Running | Status::Paused);
            if summary.status == Status::Done || may_take_over {
                return Ok(());
            }
            let message = format!("the graph {last:?} has not finished this thread");
            Err(Error::new(ErrorKind::Unfinished, message))
        })
    }
}

impl<U> Command<U> {
    /// Refuses with the error that `check` gives for the thread's summary, if the thread exists.
    /// That is asked under the claim, so no run comes between. For queued input it is asked only
    /// as that joins the queue.
    #[must_use]
    pub fn only_if(
        mut self,
        check: impl Fn(&Summary) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        let earlier = self.guard.take();
        self.guard = Some(Arc::new(move |summary: &Summary| {
            check(summary)?;
            earlier.as_ref().map_or(Ok(()), |earlier| earlier(summary))
        }));
        self
    }
}
