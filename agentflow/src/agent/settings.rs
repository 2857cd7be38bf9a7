use super::{Message, Model, Request, Tool, ToolSpec, history::recent_with};
use std::{fmt, sync::Arc};

/// The deps of a [`ToolLoop`](super::ToolLoop): a model, its instructions and tools, and limits.
#[derive(Clone)]
#[must_use]
pub struct Agent {
    pub(super) model: Arc<dyn Model>,
    pub(super) max_turns: u32,
    max_history: usize,
    instructions: Option<String>,
    tools: Vec<Tool>,
    specs: Vec<ToolSpec>,
    /// The first thing wrong with the tools, which fails a run before the model is asked.
    mistake: Option<String>,
}

impl Agent {
    /// An agent with no instructions and no tools.
    pub fn new(model: impl Model + 'static) -> Self {
        Self {
            model: Arc::new(model),
            max_turns: 25,
            max_history: 400_000,
            instructions: None,
            tools: Vec::new(),
            specs: Vec::new(),
            mistake: None,
        }
    }

    /// Sets the instructions. They go with each request, and are not stored.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// Adds a tool. A run fails at once if a name is taken twice, or is one that providers refuse.
    pub fn tool(mut self, tool: Tool) -> Self {
        let twice = || format!("two tools are named `{}`; use `Tool::renamed`", tool.name());
        let mistake = tool.spec().check().err().or(self.find(tool.name()).ok().map(|_| twice()));
        self.mistake = self.mistake.or(mistake);
        self.specs.push(tool.spec().clone());
        self.tools.push(tool);
        self
    }

    /// Adds several tools.
    pub fn tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        tools.into_iter().fold(self, Self::tool)
    }

    /// Sets how often the model may reply in one run: 25 by default, and at least once. A turn takes
    /// two steps, so past 500 raise the run's `step_limit` too.
    pub fn max_turns(self, turns: u32) -> Self {
        Self { max_turns: turns, ..self }
    }

    /// Sets how many bytes of history the model is sent, as [`recent`](super::recent) counts them. The default is
    /// 400,000, or about 100,000 tokens of English.
    pub fn max_history(self, bytes: usize) -> Self {
        Self { max_history: bytes, ..self }
    }

    pub(super) fn request<'a>(
        &'a self,
        messages: &'a [Message],
        late: &[Message],
    ) -> Result<Request<'a>, &'a str> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake);
        }
        let history = recent_with(messages, late, self.max_history);
        let mut request = Request::new(history).tools(&self.specs);
        if request.messages.is_empty() {
            return Err("the conversation has no message to reply to");
        }
        request.system = self.instructions.as_deref().map(Into::into);
        Ok(request)
    }

    /// The tool, or what to tell a model that made its name up.
    pub(super) fn find(&self, name: &str) -> Result<&Tool, String> {
        self.tools.iter().find(|tool| tool.name() == name).ok_or_else(|| {
            let names: Vec<&str> = self.tools.iter().map(Tool::name).collect();
            format!("there is no tool of this name; the tools are: [{}]", names.join(", "))
        })
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("tools", &self.tools).finish_non_exhaustive()
    }
}
