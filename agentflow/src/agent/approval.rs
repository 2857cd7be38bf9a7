use serde::{Deserialize, Serialize};

/// The answer to the question that a tool which [needs approval](super::Tool::needs_approval)
/// asks. The question's key is [`Approval::KEY`], and its payload is the [`ToolCall`](super::ToolCall).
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
