//! The fixtures in `fixtures/format-1`: the graphs that wrote them, and copies to open.
//!
//! The stored threads hold these graphs' names, fields and keys, so none of those may change.

mod describe;
mod jobs;
mod restore;
mod shapes;

pub use describe::{describe_store, describe_threads};
pub use jobs::{Desk, Job, Jobs, JobsNode, Plan, long_note};
pub use restore::Fixture;
pub use shapes::{Gallery, Shapes};

use crate::Probe;
use agentflow::{
    agent::{Agent, Tool, ToolLoop},
    prelude::*,
    testing::ScriptedModel,
};

#[derive(Deserialize, schemars::JsonSchema)]
struct Order {
    number: u32,
}

/// An agent with the tools `look` and `refund`, of which the second needs approval.
pub fn clerk(model: ScriptedModel, probe: &Probe) -> ToolLoop {
    let tool = |name: &'static str| {
        let probe = probe.clone();
        Tool::new(name, "", async move |Order { number }| {
            probe.mark(name);
            Ok(format!("{name} {number}"))
        })
    };
    ToolLoop::new(Agent::new(model).tools([tool("look"), tool("refund").needs_approval()]))
}
