use super::{MessageId, ToolCall, ToolResult, Usage};
use crate::Event;
use serde::{Deserialize, Serialize};

/// What an agent emits as it works. Stream with `StreamMode::CUSTOM`, and pick these out with
/// [`AgentEvent::of`].
///
/// Events show work in progress. A reply that fails has no `End`, and the next try has a new id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "agent_event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentEvent {
    /// The next piece of a reply's text.
    Text {
        /// The reply.
        message: MessageId,
        /// The piece.
        text: String,
    },
    /// The next piece of the reasoning that leads to a reply.
    Reasoning {
        /// The reply.
        message: MessageId,
        /// The piece.
        text: String,
    },
    /// A reply calls a tool.
    ToolCall {
        /// The reply.
        message: MessageId,
        /// The whole call.
        call: ToolCall,
    },
    /// A reply is whole.
    End {
        /// The reply.
        message: MessageId,
        /// What it cost.
        usage: Usage,
    },
    /// A call has its result. The call's id serves as this message's.
    ToolResult {
        /// The result.
        result: ToolResult,
    },
}

impl AgentEvent {
    /// The agent's event that a run's event holds, if it holds one.
    pub fn of<S, U>(event: &Event<S, U>) -> Option<Self> {
        match event {
            Event::Custom { value, .. } => value.decode().ok(),
            _ => None,
        }
    }
}
