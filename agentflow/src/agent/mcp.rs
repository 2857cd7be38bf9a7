//! The tools of a Model Context Protocol server.

use super::{
    Schema, Tool, ToolSpec, http,
    secrets::{Secrets, names_a_secret},
};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::{
    RoleClient,
    model::{
        CallToolRequestParams, CallToolResult, ClientConfig, ContentBlock, Implementation,
        JsonObject, ProtocolVersion, ResourceContents,
    },
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;
use std::{env, error::Error, ffi::OsString, fmt, process::Command, sync::Arc, time::Duration};

/// Long enough for `npx` to fetch a server first.
const SETUP_TIMEOUT: Duration = Duration::from_secs(120);
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// What a program needs to start, on Unix and on Windows.
const INHERITED: &str = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER \
    APPDATA LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// A connection to an MCP server. It lasts, as does a server that it started, until it and all its
/// tools are dropped.
#[derive(Clone)]
pub struct Mcp(Arc<Connection>);

struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    server: Server,
}

#[derive(Default)]
struct Server {
    name: String,
    /// Hidden in errors: all that could be a secret.
    secrets: Secrets,
    /// Hidden in results too, where hiding a mere setting would change what the tool said.
    keys: Secrets,
}

/// Why an MCP server could not be used. It never holds a header's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpError(String);

impl Mcp {
    /// Starts a server that speaks on its standard input and output.
    ///
    /// So that it sees no model's key, it inherits only `PATH`, `HOME` and the like. Give it
    /// anything else with [`Command::env`].
    pub async fn stdio(mut command: Command) -> Result<Self, McpError> {
        let name = command.get_program().display().to_string();
        let server = Server { name, ..Server::default() };
        narrow_environment(&mut command);
        let mut command = tokio::process::Command::from(command);
        command.kill_on_drop(true);
        let child = TokioChildProcess::new(command).map_err(|it| server.cannot("start", it))?;
        Self::connect(server, child).await
    }

    /// Connects to a server over streamable HTTP, and sends these headers with each request, as in
    /// `[("authorization", "Bearer ..")]`.
    pub async fn http(url: &str, headers: &[(&str, &str)]) -> Result<Self, McpError> {
        let url = http::parse_url(url).map_err(McpError)?;
        let tokens = headers.iter().filter_map(|(name, value)| {
            Some((name.to_string(), value.split_whitespace().next_back()?.to_owned()))
        });
        let values: Vec<_> = http::named_parts(&url).chain(tokens).collect();
        let server = Server {
            name: http::shown(&url),
            secrets: values.iter().map(|(_, value)| value.clone()).collect(),
            keys: values.into_iter().filter(|it| names_a_secret(&it.0)).map(|it| it.1).collect(),
        };
        let client = http::client(&url, header_map(headers)?).map_err(McpError)?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        Self::connect(server, StreamableHttpClientTransport::with_client(client, config)).await
    }

    async fn connect<E: Error + Send + Sync + 'static, A>(
        server: Server,
        transport: impl IntoTransport<RoleClient, E, A>,
    ) -> Result<Self, McpError> {
        let mut client = ClientConfig::default();
        client.client_info = Implementation::new("agentflow", env!("CARGO_PKG_VERSION"));
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let connecting = Box::pin(client.serve_with_lifecycle(transport, lifecycle));
        let service = server.in_time("connect to", connecting).await?;
        Ok(Self(Arc::new(Connection { service, server })))
    }

    /// The server's tools as they are now. Each call has five minutes, unless [`Tool::timeout`]
    /// says otherwise. In names, characters that providers refuse become `_`.
    pub async fn tools(&self) -> Result<Vec<Tool>, McpError> {
        let Connection { service, server } = &*self.0;
        let listed = server.in_time("list the tools of", service.list_all_tools()).await?;
        Ok(listed.into_iter().map(|tool| self.adopt(tool)).collect())
    }

    fn adopt(&self, tool: rmcp::model::Tool) -> Tool {
        let name = tool.name.chars().map(|it| if ToolSpec::fits_a_name(it) { it } else { '_' });
        let mut parameters = Arc::unwrap_or_clone(tool.input_schema);
        parameters.remove("$schema");
        parameters.entry("type").or_insert("object".into());
        let spec = ToolSpec {
            name: name.take(ToolSpec::MAX_NAME).collect(),
            description: tool.description.unwrap_or_default().into_owned(),
            parameters: Schema(Value::Object(parameters)),
        };
        let connection = self.0.clone();
        let call = move |arguments: JsonObject, _| {
            let request = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments);
            let connection = connection.clone();
            async move {
                let Connection { service, server } = &*connection;
                let result = service.call_tool(request).await;
                let result = result.map_err(|cause| server.cannot("call", cause))?;
                let is_error = result.is_error == Some(true);
                let text = server.keys.hide(&text_of(result));
                if is_error { Err(text.into()) } else { Ok(text) }
            }
        };
        Tool::from_spec(spec, call).timeout(CALL_TIMEOUT)
    }
}

impl Server {
    fn cannot(&self, what: &str, cause: impl fmt::Display) -> McpError {
        let cause = self.secrets.quote(&cause.to_string());
        McpError(format!("cannot {what} the MCP server {}: {cause}", self.name))
    }

    async fn in_time<T>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T, impl fmt::Display>>,
    ) -> Result<T, McpError> {
        let ended = tokio::time::timeout(SETUP_TIMEOUT, work).await;
        let silent = |_| self.cannot(what, format_args!("no answer in {SETUP_TIMEOUT:?}"));
        ended.map_err(silent)?.map_err(|cause| self.cannot(what, cause))
    }
}

fn narrow_environment(command: &mut Command) {
    let given = command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into)));
    let given: Vec<(OsString, Option<OsString>)> = given.collect();
    let inherited = INHERITED.split_whitespace().map(|name| (name.into(), env::var_os(name)));
    command.env_clear();
    for (name, value) in inherited.chain(given) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

fn header_map(headers: &[(&str, &str)]) -> Result<HeaderMap, McpError> {
    let header = |&(name, value): &(&str, &str)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            parsed.ok_or_else(|| McpError(format!("the header {name:?} is malformed")))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    headers.iter().map(header).collect()
}

/// Messages hold only text, so the model is told of anything else.
fn text_of(result: CallToolResult) -> String {
    if let (Some(value), []) = (result.structured_content, &result.content[..]) {
        return value.to_string();
    }
    let blocks = result.content.into_iter().map(|block| match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => format!("[a link to {}]", link.uri),
        ContentBlock::Image(image) => format!("[an {} is left out]", image.mime_type),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a binary resource is left out]".to_owned(),
        },
        _ => "[content that is not text is left out]".to_owned(),
    });
    blocks.collect::<Vec<_>>().join("\n")
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mcp").field(&self.0.server.name).finish()
    }
}

impl fmt::Display for McpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for McpError {}
