use super::{Observer, Stop, Tap, test::Script};
use crate::{
    codec::Payload,
    log::{Caller, Id, RunId, Segment, Writer},
};
use std::sync::Arc;

/// What the tasks of one run, or of one subgraph in it, share. A plain run in memory has none.
#[derive(Clone, Default)]
pub struct Scope {
    /// Where tasks keep their notes. Without one, each task has its own.
    pub writer: Option<Arc<Writer>>,
    pub run: Option<Arc<RunScope>>,
    /// The subgraph's id, from which those of its tasks follow.
    pub subgraph: Option<Id>,
    pub path: Vec<Segment>,
    /// A task that this subgraph runs within has retries.
    pub may_be_retried: bool,
    pub tap: Option<Arc<Tap>>,
    pub stop: Option<Arc<Stop>>,
    pub observer: Option<Arc<Observer>>,
    pub script: Option<Arc<Script>>,
}

/// What every task of a run is told of it.
#[derive(Clone, Default)]
pub struct RunScope {
    pub id: Option<RunId>,
    pub context: Option<Payload>,
    pub caller: Option<Caller>,
}

impl Scope {
    pub fn thread(&self) -> Option<&str> {
        Some(&self.writer.as_ref()?.log()?.thread)
    }
}

/// A run's limits, which each of its subgraphs has anew.
#[derive(Clone, Copy)]
pub struct Limits {
    pub steps: u64,
    /// `None` if the run sets no cap of its own.
    pub tasks: Option<usize>,
}

impl Default for Limits {
    #[inline]
    fn default() -> Self {
        Self { steps: 1000, tasks: None }
    }
}
