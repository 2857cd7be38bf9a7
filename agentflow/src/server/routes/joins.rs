//! Waiting for a run and rejoining its stream, whichever process runs it.

use super::{Shared, sse};
use crate::{
    ErrorKind,
    server::{
        Hub,
        extract::{Path, Query},
        json::{self, Raw},
        refusal::{Fault, Refusal, Reply},
        runs::{
            Ending, Live,
            feed::{self, Gap},
        },
        wire::{
            Flag,
            run::{Mode, RunRecord, RunStatus},
            state::Interrupt,
        },
    },
};
use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, Stream, StreamExt, future::BoxFuture, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::IntoDeserializer};
use std::{sync::Arc, time::Duration};
use tokio_util::sync::DropGuard;
use uuid::Uuid;

/// How often to look at a run that is not in this process.
const POLL: Duration = Duration::from_millis(200);

/// A run's path. Clients put their base URL before it, so it has no prefix that it is nested under.
pub fn location(thread: &str, run: Uuid) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("/threads/{}/runs/{run}", utf8_percent_encode(thread, RESERVED))
}

/// Cancels a run when it is dropped with its connection, if the client asked for that.
pub struct Leash(Option<DropGuard>);

impl Leash {
    pub fn new(live: &Live, cancels: bool) -> Self {
        Self(cancels.then(|| live.cancel.clone().drop_guard()))
    }

    pub fn around<S: Stream>(self, events: S) -> impl Stream<Item = S::Item> {
        let guard = self.0;
        events.inspect(move |_| _ = &guard)
    }
}

fn failure(fault: &Fault) -> Reply<Raw> {
    json::with_field(&json::empty_object(), "__error__", fault)
}

/// The thread's state now, with its open questions.
async fn values(hub: &Hub, thread: &str) -> Reply<Raw> {
    let found = hub.find(thread).await?;
    let snapshot = hub.graph_of(&found)?.1.snapshot(thread, None).await?;
    Interrupt::attach(&snapshot.questions, snapshot.state)
}

/// What a client who waits for a run gets.
pub async fn result(hub: &Hub, live: &Live) -> Reply<Raw> {
    match live.ending.wait().await {
        Ending::Values(state, questions) => Interrupt::attach(questions, state.clone()),
        Ending::Cancelled if live.record.settings.is_temporary => Ok(json::empty_object()),
        Ending::Cancelled => values(hub, &live.thread).await,
        // An answer's type is known only once its node has run again.
        Ending::Failed(refusal) if refusal.is(ErrorKind::WrongType) => Err(refusal.clone()),
        Ending::Failed(refusal) => failure(&refusal.fault),
        Ending::Left(refusal) => Err(refusal.clone()),
    }
}

enum Joined {
    Here(Arc<Live>),
    Over(Box<RunRecord>),
}

/// Waits until this process has the run, or it is over.
async fn reach(hub: &Hub, thread: &str, id: Uuid) -> Reply<Joined> {
    loop {
        if let Some(live) = hub.runs.find(thread, id).filter(|live| live.has_opened()) {
            return Ok(Joined::Here(live));
        }
        let run = hub.find_run(thread, id).await?;
        if run.status != RunStatus::Running {
            return Ok(Joined::Over(Box::new(run)));
        }
        let slept = hub.shutdown.run_until_cancelled(tokio::time::sleep(POLL)).await;
        slept.ok_or_else(Refusal::shutting_down)?;
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    #[serde(default)]
    cancel_on_disconnect: Flag,
}

pub async fn join(
    State(hub): Shared,
    Path((thread, id)): Path<(String, Uuid)>,
    Query(join): Query<Join>,
) -> Response {
    let (heartbeat, run) = (hub.limits.heartbeat, location(&thread, id));
    let result = async move {
        match reach(&hub, &thread, id).await? {
            Joined::Here(live) => {
                let _leash = Leash::new(&live, join.cancel_on_disconnect == Flag::Yes);
                result(&hub, &live).await
            }
            Joined::Over(run) => match &run.fault {
                Some(fault) => failure(fault),
                None => values(&hub, &thread).await,
            },
        }
    };
    respond_when_ready(heartbeat, run, result.boxed()).await
}

/// Responds with the result of the run at the path `run`. If that takes long, the response begins
/// without it, and sends blank lines meanwhile.
pub async fn respond_when_ready(
    heartbeat: Duration,
    run: String,
    mut result: BoxFuture<'static, Reply<Raw>>,
) -> Response {
    let headers = [(header::LOCATION, format!("{run}/join")), (header::CONTENT_LOCATION, run)];
    if let Ok(result) = tokio::time::timeout(heartbeat, &mut result).await {
        return result.map(|values| (headers, Json(values))).into_response();
    }
    let last = result.map(|result| match result {
        // A body that breaks off makes the client come back, by when a server may have the run.
        Err(refusal) if refusal.status == StatusCode::SERVICE_UNAVAILABLE => None,
        result => result.or_else(|refusal| failure(&refusal.fault)).ok(),
    });
    let last = last.map(|json| json.map(|json| Bytes::from(json.get().to_owned())));
    let body = sse::with_heartbeat(last.into_stream(), heartbeat, Some(Bytes::from_static(b"\n")));
    let body = Body::from_stream(body.map(|bytes| bytes.ok_or("the run is not over")));
    (headers, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// The query of a stream, in which `stream_mode` may come several times.
#[derive(Default)]
struct Rejoin {
    modes: Vec<Mode>,
    cancels: bool,
}

impl Rejoin {
    fn read(pairs: Vec<(String, String)>) -> Reply<Self> {
        let mut rejoin = Self::default();
        for (name, value) in pairs.iter().filter(|(_, value)| !value.is_empty()) {
            let text = || IntoDeserializer::<serde::de::value::Error>::into_deserializer(&**value);
            let invalid = |why| Refusal::invalid(format_args!("`{name}`: {why}"));
            match &**name {
                "stream_mode" => rejoin.modes.push(Mode::deserialize(text()).map_err(invalid)?),
                "cancel_on_disconnect" => {
                    rejoin.cancels = Flag::deserialize(text()).map_err(invalid)? == Flag::Yes;
                }
                _ => return Err(Refusal::invalid(format_args!("`{name}` is not supported"))),
            }
        }
        Ok(rejoin)
    }
}

pub async fn stream(
    State(hub): Shared,
    Path((thread, id)): Path<(String, Uuid)>,
    Query(pairs): Query<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Reply<Response> {
    let Rejoin { modes, cancels } = Rejoin::read(pairs)?;
    let recorded = match hub.runs.find(&thread, id) {
        Some(live) => live.record.settings.modes.clone(),
        None => hub.find_run(&thread, id).await?.settings.modes,
    };
    if let Some(mode) = modes.iter().find(|mode| !recorded.contains(mode)) {
        let mode = mode.name();
        return Err(Refusal::invalid(format_args!(
            "the run was started without the `stream_mode` {mode:?}"
        )));
    }
    let query: String = modes.iter().map(|mode| format!("stream_mode={}&", mode.name())).collect();
    let again = format!("{}/stream?{query}cancel_on_disconnect={cancels}", location(&thread, id));
    let after = headers.get("last-event-id").and_then(|id| id.to_str().ok()).map(str::to_owned);
    let limits = hub.limits.clone();
    let events = async move {
        match reach(&hub, &thread, id).await {
            Ok(Joined::Here(live)) => {
                Leash::new(&live, cancels).around(live.feed.read(after.as_deref(), modes)).boxed()
            }
            Ok(Joined::Over(run)) => {
                stream::iter(epilogue(&hub, &thread, *run, &modes).await).boxed()
            }
            // A stream that just ends makes the client look at the run, and come back.
            Err(_) => stream::empty().boxed(),
        }
    };
    Ok(([(header::LOCATION, again)], sse::respond(&limits, events.flatten_stream()))
        .into_response())
}

/// What is left to tell of a run whose events are gone.
async fn epilogue(hub: &Hub, thread: &str, run: RunRecord, modes: &[Mode]) -> Vec<Bytes> {
    let wants_values =
        run.settings.wants_values() && (modes.is_empty() || modes.contains(&Mode::Values));
    let last = match run.fault {
        Some(fault) => Err(fault),
        None if wants_values => values(hub, thread).await.map(Some).map_err(|it| it.fault),
        None => Ok(None),
    };
    let last = match last {
        Ok(values) => values.map(|values| feed::event("values", &values)),
        Err(fault) => json::write(&fault).ok().map(|fault| feed::event("error", &fault)),
    };
    std::iter::once(Gap::Expired.event()).chain(last).collect()
}
