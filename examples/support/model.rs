//! The options that name a model, and the advice for when none answers.

use agentflow::{
    agent::{ModelError, ModelErrorKind, Provider, RemoteModel},
    prelude::*,
};
use std::process::ExitCode;

const ADVICE: &str = "\
Point it at a model with one of:
  --provider ollama --model qwen3                    after `ollama pull qwen3`
  --base-url http://localhost:8080/v1 --model NAME   llama.cpp, vLLM or another such server
  --provider openai --model NAME                     with OPENAI_API_KEY set
  --provider anthropic --model NAME                  with ANTHROPIC_API_KEY set";

#[derive(clap::Args)]
pub struct ModelOptions {
    /// The wire format: openai, anthropic or ollama.
    #[arg(long, default_value = "openai")]
    provider: Provider,
    /// The server [default: OPENAI_BASE_URL, ANTHROPIC_BASE_URL, OLLAMA_HOST, or the provider's own]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's name.
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

impl ModelOptions {
    pub fn build(self) -> Result<RemoteModel, ModelError> {
        let unnamed = || ModelError::new(ModelErrorKind::Setup, "no model is named");
        let mut builder = self.provider.model(self.model.ok_or_else(unnamed)?);
        if let Some(url) = self.base_url {
            builder = builder.base_url(url);
        }
        builder.build()
    }
}

pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    let kind = error.downcast_ref().map(ModelError::kind);
    if let Some(ModelErrorKind::Setup | ModelErrorKind::Unreachable) = kind {
        eprintln!("{ADVICE}");
    }
    ExitCode::FAILURE
}
