//! Models, tools and the loop between them, on top of the engine.
//!
//! A model is a plain object in a graph's deps, which a node calls.

#[cfg(feature = "acp")]
pub mod acp;
mod error;
mod event;
mod message;
mod model;
pub mod patterns;
mod request;
mod usage;

pub use error::{ModelError, ModelErrorKind};
pub use event::AgentEvent;
pub use message::{Finish, Message, MessageId, Reply, ToolCall, ToolResult};
pub use model::{Chunk, Chunks, Model, ModelExt};
pub use request::{Request, Schema, ToolSpec};
pub use usage::Usage;
