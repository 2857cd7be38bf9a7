//! The wire formats, and each one's conventions for keys and URLs.

use crate::agent::{ModelError, ModelErrorKind, http};
use reqwest::Url;
use std::str::FromStr;

/// A wire format, and the variables and host that go with it. It parses from `openai`, `anthropic`
/// and `ollama`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Provider {
    /// Chat completions, as served by OpenAI, llama.cpp, vLLM and many more. It reads
    /// `OPENAI_API_KEY` and `OPENAI_BASE_URL`, which ends in `/v1` on most servers.
    OpenAi,
    /// Anthropic's messages. It reads `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`.
    Anthropic,
    /// Ollama's own chat API. It reads `OLLAMA_API_KEY` and `OLLAMA_HOST`.
    Ollama,
}

impl Provider {
    pub(super) fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Ollama => "OLLAMA_API_KEY",
        }
    }

    pub(super) fn url_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Ollama => "OLLAMA_HOST",
        }
    }

    pub(super) fn default_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com",
            Self::Ollama => "localhost",
        }
    }

    /// Reads a base URL as the provider's own client would, and ends it with a slash.
    pub(super) fn base_url(self, given: &str) -> Result<Url, String> {
        let mut url = match self {
            Self::Ollama if !given.contains("://") => ollama_host(given)?,
            _ => http::parse_url(given)?,
        };
        if self != Self::OpenAi && (url.query().is_some() || url.fragment().is_some()) {
            return Err("this provider's base URL cannot have a query or a fragment".to_owned());
        }
        let path = url.path().trim_end_matches('/');
        let unversioned = path.strip_suffix("/v1").unwrap_or(path);
        let path = match self {
            Self::OpenAi => format!("{path}/"),
            Self::Anthropic => format!("{unversioned}/v1/"),
            Self::Ollama => format!("{unversioned}/"),
        };
        url.set_path(&path);
        Ok(url)
    }
}

/// `OLLAMA_HOST` may leave out the scheme, and then the host or the port.
fn ollama_host(given: &str) -> Result<Url, String> {
    let (authority, path) = given.split_once('/').unwrap_or((given, ""));
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let host = if authority.starts_with(':') { "localhost" } else { "" };
    let port = if has_port { "" } else { ":11434" };
    http::parse_url(&format!("http://{host}{authority}{port}/{path}"))
}

impl FromStr for Provider {
    type Err = ModelError;

    fn from_str(name: &str) -> Result<Self, ModelError> {
        match name.to_ascii_lowercase().as_str() {
            "openai" => Ok(Self::OpenAi),
            "anthropic" => Ok(Self::Anthropic),
            "ollama" => Ok(Self::Ollama),
            _ => {
                let message = format!("{name:?} is not one of openai, anthropic and ollama");
                Err(ModelError::new(ModelErrorKind::Setup, message))
            }
        }
    }
}
