//! The three wire formats, against a fake server and real ones, and the examples that use them.

mod examples;
mod failures;
mod fake;
mod live;
mod research;
mod settings;
mod wire;

use agentflow::agent::{
    Agent, Conversation, Message, ModelErrorKind as Kind, ModelExt, Provider, RemoteModel,
    RemoteModelBuilder, Reply, Request, Tool, ToolCall, ToolLoop,
};
use fake::{Answer, Fake, KEY};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

const FORMATS: [Provider; 3] = [Provider::OpenAi, Provider::Anthropic, Provider::Ollama];

#[derive(Debug, Deserialize, JsonSchema)]
struct Place {
    city: String,
}

/// Builds with no variables, so that the machine's own keys and URLs stay out of the tests.
fn build(builder: RemoteModelBuilder) -> RemoteModel {
    builder.build_with(|_| None).unwrap()
}
