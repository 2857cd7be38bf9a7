//! Threads: what is stored, and what comes back.

mod atomicity;
mod costs;
mod damage;
mod deploys;
mod edits;
mod effects;
mod fixture;
mod questions;
mod replay;
mod requests;
mod runs;
mod storms;
mod subgraphs;
mod values;
mod waits;

use agentflow::{Pause, Snapshot, Thread, checkpoint::Memory, graph::DurableGraph, prelude::*};
use agentflow_tests::Probe;
use futures_util::TryStreamExt;

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    topic: String,
    #[state(per_run)]
    #[reducer(sum)]
    laps: u32,
    #[reducer(append)]
    seen: Vec<String>,
}

pub type Cx = Ctx<Probe>;
pub type Sees = Update![Job: seen];

pub fn saw(what: impl ToString) -> Result<Sees> {
    Ok(Job::update().seen([what.to_string()]))
}

/// Declares nodes that only note that they ran.
#[macro_export]
macro_rules! plain_nodes {
    ($($name:ident),*) => {$(
        async fn $name(_: &Job, cx: &Cx) -> Result<Sees> {
            cx.deps().run(stringify!($name))?;
            saw(stringify!($name))
        }
    )*};
}

/// A probe, and the thread "t" of a graph that has it as its deps.
pub fn thread_of<G: DurableGraph>(new: fn(Probe) -> G) -> (Probe, Thread<G>) {
    let probe = Probe::default();
    (probe.clone(), agentflow::App::new(new(probe), Memory::new()).thread("t"))
}

#[track_caller]
pub fn done<S>(outcome: Result<Outcome<S>, agentflow::Error>) -> S {
    match outcome.unwrap() {
        Outcome::Done(state) => state,
        Outcome::Paused(pause) => panic!("the run paused: {pause:?}"),
    }
}

#[track_caller]
pub fn paused<S>(outcome: Result<Outcome<S>, agentflow::Error>) -> Pause {
    outcome.unwrap().paused().expect("the run is done")
}

#[track_caller]
pub fn refused<T>(result: Result<T, agentflow::Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("the call succeeded");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

pub async fn now<G: DurableGraph>(thread: &Thread<G>) -> Snapshot<G::State> {
    thread.snapshot().await.unwrap().unwrap()
}

pub async fn history<G: DurableGraph>(thread: &Thread<G>) -> Vec<Snapshot<G::State>> {
    thread.history().try_collect().await.unwrap()
}
