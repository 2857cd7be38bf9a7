//! Models, tools and the loop between them, on top of the engine.
//!
//! A model is a plain object in a graph's deps, which a node calls. [`ToolLoop`] is a ready graph
//! that lets a [`Model`] call [`Tool`]s until it has an answer. The feature `models` adds
//! `Provider`, for real models, and `mcp` adds `Mcp`, for the tools of an MCP server.

#[cfg(feature = "acp")]
pub mod acp;
mod approval;
mod conversation;
mod error;
mod event;
mod history;
#[cfg(any(feature = "mcp", feature = "models"))]
mod http;
mod interrupted;
#[cfg(feature = "mcp")]
mod mcp;
mod message;
mod model;
pub mod patterns;
#[cfg(feature = "models")]
mod remote;
mod request;
#[cfg(any(feature = "acp", feature = "mcp", feature = "models"))]
mod secrets;
mod settings;
mod support;
mod tool;
mod tool_loop;
mod usage;

pub use approval::Approval;
pub use conversation::{Conversation, ConversationUpdate};
pub use error::{ModelError, ModelErrorKind};
pub use event::AgentEvent;
pub use history::recent;
pub use interrupted::interrupted;
#[cfg(feature = "mcp")]
pub use mcp::{Mcp, McpError};
pub use message::{Finish, Message, MessageId, Reply, ToolCall, ToolResult};
pub use model::{Chunk, Chunks, Model, ModelExt};
#[cfg(feature = "models")]
pub use remote::{Provider, RemoteModel, RemoteModelBuilder};
pub use request::{Request, Schema, ToolSpec};
pub use settings::Agent;
pub use tool::Tool;
pub use tool_loop::{ToolLoop, ToolLoopNode, ToolLoopTask};
pub use usage::Usage;
