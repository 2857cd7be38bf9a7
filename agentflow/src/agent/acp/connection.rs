//! One agent process, from its start to the end of one prompt.
//!
//! It runs in a task of its own, so that an agent can still be told to cancel, and can end the
//! commands that it started, after the caller has been dropped.

use super::{
    Assignment, CodingAgent, SessionId,
    failure::{Failure, Stage},
};
use crate::agent::{Finish, Usage, support::lock};
use agent_client_protocol::{
    AcpAgent, AcpAgentConfig, Agent, Client, Error, ErrorCode, is_incoming_transport_closed,
    on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{ConnectionTo, schema as wire},
};
use futures_util::future::{Either, select};
use std::{pin::pin, sync::Mutex, time::Duration};
use tokio::sync::{mpsc, oneshot};

/// How long an agent has to end by itself once the caller is gone.
const GRACE: Duration = Duration::from_secs(2);

/// What the agent said, in the order in which it said it.
pub(super) enum Heard {
    Update(Box<wire::SessionUpdate>),
    /// It asks whether it may make a call.
    Request(Box<wire::ToolCallUpdate>, oneshot::Sender<bool>),
    /// It has finished, and its process is gone.
    End(Ending),
}

pub(super) struct Ending {
    pub(super) session: SessionId,
    pub(super) finish: Finish,
    pub(super) usage: Usage,
}

pub(super) struct Connection(mpsc::Receiver<Result<Heard, Failure>>);

impl Connection {
    pub(super) fn open(agent: &CodingAgent, assignment: Assignment) -> Self {
        let (caller, heard) = mpsc::channel(16);
        let config = AcpAgentConfig::new(&agent.program).args(&agent.args).envs(&agent.env);
        let mode = agent.mode.clone();
        tokio::spawn(async move {
            let stage = Mutex::new(Stage::Starting);
            let dialogue = Dialogue { assignment, mode, caller, stage };
            let abandoned = async {
                dialogue.caller.closed().await;
                tokio::time::sleep(GRACE).await;
            };
            // The SDK kills the process group when its future is dropped.
            let held = Box::pin(dialogue.hold(AcpAgent::new(config)));
            if let Either::Left((outcome, _)) = select(held, pin!(abandoned)).await {
                let _ = dialogue.caller.send(outcome.map(Heard::End)).await;
            }
        });
        Self(heard)
    }

    pub(super) async fn next(&mut self) -> Result<Heard, Failure> {
        self.0.recv().await.unwrap_or_else(|| {
            let error = complaint("the task that speaks to it has ended");
            Err(Failure { stage: Stage::Working, answered: false, error })
        })
    }
}

struct Dialogue {
    assignment: Assignment,
    mode: Option<String>,
    caller: mpsc::Sender<Result<Heard, Failure>>,
    stage: Mutex<Stage>,
}

impl Dialogue {
    async fn hold(&self, process: AcpAgent) -> Result<Ending, Failure> {
        let mut outcome = None;
        let closed = Client
            .v1()
            .on_receive_notification(
                async |notification: wire::SessionNotification, _| {
                    // What comes earlier is the replay of a session that is being loaded.
                    if self.stage() == Stage::Working {
                        let update = Heard::Update(Box::new(notification.update));
                        let _ = self.caller.send(Ok(update)).await;
                    }
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async |request: wire::RequestPermissionRequest, responder, _| {
                    responder.respond(wire::RequestPermissionResponse::new(self.ask(request).await))
                },
                on_receive_request!(),
            )
            .connect_with(process, async |agent: ConnectionTo<Agent>| {
                outcome = Some(self.converse(&agent).await);
                Ok(())
            })
            .await;
        let (answered, error) = match (outcome, closed) {
            // The work is done, however the process then ends.
            (Some(Ok(ending)), _) => return Ok(ending),
            (Some(Err(error)), _) if !is_incoming_transport_closed(&error) => (true, error),
            (_, Err(error)) => (false, error),
            (_, Ok(())) => (false, complaint("it closed its output")),
        };
        Err(Failure { stage: self.stage(), answered, error })
    }

    async fn converse(&self, agent: &ConnectionTo<Agent>) -> Result<Ending, Error> {
        let client = wire::Implementation::new("agentflow", env!("CARGO_PKG_VERSION"));
        let greeting = wire::InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let abilities = agent.send_request(greeting).block_task().await?.agent_capabilities;
        self.enter(Stage::OpeningSession)?;
        let session = self.open_session(agent, &abilities).await?;
        if let Some(mode) = self.mode.clone() {
            self.enter(Stage::SettingMode)?;
            let request = wire::SetSessionModeRequest::new(session.clone(), mode);
            agent.send_request(request).block_task().await?;
        }
        self.enter(Stage::Working)?;
        let prompt = wire::ContentBlock::Text(wire::TextContent::new(&self.assignment.prompt));
        let request = wire::PromptRequest::new(session.clone(), vec![prompt]);
        let response = pin!(agent.send_request(request).block_task());
        let response = match select(response, pin!(self.caller.closed())).await {
            Either::Left((response, _)) => response?,
            Either::Right(((), response)) => {
                agent.send_notification(wire::CancelNotification::new(session.clone()))?;
                response.await?
            }
        };
        ending(&session, response)
    }

    async fn open_session(
        &self,
        agent: &ConnectionTo<Agent>,
        abilities: &wire::AgentCapabilities,
    ) -> Result<wire::SessionId, Error> {
        let Assignment { folder, session, .. } = &self.assignment;
        let Some(session) = session else {
            let request = wire::NewSessionRequest::new(folder);
            return Ok(agent.send_request(request).block_task().await?.session_id);
        };
        let session = wire::SessionId::new(session.as_str());
        if abilities.session_capabilities.resume.is_some() {
            let request = wire::ResumeSessionRequest::new(session.clone(), folder);
            agent.send_request(request).block_task().await?;
        } else if abilities.load_session {
            let request = wire::LoadSessionRequest::new(session.clone(), folder);
            agent.send_request(request).block_task().await?;
        } else {
            return Err(complaint("it cannot continue sessions"));
        }
        Ok(session)
    }

    async fn ask(&self, request: wire::RequestPermissionRequest) -> wire::RequestPermissionOutcome {
        let (decide, decision) = oneshot::channel();
        let _ = self.caller.send(Ok(Heard::Request(Box::new(request.tool_call), decide))).await;
        // Never "always": an agent may save that in its settings, where it outlasts the policy.
        let wanted = decision.await.ok().map(|allowed| match allowed {
            true => wire::PermissionOptionKind::AllowOnce,
            false => wire::PermissionOptionKind::RejectOnce,
        });
        match request.options.into_iter().find(|option| Some(option.kind) == wanted) {
            Some(option) => wire::RequestPermissionOutcome::Selected(
                wire::SelectedPermissionOutcome::new(option.option_id),
            ),
            None => wire::RequestPermissionOutcome::Cancelled,
        }
    }

    fn stage(&self) -> Stage {
        *lock(&self.stage)
    }

    fn enter(&self, stage: Stage) -> Result<(), Error> {
        *lock(&self.stage) = stage;
        if self.caller.is_closed() { Err(complaint("the caller is gone")) } else { Ok(()) }
    }
}

fn ending(session: &wire::SessionId, response: wire::PromptResponse) -> Result<Ending, Error> {
    let finish = match response.stop_reason {
        wire::StopReason::EndTurn => Finish::Complete,
        wire::StopReason::MaxTokens | wire::StopReason::MaxTurnRequests => Finish::Length,
        wire::StopReason::Refusal => Finish::Refused,
        reason => return Err(complaint(&format!("it stopped early: {reason:?}"))),
    };
    // Agents leave cached tokens out of their input, but not out of their total.
    let usage = response.usage.map_or_else(Usage::default, |usage| Usage {
        input: usage.total_tokens.saturating_sub(usage.output_tokens).max(usage.input_tokens),
        output: usage.output_tokens,
    });
    Ok(Ending { session: SessionId(session.to_string()), finish, usage })
}

fn complaint(message: &str) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, message)
}
