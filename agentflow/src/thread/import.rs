//! Taking calls that were recorded elsewhere into a thread's log.

use super::{AnyThread, any::no_thread, claim::Claimed};
use crate::{
    checkpoint::Status,
    codec::Payload,
    error::{Error, ErrorKind},
    log::{
        Blob, CallId, CallKind, CallRecord, CallStart, End, Failure, Note, RunSettings, RunStart,
        RunStatus,
    },
};
use futures_util::TryStreamExt;
use std::{collections::HashSet, time::SystemTime};

/// A call that was recorded outside the thread's log, as the server did in format 1.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportedCall {
    /// Its id.
    pub id: CallId,
    /// How it ended, or `Running`.
    pub status: RunStatus,
    /// When it was made.
    pub created_at: SystemTime,
    /// When it ended.
    pub ended_at: SystemTime,
    /// Why it failed.
    pub error: Option<(ErrorKind, String)>,
    /// Its metadata.
    pub metadata: Option<Payload>,
    /// Its limits and breakpoints.
    pub settings: RunSettings,
}

impl ImportedCall {
    /// A call with no error, metadata or settings.
    pub fn new(
        id: CallId,
        status: RunStatus,
        created_at: SystemTime,
        ended_at: SystemTime,
    ) -> Self {
        let settings = RunSettings::default();
        Self { id, status, created_at, ended_at, error: None, metadata: None, settings }
    }

    fn into_record(self) -> CallRecord {
        let (id, metadata, at) = (self.id.0, self.metadata.map(Blob), self.created_at.into());
        let start =
            CallStart { id, kind: CallKind::Input, caller: None, metadata, at, was_queued: false };
        let failure = self.error.map(|(kind, message)| {
            Box::new(Failure { message, kind: Some(kind), step: None, node: None })
        });
        let status =
            if self.status == RunStatus::Running { RunStatus::Superseded } else { self.status };
        let end = End { status, at: self.ended_at.into(), seq: None, step: None, failure };
        CallRecord { start, run: Some(id), refusal: None, end: Some(end) }
    }
}

impl AnyThread {
    /// Adds calls, oldest first, to those that the thread lists. Those that it has already are passed
    /// over, so this is safe to repeat.
    ///
    /// On a thread with no call of its own, the last becomes its latest: a run that is unfinished
    /// goes on with those settings, and if it was left running, as that call.
    pub async fn import_calls(&self, mut calls: Vec<ImportedCall>) -> Result<(), Error> {
        let imported = async {
            let claimed = self.claim().await?;
            let known = self.calls().map_ok(|call| call.id).try_collect::<HashSet<_>>().await;
            let imported = known.and_then(|known| {
                calls.retain(|call| !known.contains(&call.id));
                claimed.import(calls)
            });
            claimed.end(imported).await
        };
        self.blamed(imported.await)
    }
}

impl Claimed {
    fn import(&self, mut calls: Vec<ImportedCall>) -> Result<(), Error> {
        let last = self.trail.as_ref().ok_or_else(no_thread)?.last();
        let mut thread = self.writer.thread();
        let latest = calls.pop_if(|_| thread.facts().run.is_none() && thread.head().is_some());
        calls.into_iter().try_for_each(|call| thread.archive(call.into_record()))?;
        let Some(latest) = latest else { return Ok(()) };
        let (settings, status) = (latest.settings.clone(), thread.status());
        let run = RunStart { id: latest.id.0, context: None, caller: None, settings };
        let (is_open, mut call) = (latest.status == RunStatus::Running, latest.into_record());
        // An open call ends as the thread stands, unless that is still running.
        call.end = call.end.filter(|_| !is_open).map(|end| match status == Status::Running {
            true => end,
            false => End { seq: Some(last.seq), step: last.header.step, ..end },
        });
        thread.note([Note::Run(run), Note::ImportedCall(Box::new(call))])
    }
}
