//! Coding agents, through the Agent Client Protocol: Claude Code, Codex, Kiro and any other.
//!
//! ```no_run
//! use agentflow::agent::acp::{Action, Assignment, CodingAgent, Permissions};
//!
//! # #[tokio::main] async fn main() -> agentflow::Result<()> {
//! let agent = CodingAgent::claude_code(Permissions::allow([Action::Read, Action::Edit]));
//! let report = agent.run(Assignment::new(".", "Fix the typos in README.md")).await?;
//! println!("{}", report.text);
//! # Ok(()) }
//! ```

mod assignment;
mod connection;
mod failure;
mod permissions;
mod transcript;

pub use assignment::{Assignment, Report, SessionId};
pub use permissions::{Action, PermissionRequest, Permissions};

use super::{ModelError, ModelErrorKind};
use crate::Ctx;
use connection::{Connection, Heard};
use futures_util::future::{Either, select};
use std::{collections::BTreeMap, fmt, path::PathBuf, pin::pin, time::Duration};
use transcript::Transcript;

/// A program that speaks ACP on its standard input and output. Put one in a graph's deps.
///
/// Each assignment starts the program and ends it. Dropping an assignment's future tells the agent
/// to cancel, and within two seconds kills its process group.
#[derive(Clone)]
#[must_use]
pub struct CodingAgent {
    program: PathBuf,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    mode: Option<String>,
    permissions: Permissions,
    stall_timeout: Duration,
}

impl CodingAgent {
    /// Any agent. No shell reads `program` or its arguments.
    pub fn new(program: impl Into<PathBuf>, permissions: Permissions) -> Self {
        let (args, env, mode) = Default::default();
        let stall_timeout = Duration::from_secs(15 * 60);
        Self { program: program.into(), args, env, mode, permissions, stall_timeout }
    }

    /// Claude Code, from `npm install -g @agentclientprotocol/claude-agent-acp`, in the mode in
    /// which it asks before edits and commands.
    pub fn claude_code(permissions: Permissions) -> Self {
        Self::new(npm_program("claude-agent-acp"), permissions).mode("default")
    }

    /// Codex, from `npm install -g @agentclientprotocol/codex-acp`, in the mode in which it asks
    /// before edits and use of the network.
    pub fn codex(permissions: Permissions) -> Self {
        Self::new(npm_program("codex-acp"), permissions).mode("read-only")
    }

    /// Kiro, as `kiro-cli acp`.
    pub fn kiro(permissions: Permissions) -> Self {
        Self::new("kiro-cli", permissions).args(["acp"])
    }

    /// Adds arguments for the program.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds a variable to the environment that the program inherits. No error shows its value.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the agent's mode, which decides what it asks permission for. An agent that refuses the
    /// mode is given no work.
    pub fn mode(self, mode: impl Into<String>) -> Self {
        Self { mode: Some(mode.into()), ..self }
    }

    /// Sets how long the agent may stay silent: 15 minutes by default.
    pub fn stall_timeout(self, stall_timeout: Duration) -> Self {
        Self { stall_timeout, ..self }
    }

    /// Has the agent do an assignment.
    pub async fn run(&self, assignment: Assignment) -> Result<Report, ModelError> {
        self.work(None::<&Ctx>, assignment).await
    }

    /// The same, while the run's stream gets [`AgentEvent`](super::AgentEvent)s as from a model.
    pub async fn run_in<D>(
        &self,
        cx: &Ctx<D>,
        assignment: Assignment,
    ) -> Result<Report, ModelError> {
        self.work(Some(cx), assignment).await
    }

    async fn work<D>(
        &self,
        cx: Option<&Ctx<D>>,
        assignment: Assignment,
    ) -> Result<Report, ModelError> {
        let mut connection = Connection::open(self, assignment.located()?);
        let mut transcript = Transcript::default();
        loop {
            let Ok(heard) = tokio::time::timeout(self.stall_timeout, connection.next()).await
            else {
                let silence = format!("said nothing for {:?}", self.stall_timeout);
                return Err(self.error(ModelErrorKind::Stalled, &silence));
            };
            match heard.map_err(|failure| self.explain(&failure))? {
                Heard::Update(update) => transcript.hear(*update),
                Heard::Request(call, mut allowed) => {
                    let request = transcript.request(*call);
                    transcript.emit(cx).await;
                    let decision = self.permissions.decide(request);
                    // Nobody need decide for an agent that has gone.
                    let decision = match select(decision, pin!(allowed.closed())).await {
                        Either::Left((decision, _)) => decision,
                        Either::Right(_) => false,
                    };
                    let _ = allowed.send(decision);
                }
                Heard::End(ending) => {
                    let report = transcript.close(ending);
                    transcript.emit(cx).await;
                    return Ok(report);
                }
            }
            transcript.emit(cx).await;
        }
    }
}

fn npm_program(name: &str) -> String {
    if cfg!(windows) { format!("{name}.cmd") } else { name.to_owned() }
}

// Arguments and variables may hold keys.
impl fmt::Debug for CodingAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodingAgent")
            .field("program", &self.program)
            .field("mode", &self.mode)
            .finish_non_exhaustive()
    }
}
