//! The graph. Nothing in it knows of Temporal, so it runs the same on one machine.

use agentflow::prelude::*;
use std::time::{Duration, SystemTime};

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    #[state(per_run)]
    pub plan: Plan,
    #[state(per_run)]
    pub rejected: bool,
    #[state(per_run)]
    #[reducer(append)]
    pub upgraded: Vec<Upgrade>,
    /// How many rollouts this thread has begun.
    #[reducer(sum)]
    pub rollouts: u32,
}

#[derive(clap::Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// How many hosts to upgrade, one a step.
    #[arg(long, default_value_t = 5)]
    pub hosts: usize,
    /// How long a host takes, in milliseconds.
    #[arg(long, default_value_t = 1000)]
    pub pace_ms: u32,
    /// Ask for approval first.
    #[arg(long)]
    pub approval: bool,
    /// Wait this many seconds before the first host.
    #[arg(long, default_value_t = 0)]
    pub delay: u32,
    /// Make this host fail.
    #[arg(long, value_name = "HOST")]
    pub broken: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    pub host: usize,
    pub by: String,
}

/// The process that runs the nodes.
pub struct Operator {
    pub name: String,
}

async fn approve(state: &Rollout, cx: &Ctx<Operator>) -> Result<RolloutUpdate> {
    let question = format!("Upgrade {} hosts?", state.plan.hosts);
    let approved: bool = cx.interrupt("approve", &question).await?;
    Ok(Rollout::update().rejected(!approved))
}

async fn wait(state: &Rollout, cx: &Ctx<Operator>) -> Result<RolloutUpdate> {
    let delay = Duration::from_secs(state.plan.delay.into());
    cx.sleep_until("window", SystemTime::now() + delay).await?;
    Ok(Rollout::update())
}

/// Pretends to upgrade the next host.
async fn upgrade(state: &Rollout, cx: &Ctx<Operator>) -> Result<RolloutUpdate> {
    let host = state.upgraded.len();
    println!("{}: upgrading host {host}", cx.thread_id().unwrap_or_default());
    tokio::time::sleep(Duration::from_millis(state.plan.pace_ms.into())).await;
    if state.plan.broken == Some(host) {
        return Err(format!("host {host} did not come back").into());
    }
    Ok(Rollout::update().upgraded([Upgrade { host, by: cx.deps().name.clone() }]))
}

graph! {
    /// Upgrades hosts one by one, after an approval and a delay.
    pub Deployer<Rollout, Operator> {
        START -> if state.plan.approval { approve } else { wait };
        approve -> if state.rejected { END } else { wait };
        wait -> if state.plan.hosts > 0 { upgrade } else { END };
        #[retry(2)]
        upgrade -> if state.upgraded.len() < state.plan.hosts { upgrade } else { END };
    }
}
