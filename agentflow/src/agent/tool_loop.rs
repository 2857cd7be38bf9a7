//! The graph that lets a model call tools until it has an answer.

use super::{
    Agent, AgentEvent, Conversation, ConversationUpdate, Finish, ModelExt, ToolCall, ToolContext,
    ToolResult,
};
use crate::{Ctx, NodeError, Result, Update, graph};
use serde::{Deserialize, Serialize};

graph! {
    /// Lets a model call tools, all the calls of a reply at once, until it replies with no call or
    /// has used up its turns.
    pub ToolLoop<Conversation, Agent> {
        START -> think;
        think -> for call in state.new_calls() { act(call.id.clone()) } else { END };
        act(String) -> if state.turns < deps.max_turns { think } else { END };
    }
}

/// The answer to the question that a tool which [needs approval](super::Tool::needs_approval)
/// asks. The question's key is [`Approval::KEY`], and its payload is the [`ToolCall`].
///
/// `true` and `false` serve as answers too. In JSON, a refusal with a reason is `{"refuse": ".."}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected true, false or {\"refuse\": \"a reason\"}")]
pub enum Approval {
    /// Whether the call may run.
    Plain(bool),
    /// The call may not run.
    Refusal {
        /// The reason, which the model is told.
        refuse: String,
    },
}

impl Approval {
    /// The key of the question.
    pub const KEY: &str = "approve_tool";

    /// A refusal with a reason for the model.
    pub fn refuse(reason: impl Into<String>) -> Self {
        Self::Refusal { refuse: reason.into() }
    }
}

async fn think(state: &Conversation, cx: &Ctx<Agent>) -> Result<ConversationUpdate> {
    let request = cx.deps().request(&state.messages).map_err(NodeError::permanent)?;
    let reply = cx.deps().model.reply_in(cx, request).await.map_err(|error| {
        if error.is_transient() { error.into() } else { NodeError::permanent(error) }
    })?;
    let update = Conversation::update().usage(reply.usage).messages([reply.into()]);
    // Only a thread resets the count, and in memory a run may begin with the last one's state.
    Ok(if cx.step() == 1 { update.replace_turns(1) } else { update.turns(1) })
}

async fn act(
    state: &Conversation,
    call: &str,
    cx: &Ctx<Agent>,
) -> Result<Update![Conversation: messages]> {
    let result = match state.open_call(call) {
        None => return Ok(Conversation::update()),
        Some((call, Finish::Complete)) => run(call, cx).await?,
        // Half a call can look whole.
        Some((call, _)) => call.failed("the call did not run, as its reply was cut off"),
    };
    cx.emit(&AgentEvent::ToolResult { result: result.clone() }).await;
    Ok(Conversation::update().messages([result.into()]))
}

async fn run(call: &ToolCall, cx: &Ctx<Agent>) -> Result<ToolResult> {
    let tool = match cx.deps().find(&call.name) {
        Ok(tool) => tool,
        Err(unknown) => return Ok(call.failed(unknown)),
    };
    let thread_id = cx.thread_id().map(str::to_owned);
    let context = ToolContext { thread_id, idempotency_key: cx.idempotency_key("tool") };
    let work = match tool.prepare(call, context) {
        Ok(work) => work,
        Err(malformed) => return Ok(malformed),
    };
    if tool.asks_first() {
        match cx.interrupt(Approval::KEY, call).await? {
            Approval::Plain(true) => {}
            Approval::Plain(false) => return Ok(call.failed("the user refused this call")),
            Approval::Refusal { refuse } => {
                return Ok(call.failed(format!("the user refused this call: {refuse}")));
            }
        }
    }
    // Unlike `#[memo]`, this outlasts an edit of the thread.
    Ok(cx.once("tool", async { Ok(work.await) }).await?)
}
