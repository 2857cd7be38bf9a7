//! A thread without the types of its graph.

use super::load::Trail;
use crate::{
    checkpoint::{Checkpointer, Summary, Watch},
    error::{Error, ErrorKind},
    graph::Topology,
    log::{Log, Tip},
};
use std::{fmt, sync::Arc, time::Duration};

/// All that can be done with a thread without its graph's types: its runs, labels and signals, its
/// timeline and journal, pruning and deleting. Every [`Thread`](super::Thread) is one.
#[derive(Clone)]
pub struct AnyThread {
    pub(crate) log: Log,
    pub(super) access: Access,
    /// The expiry that its app gives to a new thread.
    pub(super) ttl: Option<Duration>,
}

/// Whose threads a handle may use.
#[derive(Clone, Copy)]
pub enum Access {
    /// Any graph's.
    All,
    /// Those of this graph.
    Only(&'static Topology),
    /// Any graph's, which a write makes this graph's. A host has its own way to tell which are.
    Adopting(&'static Topology),
}

impl Access {
    pub fn graph(self) -> Option<&'static Topology> {
        match self {
            Self::All => None,
            Self::Only(graph) | Self::Adopting(graph) => Some(graph),
        }
    }

    pub fn check(self, Summary { graph, .. }: &Summary) -> Result<(), Error> {
        match self {
            Self::Only(own) if !graph.is_empty() && !own.answers_to(graph) => {
                let message = format!(
                    "it is a thread of the graph `{graph}`; if that is now `{}`, put \
                     `#[alias({graph})]` before its name",
                    own.name
                );
                Err(Error::new(ErrorKind::Incompatible, message))
            }
            _ => Ok(()),
        }
    }
}

pub fn no_thread() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such thread; `run` starts one")
}

impl AnyThread {
    /// The thread with this id, whatever graph it is of.
    pub fn new(checkpointer: Arc<dyn Checkpointer>, id: impl AsRef<str>) -> Self {
        let log = Log { checkpointer, thread: id.as_ref().into() };
        Self { log, access: Access::All, ttl: None }
    }

    /// The id that it was made with.
    pub fn id(&self) -> &str {
        &self.log.thread
    }

    /// Where it is kept.
    pub fn checkpointer(&self) -> &Arc<dyn Checkpointer> {
        &self.log.checkpointer
    }

    /// Its status, labels, owner and times, or `None` if it does not exist. No record is read.
    pub async fn summary(&self) -> Result<Option<Summary>, Error> {
        let summary = self.blamed(self.log.summary().await)?;
        self.blamed(summary.as_ref().map_or(Ok(()), |it| self.access.check(it)))?;
        Ok(summary)
    }

    /// Tells when to look at the thread again, from now on: when its status changes, it is sent
    /// something, or its runner lets go of it.
    pub async fn watch(&self) -> Result<Watch, Error> {
        self.blamed(self.log.watch().await)
    }

    pub(super) fn blamed<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| self.log.blame(error))
    }

    pub(super) async fn tip(&self) -> Result<Option<Tip>, Error> {
        let tip = self.log.tip().await?;
        tip.as_ref().map_or(Ok(()), |tip| self.access.check(&tip.summary))?;
        Ok(tip)
    }

    /// The trail of `step` if later steps follow it, or else the latest. Also whether it is that.
    pub(super) async fn trail_from(&self, step: u64) -> Result<Option<(Trail, bool)>, Error> {
        Trail::from_tip(&self.log, self.tip().await?, step).await
    }

    pub(super) async fn trail(&self) -> Result<Option<Trail>, Error> {
        Ok(self.trail_from(u64::MAX).await?.map(|(trail, _)| trail))
    }
}

impl fmt::Debug for AnyThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyThread").field(&self.id()).finish()
    }
}
