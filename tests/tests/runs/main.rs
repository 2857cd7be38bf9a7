//! Runs on a thread: their calls, queue, branches, failures and upkeep.

mod branches;
mod calls;
mod context;
mod effects;
mod growth;
mod items;
mod listing;
mod queue;
mod recovery;
mod refusals;
mod timeouts;
mod upkeep;
mod warm;

use agentflow::{
    AnyThread, Error, JournalEvent, Pause, Place, RunStatus, Snapshot,
    checkpoint::{Checkpointer, Memory},
    graph::DurableGraph,
    prelude::*,
};
use agentflow_tests::Probe;
use futures_util::TryStreamExt;
use std::time::{Duration, SystemTime};

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Chat {
    said: String,
    #[reducer(append)]
    seen: Vec<String>,
    #[reducer(sum)]
    cost: u8,
}

pub type Cx = Ctx<Probe>;
pub type Sees = Update![Chat: seen];

pub fn saw(what: impl ToString) -> Result<Sees> {
    Ok(Chat::update().seen([what.to_string()]))
}

pub fn say(what: &str) -> ChatUpdate {
    Chat::update().said(what)
}

async fn hear(chat: &Chat, _: &Cx) -> Result<Sees> {
    saw(&chat.said)
}

/// Asks, waits or holds, if that is what was said.
async fn reply(chat: &Chat, cx: &Cx) -> Result<Sees> {
    cx.deps().run(&chat.said)?;
    match &*chat.said {
        "ask" => return saw(cx.interrupt::<u32>("number", &()).await?),
        "wait" => return saw(cx.wait_for::<u32>("number").await?),
        "hold" => cx.deps().after("go").await,
        _ => {}
    }
    saw("ok")
}

graph! { pub Desk<Chat, Probe> { START -> hear -> reply -> END; } }

/// A graph whose deps are a probe, and its storage.
pub struct Rig<G> {
    probe: Probe,
    memory: Memory,
    new: fn(Probe) -> G,
}

impl<G: DurableGraph> Rig<G> {
    pub fn new(new: fn(Probe) -> G) -> Self {
        Self { probe: Probe::default(), memory: Memory::new(), new }
    }

    /// A new app each time, as in another process.
    pub fn app(&self) -> App<G> {
        App::new((self.new)(self.probe.clone()), self.memory.clone())
    }

    /// The thread "t", in a new app.
    pub fn thread(&self) -> Thread<G> {
        self.app().thread("t")
    }
}

#[track_caller]
pub fn done<S>(outcome: Result<Outcome<S>, Error>) -> S {
    match outcome.unwrap() {
        Outcome::Done(state) => state,
        Outcome::Paused(pause) => panic!("the run paused: {pause:?}"),
    }
}

#[track_caller]
pub fn paused<S>(outcome: Result<Outcome<S>, Error>) -> Pause {
    outcome.unwrap().paused().expect("the run is done")
}

/// The id of the first open question.
#[track_caller]
pub fn asked<S>(outcome: Result<Outcome<S>, Error>) -> String {
    paused(outcome).questions.remove(0).id
}

#[track_caller]
pub fn refused<T>(result: Result<T, Error>, kind: ErrorKind) -> Error {
    let error = result.err().expect("the call succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    error
}

pub async fn now<G: DurableGraph>(thread: &Thread<G>) -> Snapshot<G::State> {
    thread.snapshot().await.unwrap().unwrap()
}

/// How its runs stand, oldest first.
pub async fn runs(thread: &AnyThread) -> Vec<RunStatus> {
    let newest_first: Vec<_> = thread.runs().try_collect().await.unwrap();
    newest_first.iter().rev().map(|run| run.status).collect()
}

/// Its journal, oldest first.
pub async fn journal(thread: &AnyThread) -> Vec<JournalEvent> {
    let newest_first: Vec<_> = thread.journal().try_collect().await.unwrap();
    newest_first.into_iter().rev().map(|entry| entry.event).collect()
}
