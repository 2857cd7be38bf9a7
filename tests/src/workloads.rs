//! Graphs that a test and its child processes both run.

use agentflow::prelude::*;
use tokio::sync::{mpsc, oneshot};

/// How many steps [`Counter`] takes.
pub const STEPS: u64 = 40;

/// A state in which a step that was lost, repeated or reordered shows.
#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// How many steps have counted.
    #[reducer(sum)]
    pub count: u64,
    /// About a kilobyte from each step.
    #[reducer(append)]
    pub lines: Vec<String>,
    /// Whether the payment was approved.
    pub approved: bool,
}

/// A node that has started, and goes on when this is dropped.
pub struct Started {
    /// The count in the state that it sees.
    pub count: u64,
    _hold: oneshot::Sender<()>,
}

/// Tells of each node that starts. The default tells nobody.
#[derive(Default)]
pub struct Watcher(Option<mpsc::UnboundedSender<Started>>);

impl Watcher {
    /// A watcher, and what it tells.
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Started>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(Some(sender)), receiver)
    }

    pub(crate) async fn report(&self, count: u64) {
        let Some(sender) = &self.0 else { return };
        let (_hold, released) = oneshot::channel();
        drop(sender.send(Started { count, _hold }));
        let _ = released.await;
    }
}

async fn tick(state: &Tally, cx: &Ctx<Watcher>) -> Result<TallyUpdate> {
    cx.deps().report(state.count).await;
    Ok(Tally::update().count(1).lines([format!("{:04}", state.count).repeat(256)]))
}

async fn ask(_: &Tally, cx: &Ctx<Watcher>) -> Result<TallyUpdate> {
    let approved: bool = cx.interrupt("pay", &100).await?;
    Ok(Tally::update().approved(approved))
}

graph! {
    /// Counts to [`STEPS`].
    pub Counter<Tally, Watcher> {
        START -> tick;
        tick -> if state.count < STEPS { tick } else { END };
    }
}

graph! {
    /// Asks, and pays once if approved.
    pub Payment<Tally, Watcher> {
        START -> ask;
        ask -> if state.approved { pay } else { END };
        pay = tick -> END;
    }
}
