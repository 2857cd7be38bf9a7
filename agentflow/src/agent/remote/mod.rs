//! Models behind an HTTP API, through `genai`.

mod builder;
mod failure;
mod incoming;
mod outgoing;
mod overheard;
mod provider;
mod thoughts;

pub use builder::RemoteModelBuilder;
pub use provider::Provider;

use super::{Chunk, Chunks, Model, ModelError, Request, http, secrets::Secrets};
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{StreamExt, TryFutureExt, stream};
use genai::chat::ChatOptions;
use overheard::Overheard;
use reqwest::Url;
use std::{fmt, time::Duration};

/// A model behind an HTTP API. Clones share their connections.
///
/// ```
/// use agentflow::agent::Provider;
///
/// let model = Provider::OpenAi.model("qwen3").base_url("http://localhost:8080/v1").build()?;
/// # Ok::<(), agentflow::agent::ModelError>(())
/// ```
#[derive(Clone)]
pub struct RemoteModel {
    provider: Provider,
    name: String,
    url: Url,
    key: Option<String>,
    secrets: Secrets,
    client: genai::Client,
    options: ChatOptions,
    retries: usize,
    first_wait: Duration,
    longest_wait: Duration,
}

impl RemoteModel {
    /// The model's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The URL that requests go below, without any password or query.
    pub fn base_url(&self) -> String {
        http::shown(&self.url)
    }

    /// Tries until there is a first chunk. After that, another try would repeat what was shown.
    async fn begin(&self, request: Request<'_>) -> Result<Chunks<'_>, ModelError> {
        let mut waits = ExponentialBuilder::new()
            .with_min_delay(self.first_wait.min(self.longest_wait))
            .with_max_delay(self.longest_wait)
            .with_max_times(self.retries)
            .with_jitter()
            .build();
        loop {
            let error = match self.try_once(&request).await {
                Ok((first, rest)) => return Ok(stream::iter([Ok(first)]).chain(rest).boxed()),
                Err(error) => error,
            };
            let asked = error.retry_after().unwrap_or_default();
            match waits.next() {
                Some(wait) if error.is_transient() && asked <= self.longest_wait => {
                    tracing::warn!(%error, "the model will be tried again");
                    tokio::time::sleep(wait.max(asked)).await;
                }
                _ => return Err(error),
            }
        }
    }

    async fn try_once(&self, request: &Request<'_>) -> Result<(Chunk, Chunks<'_>), ModelError> {
        let overheard = Overheard::default();
        let (target, options) = (self.target(request), overheard.listen(self.options(request)));
        let response = self.client.exec_chat_stream(target, self.chat(request), Some(&options));
        let events = response.await.map_err(|error| self.explain(&error))?.stream;
        let mut chunks = self.chunks(events, overheard);
        let first = chunks.next().await.unwrap_or_else(|| Err(self.cut()))?;
        Ok((first, chunks))
    }
}

impl Model for RemoteModel {
    fn stream<'a>(&'a self, request: Request<'a>) -> Chunks<'a> {
        Box::pin(self.begin(request).try_flatten_stream())
    }
}

impl fmt::Debug for RemoteModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteModel")
            .field("provider", &self.provider)
            .field("name", &self.name)
            .field("base_url", &self.base_url())
            .finish_non_exhaustive()
    }
}
