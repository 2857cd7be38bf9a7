//! A coding agent on the protocol's official SDK, whose prompts name what it should do.
//!
//! It keeps its sessions in their folders. Its argument is how it can continue one, if at all.

use agent_client_protocol::{
    Agent, Client, Error, Result, Stdio, on_receive_notification, on_receive_request,
    v1::{ConnectionTo, schema::*},
};
use serde_json::json;
use std::{
    env, fs,
    future::pending,
    path::PathBuf,
    process::{self, Command},
    sync::OnceLock,
};
use tokio::sync::Notify;

const SESSION: &str = "session-1";
static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static MODE: OnceLock<String> = OnceLock::new();
static CANCELLED: Notify = Notify::const_new();

fn file(name: &str) -> PathBuf {
    FOLDER.get().expect("a session is open").join(name)
}

fn open(folder: PathBuf, session: &SessionId) -> Result<()> {
    if !folder.is_absolute() || session.to_string() != SESSION {
        return Err(Error::invalid_params().data("no such session"));
    }
    FOLDER.get_or_init(|| folder);
    Ok(())
}

struct Turn(ConnectionTo<Client>);

impl Turn {
    fn send(&self, update: SessionUpdate) -> Result<()> {
        self.0.send_notification(SessionNotification::new(SESSION, update))
    }

    fn say(&self, text: &str) -> Result<()> {
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())))
    }

    fn update(&self, call: &'static str, fields: ToolCallUpdateFields) -> Result<()> {
        self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call, fields)))
    }

    fn end(&self, call: &'static str, status: ToolCallStatus, text: &str) -> Result<()> {
        self.update(call, ToolCallUpdateFields::new().status(status).content(vec![text.into()]))
    }

    /// Asks by the call's id alone, and if it may, writes a file of that name.
    async fn attempt(&self, id: &'static str, kind: ToolKind, once: bool) -> Result<()> {
        let call = ToolCall::new(id, format!("Write {id}")).kind(kind).raw_input(json!({}));
        self.send(SessionUpdate::ToolCall(call.locations(vec![ToolCallLocation::new(file(id))])))?;
        self.update(id, ToolCallUpdateFields::new().raw_input(json!({ "file": id })))?;
        let mut options = vec![
            PermissionOption::new("always", "No", PermissionOptionKind::AllowAlways),
            PermissionOption::new("reject", "Yes", PermissionOptionKind::RejectOnce),
        ];
        if once {
            options.push(PermissionOption::new("once", "No", PermissionOptionKind::AllowOnce));
        }
        let call = ToolCallUpdate::new(id, ToolCallUpdateFields::new());
        let request = RequestPermissionRequest::new(SESSION, call, options);
        match self.0.send_request(request).block_task().await?.outcome {
            RequestPermissionOutcome::Selected(it) if it.option_id.to_string() != "reject" => {
                fs::write(file(id), it.option_id.to_string()).unwrap();
                self.end(id, ToolCallStatus::Completed, "written")
            }
            _ => self.end(id, ToolCallStatus::Failed, "refused"),
        }
    }

    async fn take(&self, prompt: &str) -> Result<StopReason> {
        match prompt {
            "work" => {
                self.send(SessionUpdate::AgentThoughtChunk(ContentChunk::new("Hm.".into())))?;
                self.say("On ")?;
                self.say("it.")?;
                self.attempt("edit", ToolKind::Edit, true).await?;
                self.attempt("execute", ToolKind::Execute, true).await?;
                self.attempt("other", ToolKind::Other, true).await?;
                self.say("Done.")?;
            }
            "insist" => self.attempt("edit", ToolKind::Edit, false).await?,
            "overlap" => {
                for id in ["a", "b", "c"] {
                    let call = ToolCall::new(id, "Look").status(ToolCallStatus::InProgress);
                    self.send(SessionUpdate::ToolCall(call))?;
                }
                self.end("b", ToolCallStatus::Completed, "B")?;
                self.say("Waiting.")?;
                self.end("a", ToolCallStatus::Completed, "A")?;
                self.end("a", ToolCallStatus::Completed, "again")?;
                return Ok(StopReason::MaxTurnRequests);
            }
            "flood" => (0..5000).try_for_each(|number| self.say(&format!("{number} ")))?,
            "mode" => self.say(MODE.get().map_or("unset", String::as_str))?,
            "hang" | "hang until cancelled" => {
                #[expect(clippy::zombie_processes, reason = "the client must end it")]
                let command = Command::new("sleep").arg("120").spawn().unwrap();
                let processes = format!("{} {}", process::id(), command.id());
                fs::write(file("processes"), &processes).unwrap();
                self.say(&processes)?;
                if prompt == "hang" {
                    pending::<()>().await;
                }
                CANCELLED.notified().await;
                fs::write(file("cancelled"), "").unwrap();
                return Ok(StopReason::Cancelled);
            }
            "crash" => {
                let key = env::var("AGENT_LOGIN").unwrap_or_default();
                eprintln!("{}\nout of memory, with {key}", "noise ".repeat(5000));
                process::exit(3);
            }
            "crash while asking" => {
                tokio::spawn(async {
                    while !file("asked").exists() {
                        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                    }
                    process::exit(3);
                });
                self.attempt("edit", ToolKind::Edit, true).await?;
            }
            "quit" => process::exit(0),
            "give up" => return Ok(StopReason::Cancelled),
            "sign in" => return Err(Error::auth_required()),
            "fail" => return Err(Error::internal_error().data("the model is overloaded")),
            text => {
                let history = fs::read_to_string(file("history")).unwrap_or_default() + text;
                fs::write(file("history"), &history).unwrap();
                self.say(&history)?;
            }
        }
        Ok(StopReason::EndTurn)
    }
}

fn abilities() -> AgentCapabilities {
    let resume = SessionCapabilities::new().resume(SessionResumeCapabilities::new());
    match env::args().nth(1).as_deref() {
        Some("load") => AgentCapabilities::new().load_session(true),
        Some("resume") => AgentCapabilities::new().session_capabilities(resume),
        _ => AgentCapabilities::new(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    Agent
        .v1()
        .on_receive_request(
            async |request: InitializeRequest, responder, _| {
                let response = InitializeResponse::new(request.protocol_version);
                responder.respond(response.agent_capabilities(abilities()))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, _| {
                open(request.cwd, &SESSION.into())?;
                let _ = fs::remove_file(file("history"));
                responder.respond(NewSessionResponse::new(SESSION))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, client| {
                assert!(abilities().load_session);
                open(request.cwd, &request.session_id)?;
                Turn(client).say("a replay of the session")?;
                responder.respond(LoadSessionResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: ResumeSessionRequest, responder, _| {
                assert!(abilities().session_capabilities.resume.is_some());
                open(request.cwd, &request.session_id)?;
                responder.respond(ResumeSessionResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                if request.mode_id.to_string() != "careful" {
                    return responder.respond_with_error(Error::invalid_params());
                }
                MODE.get_or_init(|| request.mode_id.to_string());
                responder.respond(SetSessionModeResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, client: ConnectionTo<Client>| {
                client.clone().spawn(async move {
                    let [ContentBlock::Text(prompt)] = &*request.prompt else { panic!("no text") };
                    let reason = Turn(client).take(&prompt.text).await;
                    let usage = Usage::new(100, 10, 20).cached_read_tokens(70);
                    let response = reason.map(|reason| PromptResponse::new(reason).usage(usage));
                    responder.respond_with_result(response)
                })
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |_: CancelNotification, _| {
                CANCELLED.notify_one();
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new())
        .await
}
