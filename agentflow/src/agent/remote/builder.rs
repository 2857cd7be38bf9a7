use super::{Provider, RemoteModel};
use crate::agent::{ModelError, ModelErrorKind, http};
use genai::chat::ChatOptions;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use std::{fmt, time::Duration};

/// The settings of a [`RemoteModel`]. Made by [`Provider::model`].
#[derive(Clone)]
#[must_use]
pub struct RemoteModelBuilder {
    provider: Provider,
    name: String,
    base_url: Option<String>,
    key: Option<String>,
    options: ChatOptions,
    retries: usize,
    first_wait: Duration,
    longest_wait: Duration,
    stall_timeout: Duration,
}

impl Provider {
    /// Begins to set up the model of this name.
    pub fn model(self, name: impl Into<String>) -> RemoteModelBuilder {
        RemoteModelBuilder {
            provider: self,
            name: name.into(),
            base_url: None,
            key: None,
            options: ChatOptions::default(),
            retries: 3,
            first_wait: Duration::from_millis(500),
            longest_wait: Duration::from_secs(60),
            stall_timeout: Duration::from_secs(300),
        }
    }
}

impl RemoteModelBuilder {
    /// Sets the server, in place of the provider's variable and default.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets the key, in place of the provider's variable. An empty one means none.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sets the temperature, in place of the server's default.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { options: self.options.with_temperature(temperature), ..self }
    }

    /// Sets the most tokens in a reply. One that reaches them ends with
    /// [`Finish::Length`](crate::agent::Finish::Length).
    pub fn max_tokens(self, tokens: u32) -> Self {
        Self { options: self.options.with_max_tokens(tokens), ..self }
    }

    /// Sets how many more tries follow a [transient](ModelError::is_transient) failure that comes
    /// before the first token. The default is 3.
    pub fn retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }

    /// Sets the first wait between tries and the longest, 0.5 s and 60 s by default. Waits double,
    /// with jitter. `Retry-After` lengthens a wait, and past the longest it ends the tries.
    pub fn backoff(self, first_wait: Duration, longest_wait: Duration) -> Self {
        Self { first_wait, longest_wait, ..self }
    }

    /// Sets how long the server may send nothing. The default is five minutes, since a local model
    /// can take that long over a long history.
    pub fn stall_timeout(self, stall_timeout: Duration) -> Self {
        Self { stall_timeout, ..self }
    }

    /// Fills in what was not set from the provider's environment variables. It sends nothing.
    pub fn build(self) -> Result<RemoteModel, ModelError> {
        self.build_with(|name| std::env::var(name).ok())
    }

    /// The same as [`build`](Self::build), with variables from another source.
    #[doc(hidden)]
    pub fn build_with(
        self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<RemoteModel, ModelError> {
        let setting = |given: &Option<String>, name| {
            let value = given.clone().or_else(|| variable(name))?;
            Some(value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let url = setting(&self.base_url, self.provider.url_variable());
        let key = setting(&self.key, self.provider.key_variable());
        let failure = format!("cannot set up the model {:?}", self.name);
        self.finish(url, key)
            .map_err(|why| ModelError::new(ModelErrorKind::Setup, format!("{failure}: {why}")))
    }

    fn finish(self, url: Option<String>, key: Option<String>) -> Result<RemoteModel, String> {
        let Self { provider, name, retries, first_wait, longest_wait, stall_timeout, .. } = self;
        if name.trim().is_empty() {
            return Err("its name is empty".to_owned());
        }
        // An empty setting must not send a private conversation to the public host.
        if url.is_none() && self.base_url.is_some() {
            return Err("its base URL is empty".to_owned());
        }
        if url.is_none() && key.is_none() && provider != Provider::Ollama {
            let (key, url) = (provider.key_variable(), provider.url_variable());
            return Err(format!("set {key}, or {url} for a server that needs no key"));
        }
        let url = provider.base_url(url.as_deref().unwrap_or(provider.default_url()))?;
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))
                .map_err(|_| "its key has characters that a header cannot")?;
            bearer.set_sensitive(true);
            // genai sends the other providers' keys itself.
            if provider == Provider::Ollama {
                headers.insert(AUTHORIZATION, bearer);
            }
        }
        let client = genai::Client::builder().with_reqwest(http::client(&url, headers)?).build();
        let client = client.map_err(|cause| cause.to_string())?;
        let options = (self.options)
            .with_stream_header_timeout(stall_timeout)
            .with_stream_read_timeout(stall_timeout)
            .with_capture_usage(true)
            .with_capture_reasoning_content(true);
        let secrets = http::named_parts(&url).map(|(_, value)| value).chain(key.clone()).collect();
        Ok(RemoteModel {
            provider,
            name,
            url,
            key,
            secrets,
            client,
            options,
            retries,
            first_wait,
            longest_wait,
        })
    }
}

impl fmt::Debug for RemoteModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteModelBuilder").field(&self.provider).field(&self.name).finish()
    }
}
