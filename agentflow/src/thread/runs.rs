//! A thread's runs and calls, read back from its log.

use super::AnyThread;
use crate::{
    checkpoint::Status,
    codec::Payload,
    error::{Error, ErrorKind},
    log::{
        CallId, CallKind, CallRecord, Caller, End, Facts, Log, Note, Past, RunId, RunRecord,
        RunSettings, RunStatus,
    },
};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream, stream::BoxStream};
use serde::Serialize;
use std::time::SystemTime;

/// One input and all that followed from it, through pauses, answers, crashes and takeovers. Its
/// context is not shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunInfo {
    /// Its id.
    pub id: RunId,
    /// Its place among the thread's runs, from 1.
    pub number: u64,
    /// Where it stands, or how it ended.
    pub status: RunStatus,
    /// Why it failed.
    pub error: Option<String>,
    /// What kind of error that is.
    pub error_kind: Option<ErrorKind>,
    /// Who started it.
    pub caller: Option<Caller>,
    /// The [metadata](crate::Run::metadata) of its first call.
    pub metadata: Option<Payload>,
    /// Its limits and breakpoints.
    pub settings: RunSettings,
    /// How many calls started or resumed it.
    pub calls: u64,
    /// How often it was recovered after its process died.
    pub attempts: u32,
    /// The step that it began with.
    pub first_step: Option<u64>,
    /// Its last committed step.
    pub last_step: Option<u64>,
    /// When it began.
    pub began_at: SystemTime,
    /// When it last came to rest, unless it is running.
    pub ended_at: Option<SystemTime>,
}

/// One call that started or resumed a run. LangGraph's clients call this a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallInfo {
    /// Its id.
    pub id: CallId,
    /// Its run. Queued input has none until its turn comes.
    pub run: Option<RunId>,
    /// What it brought.
    pub kind: CallKind,
    /// Where it stands, or how it ended.
    pub status: RunStatus,
    /// Why it failed.
    pub error: Option<String>,
    /// What kind of error that is.
    pub error_kind: Option<ErrorKind>,
    /// Who made it.
    pub caller: Option<Caller>,
    /// Its [metadata](crate::Run::metadata). A wake has that of the call before.
    pub metadata: Option<Payload>,
    /// The thread's last step when it ended.
    pub last_step: Option<u64>,
    /// When it was made.
    pub created_at: SystemTime,
    /// When it ended.
    pub ended_at: Option<SystemTime>,
}

fn error_of(end: Option<&End>) -> (Option<String>, Option<ErrorKind>) {
    let failure = end.and_then(|end| end.failure.as_deref());
    (failure.map(|it| it.message.clone()), failure.map(|it| it.kind.unwrap_or(ErrorKind::Node)))
}

impl CallRecord {
    pub(crate) fn status(&self) -> RunStatus {
        match (&self.end, self.run) {
            (Some(end), _) => end.status,
            (None, Some(_)) => RunStatus::Running,
            (None, None) => RunStatus::Queued,
        }
    }
}

impl CallInfo {
    pub(crate) fn of(record: CallRecord) -> Self {
        let (status, (error, error_kind)) = (record.status(), error_of(record.end.as_ref()));
        let CallRecord { start, run, end, .. } = record;
        Self {
            id: CallId(start.id),
            run: run.map(RunId),
            kind: start.kind,
            status,
            error,
            error_kind,
            caller: start.caller,
            metadata: start.metadata.map(|it| it.0),
            last_step: end.as_ref().and_then(|end| end.step),
            created_at: start.at.into(),
            ended_at: end.map(|end| end.at.into()),
        }
    }
}

impl RunInfo {
    /// `latest` is the thread's last step.
    fn of(run: RunRecord, latest: Option<u64>) -> Self {
        let (error, error_kind) = error_of(run.end.as_ref());
        Self {
            id: RunId(run.start.id),
            number: run.number,
            status: run.end.as_ref().map_or(RunStatus::Running, |end| end.status),
            error,
            error_kind,
            caller: run.start.caller,
            metadata: run.metadata.map(|it| it.0),
            settings: run.start.settings,
            calls: run.calls,
            attempts: run.attempts,
            first_step: run.first_step,
            last_step: run.end.as_ref().map_or(latest, |end| end.step),
            began_at: run.began_at.into(),
            ended_at: run.end.map(|end| end.at.into()),
        }
    }
}

/// The facts at the newest record, with that record's step and status.
pub(super) struct Latest {
    pub facts: Facts,
    step: Option<u64>,
    status: Status,
}

impl AnyThread {
    /// Its runs, newest first, each with its own outcome. Each costs one read.
    pub fn runs(&self) -> BoxStream<'static, Result<RunInfo, Error>> {
        let thread = self.clone();
        let runs = async move {
            let latest = thread.latest().await?;
            let step = latest.step;
            Ok::<_, Error>(
                thread.run_records(latest.facts).map_ok(move |run| RunInfo::of(run, step)),
            )
        };
        self.blamed_stream(stream::once(runs).try_flatten())
    }

    /// The calls that started or resumed its runs, newest first, after those that are queued.
    pub fn calls(&self) -> BoxStream<'static, Result<CallInfo, Error>> {
        let thread = self.clone();
        let calls = async move { thread.call_records().await };
        self.blamed_stream(stream::once(calls).try_flatten().map_ok(CallInfo::of))
    }

    /// The call with this id, unless it is unknown or was pruned.
    pub async fn call(&self, id: CallId) -> Result<Option<CallInfo>, Error> {
        Ok(self.blamed(self.find_call(id).await)?.map(CallInfo::of))
    }

    /// Waits until the call has ended, in whatever process. It runs nothing itself.
    pub async fn ended(&self, id: CallId) -> Result<CallInfo, Error> {
        let mut watch = self.watch().await?;
        loop {
            match self.blamed(self.existing_call(id).await)? {
                CallRecord { end: None, .. } => watch.changed().await,
                call => return Ok(CallInfo::of(call)),
            }
        }
    }

    pub(super) async fn latest(&self) -> Result<Latest, Error> {
        let Some(trail) = self.trail().await? else {
            return Ok(Latest { facts: Facts::default(), step: None, status: Status::Done });
        };
        let header = trail.last().header;
        Ok(Latest { facts: trail.facts()?, step: header.step, status: header.status })
    }

    pub(super) fn run_records(&self, facts: Facts) -> BoxStream<'static, Result<RunRecord, Error>> {
        let past = chain(self.log.clone(), facts.past_run, |note| match note {
            Note::PastRun(past) => Some(*past),
            _ => None,
        });
        stream::iter(facts.run.map(Ok)).chain(past).boxed()
    }

    async fn call_records(&self) -> Result<BoxStream<'static, Result<CallRecord, Error>>, Error> {
        // In this order: a call that leaves the queue meanwhile is then in the log. And a cancel that
        // was posted while an earlier call still ran is sure to be seen before the next one begins.
        let queued = self.log.queued(usize::MAX).await?;
        let cancels = if queued.is_empty() { Vec::new() } else { self.log.cancels().await? };
        let Latest { facts, status, .. } = self.latest().await?;
        let waiting = queued.into_iter().rev().map(|queued| queued.call);
        let waiting = waiting.filter(|call| !facts.received.contains(CallId(call.id).message()));
        let waiting = waiting.map(|start| {
            match status == Status::Running && cancels.iter().any(|(_, it)| it.call == start.id) {
                true => CallRecord::never_begun(start, None),
                false => CallRecord { start, run: None, refusal: None, end: None },
            }
        });
        let newest: Vec<_> = waiting.chain(facts.call.clone()).map(Ok).collect();
        let past = chain(self.log.clone(), facts.past_call, |note| match note {
            Note::PastCall(past) => Some(*past),
            _ => None,
        });
        Ok(stream::iter(newest).chain(past).boxed())
    }

    pub(super) async fn find_call(&self, id: CallId) -> Result<Option<CallRecord>, Error> {
        self.call_records().await?.try_filter(|call| ready(call.start.id == id.0)).try_next().await
    }

    pub(super) async fn existing_call(&self, id: CallId) -> Result<CallRecord, Error> {
        let missing = || Error::new(ErrorKind::NotFound, format!("it has no call {id}"));
        self.find_call(id).await?.ok_or_else(missing)
    }
}

/// Follows a chain of past runs or calls from the record `first`, as far as it has not been pruned.
fn chain<T: Send + 'static>(
    log: Log,
    first: Option<u64>,
    pick: fn(Note) -> Option<Past<T>>,
) -> BoxStream<'static, Result<T, Error>> {
    let links = stream::try_unfold((log, first), move |(log, seq)| async move {
        let Some(seq) = seq else { return Ok(None) };
        let Some(record) = log.record(seq).await? else { return Ok(None) };
        let past: Vec<Past<T>> = record.notes()?.into_iter().filter_map(pick).collect();
        let earlier = past.first().and_then(|oldest| oldest.earlier).filter(|&it| it < seq);
        let records = past.into_iter().rev().map(|past| Ok(past.record));
        Ok::<_, Error>(Some((stream::iter(records), (log, earlier))))
    });
    links.try_flatten().boxed()
}
