//! Coding agents, against one that is built on the protocol's official SDK.

#[cfg(unix)]
mod cancelling;
mod failures;
mod permissions;
mod sessions;

use agentflow::agent::{
    ModelError,
    acp::{Assignment, CodingAgent, Permissions, Report},
};
use tempfile::TempDir;

fn agent(permissions: Permissions) -> CodingAgent {
    CodingAgent::new(env!("CARGO_BIN_EXE_acp_agent"), permissions)
}

fn powerless() -> CodingAgent {
    agent(Permissions::deny_all())
}

/// Runs a prompt in a new folder.
async fn run(agent: &CodingAgent, prompt: &str) -> (Result<Report, ModelError>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (agent.run(Assignment::new(folder.path(), prompt)).await, folder)
}
