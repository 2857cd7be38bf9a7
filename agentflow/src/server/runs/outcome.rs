//! A run's own result and events, whichever process runs it and whatever its thread has done since.

use super::{
    Ending, Live,
    feed::{self, Gap},
};
use crate::{
    CallId, ErrorKind, RunStatus, Snapshot,
    server::{
        Hub,
        json::{self, Raw},
        refusal::{Fault, Refusal, Reply},
        wire::{
            run::{Mode, Run},
            state::Interrupt,
        },
    },
};
use axum::{body::Bytes, http::StatusCode};
use futures_util::{StreamExt, stream, stream::BoxStream};
use std::{pin::pin, sync::Arc};

pub fn failure(fault: &Fault) -> Reply<Raw> {
    json::with_field(&json::empty_object(), "__error__", fault)
}

/// Where a reader of a run's events stands.
enum Reading {
    /// It has found the run in this process.
    Found(Arc<Live>),
    Seeking,
    /// It has had all the events that this process made.
    Past(Arc<Live>),
    Done,
}

enum Reached {
    Here(Arc<Live>),
    Over(Box<Run>),
}

impl Hub {
    /// Watches the log until the run has ended.
    async fn ended(&self, thread: &str, id: CallId) -> Reply<Run> {
        let handle = self.host.thread(thread);
        let call = self.closed.run_until_cancelled(handle.ended(id)).await;
        let call = call.ok_or_else(Refusal::shutting_down)??;
        Ok(self.run_of(&self.find(thread).await?, call))
    }

    /// The thread as the run left it, unless the run was cancelled in the queue.
    async fn left_by(&self, run: &Run) -> Reply<Option<Snapshot<Raw>>> {
        if run.call.run.is_none() {
            return Ok(None);
        }
        let (graph, id) = (self.host.graph(&run.served.graph)?, run.call.id);
        let gone =
            || Refusal::not_found(format_args!("record of the state that the run {id} left"));
        graph.snapshot_after(&run.thread, id).await?.ok_or_else(gone).map(Some)
    }

    /// What a client who waits for a run gets.
    pub async fn result(&self, thread: &str, id: CallId) -> Reply<Raw> {
        if let Some(live) = self.runs.find(thread, id).filter(|live| live.settings.is_awaited)
            && let Ending::Over(Some(result)) = live.ending.wait().await
        {
            return Ok(result.clone());
        }
        let run = self.ended(thread, id).await?;
        match run.fault() {
            // An answer that was recorded before its node had come back to the question.
            Some(fault) if run.call.error_kind == Some(ErrorKind::WrongType) => {
                Err(Refusal { status: StatusCode::UNPROCESSABLE_ENTITY, fault })
            }
            Some(fault) => failure(&fault),
            None => match self.left_by(&run).await {
                Ok(Some(snapshot)) => Interrupt::attach(&snapshot.questions, snapshot.state),
                Ok(None) => Ok(json::empty_object()),
                // Clients send a request again after a 500, and would run this twice.
                Err(refusal) if refusal.status == StatusCode::INTERNAL_SERVER_ERROR => {
                    failure(&refusal.fault)
                }
                Err(refusal) => Err(refusal),
            },
        }
    }

    /// Waits until this process runs the run, or it is over.
    async fn reach(&self, thread: &str, id: CallId) -> Reply<Reached> {
        let mut news = pin!(self.runs.followers.follow(thread));
        let mut ended = pin!(self.ended(thread, id));
        loop {
            if let Some(live) = self.runs.find(thread, id) {
                return Ok(Reached::Here(live));
            }
            tokio::select! {
                biased;
                Some(_) = news.next() => {}
                run = &mut ended => return Ok(match self.runs.find(thread, id) {
                    Some(live) => Reached::Here(live),
                    None => Reached::Over(Box::new(run?)),
                }),
            }
        }
    }

    /// What is left to tell of a run whose events are gone, or are another process's.
    async fn epilogue(&self, run: &Run, modes: &[Mode]) -> Vec<Bytes> {
        let last = async {
            run.fault().map_or(Ok(()), Err)?;
            self.last_events(run, modes).await.map_err(|refusal| refusal.fault)
        };
        let last = last.await.unwrap_or_else(|fault: Fault| {
            json::write(&fault).iter().map(|fault| feed::event("error", fault)).collect()
        });
        std::iter::once(Gap::Expired.event()).chain(last).collect()
    }

    async fn last_events(&self, run: &Run, modes: &[Mode]) -> Reply<Vec<Bytes>> {
        let wants =
            |mode| run.served.settings.has(mode) && (modes.is_empty() || modes.contains(&mode));
        let pauses = wants(Mode::Updates) && run.call.status == RunStatus::Paused;
        let mut events = Vec::new();
        if (pauses || wants(Mode::Values))
            && let Some(Snapshot { questions, state, .. }) = self.left_by(run).await?
        {
            if pauses {
                events.push(feed::event("updates", &Interrupt::alone(&questions)?));
            }
            if wants(Mode::Values) {
                events.push(feed::event("values", &Interrupt::attach(&questions, state)?));
            }
        }
        Ok(events)
    }
}

/// A run's events after the one with the id `after`, or all. No `modes` means every mode.
pub fn events(
    hub: &Arc<Hub>,
    thread: &str,
    id: CallId,
    after: Option<String>,
    modes: Vec<Mode>,
) -> BoxStream<'static, Bytes> {
    let first = hub.runs.find(thread, id).map_or(Reading::Seeking, Reading::Found);
    let (hub, thread) = (hub.clone(), thread.to_owned());
    let parts = stream::unfold((first, after), move |(reading, after)| {
        let (hub, thread, modes) = (hub.clone(), thread.clone(), modes.clone());
        async move {
            let reached = match reading {
                Reading::Done => return None,
                Reading::Found(live) => Reached::Here(live),
                Reading::Past(live)
                    if !matches!(live.ending.wait().await, Ending::Left)
                        || hub.host.is_shutting_down() =>
                {
                    return None;
                }
                // A stream that just ends makes the client look at the run, and come back.
                Reading::Seeking | Reading::Past(_) => hub.reach(&thread, id).await.ok()?,
            };
            Some(match reached {
                Reached::Here(live) => {
                    // No later feed knows this id, so each begins with a gap.
                    let unknown = Some(String::new());
                    (
                        live.feed.read(after.as_deref(), modes).boxed(),
                        (Reading::Past(live), unknown),
                    )
                }
                Reached::Over(run) => {
                    (stream::iter(hub.epilogue(&run, &modes).await).boxed(), (Reading::Done, None))
                }
            })
        }
    });
    parts.flatten().boxed()
}
