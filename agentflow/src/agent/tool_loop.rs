//! The graph that lets a model call tools until it has an answer.

use super::{
    Agent, AgentEvent, Conversation, ConversationUpdate, Finish, Message, ModelExt, interrupted,
};
use crate::{Ctx, NodeError, Result, Update, graph};

graph! {
    /// Lets a model call tools, all the calls of a reply at once, until it replies with no call or
    /// has used up its turns.
    pub ToolLoop<Conversation, Agent> {
        START -> think;
        think -> for call in state.new_calls() { act(call.id.clone()) } else { END };
        act(String) -> if state.turns < deps.max_turns { think } else { END };
    }
}

async fn think(state: &Conversation, cx: &Ctx<Agent>) -> Result<ConversationUpdate> {
    let mut added = interrupted(&state.messages, ToolLoopNode::Act, cx);
    let request = cx.deps().request(&state.messages, &added).map_err(NodeError::permanent)?;
    for message in &added {
        if let Message::Tool(result) = message {
            cx.emit(&AgentEvent::ToolResult { result: result.clone() }).await;
        }
    }
    let reply = cx.deps().model.reply_in(cx, request).await?;
    let update = Conversation::update().usage(reply.usage);
    added.push(reply.into());
    let update = update.messages(added);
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
        Some((call, Finish::Complete)) => match cx.deps().find(&call.name) {
            Ok(tool) => tool.call(call, cx).await?,
            Err(unknown) => call.failed(unknown),
        },
        // Half a call can look whole.
        Some((call, _)) => call.failed("the call did not run, as its reply was cut off"),
    };
    cx.emit(&AgentEvent::ToolResult { result: result.clone() }).await;
    Ok(Conversation::update().push_messages(result))
}
