use crate::{
    error::Error,
    thread::{AnyThread, CallInfo},
};
use std::{fmt, sync::Arc};
use tokio::sync::SetOnce;

/// A call that a host has taken. It is cheap to clone, and dropping it does nothing.
#[derive(Clone)]
pub struct Call {
    graph: Arc<str>,
    thread: AnyThread,
    info: Arc<CallInfo>,
    pub(super) control: Arc<Control>,
}

#[derive(Default)]
pub(super) struct Control {
    pub suspend: SetOnce<()>,
    pub drop: SetOnce<Drop>,
    pub ended: SetOnce<Ended>,
}

/// Why a call's step in flight is dropped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Drop {
    Cancel,
    Abort,
}

/// How a [`Call`] ended in this process, as [`Ending`](super::Ending) tells a sink.
#[derive(Debug)]
#[non_exhaustive]
pub enum Ended {
    /// Nothing is left to run.
    Done,
    /// It waits, or stands at a breakpoint.
    Paused,
    /// It failed, and the log says so.
    Failed(Error),
    /// It was cancelled, and the log says so.
    Cancelled,
    /// It was suspended or aborted, and its thread is left `Running` for whoever wakes it next.
    HandedOver,
    /// The thread was lost or could not be written. Only the log tells how the call goes on.
    Left(Error),
    /// It did not run here: it is queued, or was a repeat.
    NotRun,
}

impl Call {
    pub(super) fn new(
        graph: &str,
        thread: AnyThread,
        info: CallInfo,
        control: Arc<Control>,
    ) -> Self {
        Self { graph: graph.into(), thread, info: Arc::new(info), control }
    }

    /// The name that its graph is hosted under.
    pub fn graph(&self) -> &str {
        &self.graph
    }

    /// Its thread.
    pub fn thread(&self) -> &AnyThread {
        &self.thread
    }

    /// The call as it stood when the host took it.
    pub fn info(&self) -> &CallInfo {
        &self.info
    }

    /// Waits until this process is done with it, and has given its thread up.
    pub async fn ended(&self) -> &Ended {
        self.control.ended.wait().await
    }

    /// Stops it at its next barrier, and leaves its thread `Running`.
    pub fn suspend(&self) {
        _ = self.control.suspend.set(());
    }

    /// Drops its step in flight, and leaves its thread `Running`.
    pub fn abort(&self) {
        _ = self.control.drop.set(Drop::Abort);
    }

    /// Drops its step in flight, for a cancel that is in the inbox.
    pub(super) fn drop_for_cancel(&self) {
        _ = self.control.drop.set(Drop::Cancel);
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = f.debug_struct("Call");
        call.field("thread", &self.thread.id()).field("id", &self.info.id).finish_non_exhaustive()
    }
}
