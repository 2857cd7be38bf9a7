//! What [`Reply::thoughts`](crate::agent::Reply::thoughts) holds. Threads store it, so none of it
//! is in genai's types.

use genai::chat::{ContentPart, CustomPart};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
pub(super) struct Thoughts {
    /// Another model would refuse these parts.
    pub model: String,
    pub parts: Vec<Thought>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Thought {
    Reasoning(String),
    Signature(String),
    /// A block in the provider's own format, such as redacted thinking.
    Block(Value),
}

impl Thought {
    pub fn of(part: ContentPart) -> Option<Self> {
        match part {
            ContentPart::ReasoningContent(text) => Some(Self::Reasoning(text)),
            ContentPart::ThoughtSignature(signature) => Some(Self::Signature(signature)),
            ContentPart::Custom(custom) => Some(Self::Block(custom.data)),
            _ => None,
        }
    }

    pub fn into_part(self) -> ContentPart {
        match self {
            Self::Reasoning(text) => ContentPart::ReasoningContent(text),
            Self::Signature(signature) => ContentPart::ThoughtSignature(signature),
            Self::Block(data) => ContentPart::Custom(CustomPart { model_iden: None, data }),
        }
    }
}
