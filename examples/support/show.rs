//! A run's events on a terminal.

use agentflow::{RunStream, agent::AgentEvent, prelude::*};
use std::io::{Write, stdout};

/// Prints the graph's own replies as they are written, and the calls of all its agents to standard
/// error. Gives the final state.
pub async fn show<S: State>(mut events: RunStream<S>) -> Result<S> {
    while let Some(event) = events.next().await {
        let event = event?;
        let subgraph = event.origin().and_then(|origin| origin.path.last());
        let who = subgraph.map(|it| format!("{}: ", it.key)).unwrap_or_default();
        match AgentEvent::of(&event) {
            Some(AgentEvent::Text { text, .. }) if subgraph.is_none() => {
                write!(stdout(), "{}", printable(&text))?;
                stdout().flush()?;
            }
            Some(AgentEvent::ToolCall { call, .. }) => {
                eprintln!("[{who}{} {}]", printable(&call.name), printable(&call.arguments));
            }
            _ => {}
        }
        if let Event::Done(state) = event {
            writeln!(stdout())?;
            return Ok(state);
        }
    }
    Err("the run has paused".into())
}

/// A model may repeat what a file says, and a terminal obeys escape sequences.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "")
}
