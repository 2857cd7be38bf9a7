//! A request in genai's terms.

use super::{
    Provider, RemoteModel,
    thoughts::{Thought, Thoughts},
};
use crate::agent::{Message, Reply, Request, ToolResult, ToolSpec};
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        self, ChatMessage, ChatOptions, ChatRequest, ChatRole, ContentPart, JsonSpec,
        MessageContent, ReasoningEffort, ToolResponse,
    },
    resolver::{AuthData, Endpoint},
};
use serde_json::{Map, Value, json};

/// For Anthropic, genai swaps a tool of the first name for the provider's own search.
pub(super) const SEARCH: (&str, &str) = ("web_search", "web_search__tool");

impl RemoteModel {
    pub(super) fn target(&self, request: &Request<'_>) -> ServiceTarget {
        let (adapter, suffix) = match self.provider {
            Provider::OpenAi => (AdapterKind::OpenAI, ""),
            Provider::Anthropic => (AdapterKind::Anthropic, ""),
            // genai drops a schema in Ollama's own format.
            Provider::Ollama if request.format.is_some() => (AdapterKind::OpenAI, "v1/"),
            Provider::Ollama => (AdapterKind::Ollama, ""),
        };
        // genai would read `qwen3-max` as `qwen3` at the most effort. `options` restores the name.
        let name = match ReasoningEffort::from_model_name(&self.name) {
            (Some(_), _) if adapter != AdapterKind::Ollama => format!("{}.", self.name),
            _ => self.name.clone(),
        };
        ServiceTarget {
            endpoint: Endpoint::from_owned(format!("{}{suffix}", self.url)),
            // genai insists on a key, which a server that needs none ignores.
            auth: AuthData::from_single(self.key.as_deref().unwrap_or("none")),
            model: ModelIden::new(adapter, name),
        }
    }

    pub(super) fn options(&self, request: &Request<'_>) -> ChatOptions {
        let options = self.options.clone().with_extra_body(json!({ "model": self.name }));
        // Calls in OpenAI's format are overheard instead.
        let is_openai = self.target(request).model.adapter_kind == AdapterKind::OpenAI;
        let options = options.with_capture_tool_calls(!is_openai);
        match &request.format {
            Some(schema) => options.with_response_format(JsonSpec::new("reply", schema.0.clone())),
            None => options,
        }
    }

    pub(super) fn chat(&self, request: &Request<'_>) -> ChatRequest {
        let mut messages: Vec<ChatMessage> = Vec::with_capacity(request.messages.len());
        for message in request.messages.iter() {
            match message {
                Message::System { text } => messages.push(ChatMessage::system(text)),
                Message::User { text } => messages.push(ChatMessage::user(text)),
                Message::Assistant(reply) => messages.extend(self.reply(reply)),
                Message::Tool(result) => match messages.last_mut() {
                    // Anthropic wants a reply's results in one message, and Ollama one in each.
                    Some(last) if last.role == ChatRole::Tool && self.is_anthropic() => {
                        last.content.push(self.response(result));
                    }
                    _ => messages.push(self.response(result).into()),
                },
            }
        }
        let mut chat = ChatRequest::new(messages);
        chat.system = request.system.as_deref().map(str::to_owned);
        if !request.tools.is_empty() {
            chat.tools = Some(request.tools.iter().map(|spec| self.tool(spec)).collect());
        }
        chat
    }

    fn reply(&self, reply: &Reply) -> Option<ChatMessage> {
        let thoughts = serde_json::from_str::<Thoughts>(&reply.thoughts).ok();
        let own = thoughts.filter(|thoughts| thoughts.model == self.identity());
        let mut parts: Vec<_> =
            own.into_iter().flat_map(|it| it.parts).map(Thought::into_part).collect();
        // Anthropic refuses blank text.
        if !reply.text.trim().is_empty() {
            parts.push(ContentPart::Text(reply.text.clone()));
        }
        parts.extend(reply.calls.iter().map(|call| {
            // Servers refuse a history with malformed arguments. The result tells the model of them.
            let arguments: Map<_, _> = serde_json::from_str(&call.arguments).unwrap_or_default();
            ContentPart::ToolCall(chat::ToolCall {
                call_id: self.call_id(&call.id),
                fn_name: self.tool_name(&call.name).to_owned(),
                fn_arguments: Value::Object(arguments),
                thought_signatures: None,
            })
        }));
        (!parts.is_empty()).then(|| ChatMessage::assistant(MessageContent::from_parts(parts)))
    }

    fn tool(&self, spec: &ToolSpec) -> chat::Tool {
        let mut schema = spec.parameters.0.clone();
        if let Some(schema) = schema.as_object_mut() {
            // OpenAI wants it even for a tool that takes nothing.
            schema.entry("properties").or_insert_with(|| json!({}));
        }
        let name = self.tool_name(&spec.name);
        chat::Tool::new(name).with_description(&spec.description).with_schema(schema)
    }

    fn tool_name<'a>(&self, name: &'a str) -> &'a str {
        if self.is_anthropic() && name == SEARCH.0 { SEARCH.1 } else { name }
    }

    /// Anthropic refuses ids that other providers give, such as `functions.search:0`.
    fn call_id(&self, id: &str) -> String {
        id.replace(|letter| self.is_anthropic() && !ToolSpec::fits_a_name(letter), "_")
    }

    fn response(&self, result: &ToolResult) -> ToolResponse {
        let mark = if result.is_error { "Error: " } else { "" };
        ToolResponse::new(self.call_id(&result.call), format!("{mark}{}", result.text))
    }

    pub(super) fn is_anthropic(&self) -> bool {
        self.provider == Provider::Anthropic
    }

    pub(super) fn identity(&self) -> String {
        format!("{:?}/{}", self.provider, self.name)
    }
}
