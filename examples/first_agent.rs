//! A durable, streaming agent with a tool. Run it twice: it remembers.

use agentflow::{agent::*, checkpoint::Sqlite, prelude::*};

#[derive(Deserialize, schemars::JsonSchema)]
struct Text {
    /// The text whose words to count.
    text: String,
}

async fn count_words(Text { text }: Text) -> Result<usize> {
    Ok(text.split_whitespace().count())
}

#[tokio::main]
async fn main() -> Result<()> {
    let question = std::env::args().nth(1).ok_or("ask a question, after `ollama pull qwen3`")?;
    let model = Provider::Ollama.model("qwen3").build()?;
    let agent = Agent::new(model).tool(Tool::new("count_words", "Counts words.", count_words));
    let thread = ToolLoop::new(agent).checkpointer(Sqlite::open("chat.db").await?).thread("chat");

    // `superseding` drops a turn that failed last time. `resume` would finish it.
    let run = thread.run(Conversation::say(question)).superseding();
    let mut events = run.stream(StreamMode::CUSTOM).await?;
    while let Some(event) = events.next().await {
        if let Some(AgentEvent::Text { text, .. }) = AgentEvent::of(&event?) {
            print!("{text}");
        }
    }
    Ok(())
}
