//! A series of calls with queued input, context and branches, for a process that may be killed.

use crate::workloads::{Tally, TallyUpdate, Watcher};
use agentflow::{Error, prelude::*};

/// The count that only the very last node sees.
pub const LAST: u64 = 1007;

async fn work(state: &Tally, cx: &Ctx<Watcher>) -> Result<TallyUpdate> {
    cx.deps().report(state.count).await;
    let (context, caller) = (cx.context::<String>()?, cx.caller().map_or("nobody", |it| &it.id));
    let line = format!("{} in {context} for {caller}", state.count);
    Ok(Tally::update().count(1).lines([format!("{line:1024}")]))
}

async fn ask(_: &Tally, cx: &Ctx<Watcher>) -> Result<TallyUpdate> {
    Ok(Tally::update().approved(cx.interrupt::<bool>("go on", &()).await?))
}

graph! {
    /// Counts to the next multiple of three, and then asks unless it has been approved.
    pub Errand<Tally, Watcher> {
        START -> work;
        work -> if !state.count.is_multiple_of(3) { work } else if state.approved { END } else { ask };
        ask -> END;
    }
}

/// The id of the fork that [`finish`] makes.
pub fn fork_of(id: &str) -> String {
    format!("{id}-fork")
}

/// Makes every call from the first. Each has a request id, so this finishes whatever is left.
pub async fn finish(app: &App<Errand>, id: &str) -> Result<Outcome<Tally>, Error> {
    let thread = app.thread(id);
    let run = |name: &str, count: u64| {
        let run = thread.run(Tally::update().count(count)).request_id(name);
        run.context(format!("region {name}")).caller(name).shared()
    };
    run("a", 0).await?;
    for name in ["b", "c"] {
        run(name, 0).queued().submit().await?;
    }
    // Once it is answered, the request id alone counts.
    let question = thread.questions().await?.pop().map(|it| it.id.to_string()).unwrap_or_default();
    thread.answer(&question, true).caller("approver").request_id("answer").await?;
    for name in ["b", "c"] {
        run(name, 0).queued().await?;
    }
    // Steps 5 to 8 are those of `b`, and 9 to 12 those of `c`.
    thread.rewind(6).request_id("rewind").await?;
    thread.resume().request_id("resume").await?;
    match thread.fork(10, fork_of(id)).await {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => app.thread(fork_of(id)).resume().await?,
    };
    run("d", LAST - 8).from(8).await?;
    thread.resume().await
}
