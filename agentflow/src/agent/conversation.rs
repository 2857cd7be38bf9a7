use super::{Finish, Message, Reply, ToolCall, Usage};
use crate::State;
use serde::{Deserialize, Serialize};

/// The state of a [`ToolLoop`](super::ToolLoop).
#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// All that was said, oldest first. Trimming shortens what the model is sent, never this.
    #[reducer(append)]
    pub messages: Vec<Message>,
    /// How often the model has replied in this run.
    #[state(per_run)]
    #[reducer(sum)]
    pub turns: u32,
    /// What all its replies have cost.
    #[reducer(sum)]
    pub usage: Usage,
}

impl Conversation {
    /// A conversation that begins with these messages.
    pub fn new(messages: impl Into<Vec<Message>>) -> Self {
        Self { messages: messages.into(), ..Self::default() }
    }

    /// The input of a run that adds what the user said.
    pub fn say(text: impl Into<String>) -> ConversationUpdate {
        Self::update().push_messages(Message::user(text))
    }

    /// The reply that ended the run, or `None` if the run used up its turns on calls.
    pub fn final_reply(&self) -> Option<&Reply> {
        match self.messages.last()? {
            Message::Assistant(reply) if reply.calls.is_empty() => Some(reply),
            _ => None,
        }
    }

    pub(super) fn new_calls(&self) -> &[ToolCall] {
        self.messages.last().map_or(&[], Message::calls)
    }

    /// The call, and how its reply ended. `None` if an edit has removed it or given it a result.
    pub(super) fn open_call(&self, id: &str) -> Option<(&ToolCall, Finish)> {
        for message in self.messages.iter().rev() {
            match message {
                Message::Tool(result) if result.call == id => break,
                Message::Assistant(reply) => {
                    if let Some(call) = reply.calls.iter().find(|call| call.id == id) {
                        return Some((call, reply.finish));
                    }
                }
                _ => {}
            }
        }
        None
    }
}
