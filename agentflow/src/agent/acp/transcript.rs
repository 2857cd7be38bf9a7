//! The protocol's updates as messages, and as the events that a model and its tools would emit.

use super::{Action, PermissionRequest, Report, connection::Ending};
use crate::{
    Ctx,
    agent::{AgentEvent, Message, Reply, ToolCall, ToolResult, Usage},
};
use agent_client_protocol::v1::schema as wire;
use indexmap::IndexMap;
use serde_json::{Value, json};

pub(super) struct Transcript {
    /// The reply that is being written. A result ends it.
    open: Reply,
    ended: Vec<Reply>,
    calls: IndexMap<wire::ToolCallId, Call>,
    events: Vec<AgentEvent>,
}

/// A call, which the agent describes bit by bit.
struct Call {
    known: wire::ToolCall,
    announced: bool,
    result: Option<ToolResult>,
}

impl Default for Transcript {
    fn default() -> Self {
        let (ended, calls, events) = Default::default();
        Self { open: Reply::new(""), ended, calls, events }
    }
}

impl Transcript {
    pub(super) fn hear(&mut self, update: wire::SessionUpdate) {
        let message = self.open.id.clone();
        match update {
            wire::SessionUpdate::AgentMessageChunk(chunk) => {
                let text = block_text(&chunk.content);
                self.open.text.push_str(&text);
                self.events.push(AgentEvent::Text { message, text });
            }
            wire::SessionUpdate::AgentThoughtChunk(chunk) => {
                let text = block_text(&chunk.content);
                self.events.push(AgentEvent::Reasoning { message, text });
            }
            wire::SessionUpdate::ToolCall(call) => self.follow(call.into()),
            wire::SessionUpdate::ToolCallUpdate(update) => self.follow(update),
            _ => {}
        }
    }

    /// All that is known of a call that the agent asks about. The request may give only its id.
    pub(super) fn request(&mut self, update: wire::ToolCallUpdate) -> PermissionRequest {
        let index = self.merge(update);
        self.announce(index);
        let known = &self.calls[index].known;
        let mut paths: Vec<_> = known.locations.iter().map(|place| place.path.clone()).collect();
        for content in &known.content {
            if let wire::ToolCallContent::Diff(diff) = content
                && !paths.contains(&diff.path)
            {
                paths.push(diff.path.clone());
            }
        }
        let (action, title) = (action(known.kind).0, known.title.clone());
        PermissionRequest { action, title, paths, call: tool_call(known) }
    }

    pub(super) fn close(&mut self, Ending { session, finish, usage }: Ending) -> Report {
        let text = self.open.text.clone();
        for index in 0..self.calls.len() {
            self.announce(index);
        }
        self.open.finish = finish;
        self.end_reply(usage);
        for index in 0..self.calls.len() {
            self.settle(index, |call, _| call.failed("the agent gave no result for this call"));
        }
        let mut messages = Vec::new();
        for mut reply in self.ended.drain(..).filter(|reply| !is_empty(reply)) {
            let mut results = Vec::new();
            for call in &mut reply.calls {
                let latest = &mut self.calls[&wire::ToolCallId::new(&*call.id)];
                *call = tool_call(&latest.known);
                results.extend(latest.result.take().map(Message::from));
            }
            messages.push(reply.into());
            messages.extend(results);
        }
        Report { text, messages, finish, usage, session }
    }

    /// Sends the events that have not been sent.
    pub(super) async fn emit<D>(&mut self, cx: Option<&Ctx<D>>) {
        for event in self.events.drain(..) {
            if let Some(cx) = cx {
                cx.emit(&event).await;
            }
        }
    }

    fn merge(&mut self, update: wire::ToolCallUpdate) -> usize {
        let entry = self.calls.entry(update.tool_call_id.clone());
        let index = entry.index();
        let known = wire::ToolCall::new(update.tool_call_id, "");
        entry.or_insert(Call { known, announced: false, result: None }).known.update(update.fields);
        index
    }

    fn follow(&mut self, update: wire::ToolCallUpdate) {
        use wire::ToolCallStatus::{Completed, Failed, Pending};
        let index = self.merge(update);
        let Call { known, result, .. } = &self.calls[index];
        let (status, settled) = (known.status, result.is_some());
        // An agent may name a call before its model has written the arguments.
        if status != Pending || arguments(known).is_some() {
            self.announce(index);
        }
        if matches!(status, Completed | Failed) && !settled {
            if !is_empty(&self.open) {
                self.end_reply(Usage::default());
            }
            self.settle(index, |call, known| match status {
                Completed => call.succeeded(output(known)),
                _ => call.failed(output(known)),
            });
        }
    }

    fn announce(&mut self, index: usize) {
        let Call { known, announced, .. } = &mut self.calls[index];
        if !std::mem::replace(announced, true) {
            let call = tool_call(known);
            self.open.calls.push(call.clone());
            self.events.push(AgentEvent::ToolCall { message: self.open.id.clone(), call });
        }
    }

    fn settle(&mut self, index: usize, with: impl FnOnce(ToolCall, &wire::ToolCall) -> ToolResult) {
        let Call { known, result, .. } = &mut self.calls[index];
        if result.is_none() {
            let result = result.insert(with(tool_call(known), known)).clone();
            self.events.push(AgentEvent::ToolResult { result });
        }
    }

    fn end_reply(&mut self, usage: Usage) {
        let reply = std::mem::replace(&mut self.open, Reply::new("")).with_usage(usage);
        self.events.push(AgentEvent::End { message: reply.id.clone(), usage });
        self.ended.push(reply);
    }
}

fn is_empty(reply: &Reply) -> bool {
    reply.text.is_empty() && reply.calls.is_empty()
}

/// The action, and the name of a tool that has none of its own.
fn action(kind: wire::ToolKind) -> (Action, &'static str) {
    match kind {
        wire::ToolKind::Read => (Action::Read, "read"),
        wire::ToolKind::Search => (Action::Search, "search"),
        wire::ToolKind::Edit => (Action::Edit, "edit"),
        wire::ToolKind::Move => (Action::Move, "move"),
        wire::ToolKind::Delete => (Action::Delete, "delete"),
        wire::ToolKind::Execute => (Action::Execute, "execute"),
        wire::ToolKind::Fetch => (Action::Fetch, "fetch"),
        wire::ToolKind::Think => (Action::Think, "think"),
        wire::ToolKind::SwitchMode => (Action::SwitchMode, "switch_mode"),
        _ => (Action::Other, "other"),
    }
}

fn arguments(call: &wire::ToolCall) -> Option<&Value> {
    call.raw_input.as_ref().filter(|input| !input.is_null() && **input != json!({}))
}

fn tool_call(call: &wire::ToolCall) -> ToolCall {
    let titled = || json!({ "title": call.title }).to_string();
    ToolCall {
        id: call.tool_call_id.to_string(),
        name: call.name.clone().unwrap_or_else(|| action(call.kind).1.to_owned()),
        arguments: arguments(call).map_or_else(titled, Value::to_string),
    }
}

fn output(call: &wire::ToolCall) -> String {
    let parts = call.content.iter().filter_map(|content| match content {
        wire::ToolCallContent::Content(content) => Some(block_text(&content.content)),
        wire::ToolCallContent::Diff(diff) => Some(format!("[change to {}]", diff.path.display())),
        _ => None,
    });
    match (parts.collect::<Vec<_>>().join("\n"), &call.raw_output) {
        (text, Some(Value::String(raw))) if text.is_empty() => raw.clone(),
        (text, Some(raw)) if text.is_empty() => raw.to_string(),
        (text, _) => text,
    }
}

fn block_text(block: &wire::ContentBlock) -> String {
    match block {
        wire::ContentBlock::Text(content) => content.text.clone(),
        wire::ContentBlock::ResourceLink(link) => link.uri.clone(),
        _ => "[content that is not text]".to_owned(),
    }
}
