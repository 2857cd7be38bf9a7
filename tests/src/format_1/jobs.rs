//! Graphs that can be left in any standing. Each node and effect marks the probe when it runs.

use crate::Probe;
use agentflow::prelude::*;
use std::time::{Duration, SystemTime};

/// What a run does between `first` and `last`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Plan {
    #[default]
    Work,
    Ask,
    /// Two questions, an effect with a question after it, and a node that just finishes.
    Several,
    /// A timer of this many seconds.
    Sleep(u64),
    Listen,
    /// A question two subgraphs down.
    Nest,
    /// A `#[memo]` node beside one that receives a signal and may then fail.
    Risk,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub plan: Plan,
    pub note: String,
    #[state(per_run)]
    #[reducer(sum)]
    pub laps: u32,
    #[reducer(append)]
    pub seen: Vec<String>,
}

/// A note of which a few make a thread store its whole state again.
pub fn long_note() -> String {
    "tide ".repeat(1000)
}

type Cx = Ctx<Probe>;
type Sees = Update![Job: seen];

fn saw(what: impl ToString) -> Result<Sees> {
    Ok(Job::update().seen([what.to_string()]))
}

fn ran(node: &str, cx: &Cx) -> Result<Sees> {
    cx.deps().run(node)?;
    saw(node)
}

/// Runs an effect once, and tells whether its idempotency key is still the one that it had then.
async fn keeps_key(effect: &str, cx: &Cx) -> Result<bool> {
    let key = cx.idempotency_key(effect);
    let recorded = cx.once(effect, async { cx.deps().run(effect).map(|()| key.clone()) }).await?;
    Ok(recorded == key)
}

async fn first(_: &Job, cx: &Cx) -> Result<Update![Job: note, laps, seen]> {
    cx.deps().run("first")?;
    Ok(Job::update().note("").laps(1).seen(["first".to_owned()]))
}

/// After its effect, waits for the mark `go` while the switch `hold` is on.
async fn work(_: &Job, cx: &Cx) -> Result<Sees> {
    let same_key = keeps_key("reserve", cx).await?;
    cx.deps().run("work")?;
    if cx.deps().is_on("hold") {
        cx.deps().after("go").await;
    }
    saw(if same_key { "work" } else { "work under another key" })
}

async fn ask(_: &Job, what: &str, cx: &Cx) -> Result<Sees> {
    cx.deps().run(format!("ask {what}"))?;
    let answer: bool = cx.interrupt("sure", what).await?;
    saw(format!("{what} {answer}"))
}

async fn pay(_: &Job, cx: &Cx) -> Result<Sees> {
    let same_key = keeps_key("charge", cx).await?;
    let tip: u32 = cx.interrupt("tip", &500).await?;
    let far_off = SystemTime::UNIX_EPOCH + Duration::from_secs(10_000_000_000);
    let receipt: Option<bool> = cx.interrupt("receipt", &tip).until(far_off).await?;
    saw(format!("same key {same_key}, tip {tip}, receipt {receipt:?}"))
}

async fn pack(_: &Job, cx: &Cx) -> Result<Sees> {
    ran("pack", cx)
}

async fn sleep(_: &Job, seconds: &u64, cx: &Cx) -> Result<Sees> {
    cx.sleep_until("alarm", SystemTime::now() + Duration::from_secs(*seconds)).await?;
    saw("woke")
}

async fn listen(_: &Job, cx: &Cx) -> Result<Sees> {
    let number: u32 = cx.wait_for("number").await?;
    cx.deps().run("heard")?;
    saw(format!("heard {number}"))
}

async fn quote(_: &Job, cx: &Cx) -> Result<Sees> {
    ran("quote", cx)
}

async fn nest(_: &Job, cx: &Cx) -> Result<Sees> {
    let child = cx.subgraph("outer", Outer::new(cx.deps().clone()), Job::default()).await?;
    Ok(Job::update().seen(child.seen))
}

async fn descend(_: &Job, cx: &Cx) -> Result<Sees> {
    let child = cx.subgraph("inner", Inner::new(cx.deps().clone()), Job::default()).await?;
    Ok(Job::update().seen(child.seen))
}

async fn last(_: &Job, cx: &Cx) -> Result<Sees> {
    ran("last", cx)
}

graph! { Inner<Job, Probe> { START -> quote -> pay -> END; } }

graph! {
    Outer<Job, Probe> {
        START -> pack -> descend;
        #[subgraph(Inner)]
        descend -> END;
    }
}

graph! {
    pub Jobs<Job, Probe> {
        START -> first;
        first -> match state.plan {
            Plan::Work => work,
            Plan::Ask => ask("a".to_owned()),
            Plan::Several => [ask("a".to_owned()), ask("b".to_owned()), pay, pack],
            Plan::Sleep(seconds) => sleep(seconds),
            Plan::Listen => listen,
            Plan::Nest => nest,
            Plan::Risk => [listen, quote],
        };
        work -> last;
        ask(String) -> last;
        pay -> last;
        pack -> last;
        sleep(u64) -> last;
        listen -> last;
        #[memo]
        quote -> last;
        #[subgraph(Outer)]
        nest -> last;
        #[join]
        last -> END;
    }
}

graph! {
    /// The served graph. It is one of its own, so that a server wakes none of the other threads.
    pub Desk<Job, Probe> {
        START -> first;
        first -> match state.plan {
            Plan::Ask => ask("a".to_owned()),
            Plan::Listen => listen,
            _ => work,
        };
        work -> last;
        ask(String) -> last;
        listen -> last;
        last -> END;
    }
}
