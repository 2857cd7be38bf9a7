//! One task's place in its run.

use super::{Limits, NodeName, Observer, Origin, Phase, Report, Scope, Stop, Tap, local::Local};
use crate::{
    error::Error,
    log::{Failure, Id, Segment, TaskId, TaskNote, Writer},
    plumbing::lock,
};
use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

/// A run reuses one of these for task after task, so starting a task only sets a few numbers.
pub struct Task {
    pub scope: Option<Arc<Scope>>,
    pub limits: Limits,
    pub step: u64,
    pub steps_left: u64,
    /// The step that chose the frontier.
    pub visit: u64,
    pub node: &'static str,
    /// Its place in the frontier.
    pub index: usize,
    /// Its place in the frontier as stored, which differs if a deploy has reordered the rules.
    pub slot: usize,
    attempt: AtomicU32,
    has_retries: AtomicBool,
    local: OnceLock<Arc<Local>>,
}

impl Task {
    #[inline]
    pub fn new(scope: Option<Arc<Scope>>, limits: Limits, step: u64, visit: u64) -> Self {
        Self {
            scope,
            limits,
            step,
            steps_left: limits.steps,
            visit,
            node: "",
            index: 0,
            slot: 0,
            attempt: AtomicU32::new(1),
            has_retries: AtomicBool::new(false),
            local: OnceLock::new(),
        }
    }

    pub fn sibling(&self) -> Self {
        let Self { steps_left, node, index, slot, .. } = *self;
        let fresh = Self::new(self.scope.clone(), self.limits, self.step, self.visit);
        Self { steps_left, node, index, slot, ..fresh }
    }

    /// The same task, for a part of its work.
    pub fn part(&self, names: &[&str]) -> Self {
        self.with_local(Arc::new(self.local().part(names)))
    }

    pub fn with_local(&self, local: Arc<Local>) -> Self {
        Self {
            attempt: self.attempt().into(),
            has_retries: self.has_retries.load(Relaxed).into(),
            local: local.into(),
            ..self.sibling()
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, node: &'static str, index: usize, slot: usize) {
        (self.node, self.index, self.slot) = (node, index, slot);
        *self.attempt.get_mut() = 1;
        *self.has_retries.get_mut() = false;
        if self.local.get().is_some() {
            self.local = OnceLock::new();
        }
    }

    pub fn attempt(&self) -> u32 {
        self.attempt.load(Relaxed)
    }

    pub fn expect_retries(&self, expected: bool) {
        self.has_retries.store(expected, Relaxed);
    }

    /// Whether a retry, of this task or of one that it runs within, could run it again.
    pub fn may_be_retried(&self) -> bool {
        self.has_retries.load(Relaxed) || self.scope.as_ref().is_some_and(|it| it.may_be_retried)
    }

    pub fn begin_retry(&self) {
        self.attempt.fetch_add(1, Relaxed);
        if let Some(local) = self.local.get() {
            *lock(&local.attempt) = Default::default();
        }
    }

    pub fn local(&self) -> &Arc<Local> {
        self.local.get_or_init(|| {
            let scope = self.scope.as_deref();
            let writer = scope.and_then(|scope| scope.writer.clone());
            let writer = writer.unwrap_or_else(|| Arc::new(Writer::in_memory()));
            let subgraph = scope.and_then(|scope| scope.subgraph);
            let id = match subgraph {
                Some(subgraph) => subgraph.task(self.visit, self.slot),
                None => writer.thread().task_id(self.slot).unwrap_or_else(Id::random),
            };
            Arc::new(Local::new(TaskId { id, subgraph }, writer))
        })
    }

    /// On a thread, records a failed try that the task goes on from. Fails if the thread is lost.
    pub async fn record_failed_try(
        &self,
        error: &(impl std::fmt::Display + Sync),
    ) -> Result<(), Error> {
        if self.scope.as_ref().is_none_or(|scope| scope.thread().is_none()) {
            return Ok(());
        }
        let (node, path, error) = (self.node.to_owned(), self.path(), Failure::excerpt(error));
        let Local { task, writer, .. } = &**self.local();
        writer.thread().note_task(*task, TaskNote::Failed { node, path, error, is_last: false })?;
        writer.flush().await
    }

    #[inline]
    pub fn tap(&self) -> Option<&Tap> {
        self.scope.as_ref()?.tap.as_deref()
    }

    #[inline]
    pub fn stop(&self) -> Option<&Stop> {
        self.scope.as_ref()?.stop.as_deref()
    }

    #[inline]
    pub fn observer(&self) -> Option<&Observer> {
        self.scope.as_ref().filter(|_| cfg!(feature = "telemetry"))?.observer.as_deref()
    }

    pub fn path(&self) -> Vec<Segment> {
        self.scope.as_ref().map(|scope| scope.path.clone()).unwrap_or_default()
    }

    pub fn origin(&self) -> Origin {
        Origin {
            step: self.step,
            node: NodeName(self.node.into()),
            task: self.index,
            path: self.path(),
        }
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.tap().is_some_and(|tap| tap.wanted.tasks)
    }

    pub async fn report(&self, phase: Phase) {
        if let Some(tap) = self.tap() {
            tap.send(Report::Task(self.origin(), phase)).await;
        }
    }

    /// Whether this try has met something that it must wait for, whatever the node made of that.
    #[inline]
    pub fn must_wait(&self) -> bool {
        self.local.get().is_some_and(|local| !lock(&local.attempt).waits.is_empty())
    }
}
