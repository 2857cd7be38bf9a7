use crate::*;
use agentflow::testing::Faulty;

async fn ask(_: &Chat, cx: &Cx) -> Result<Update![Chat: said]> {
    Ok(Chat::update().said(cx.interrupt::<String>("next", &()).await?))
}

async fn nest(_: &Chat, cx: &Cx) -> Result<Sees> {
    saw(cx.subgraph("loop", Loop::new(cx.deps().clone()), Chat::default()).await?.said)
}

graph! { Loop<Chat, Probe> { START -> ask; ask -> if state.said == "bye" { END } else { ask }; } }
graph! { Parent<Chat, Probe> { START -> nest -> END; } }

/// The most bytes that a snapshot reads, over `calls` edits or answers within one step.
async fn most_read(calls: usize, is_edited: bool) -> usize {
    let storage = Faulty::new(Memory::new());
    let thread = Parent::new(Probe::default()).checkpointer(storage.clone()).thread("t");
    let (mut question, mut most) = (asked(thread.run(say("")).await), 0);
    for call in 0..calls {
        let text = format!("{call:05000}");
        if is_edited {
            thread.update(say(&text)).await.unwrap();
        } else {
            question = asked(thread.answer(&question, text).await);
        }
        storage.take_calls();
        now(&thread).await;
        most = most.max(storage.bytes_read());
    }
    most
}

#[tokio::test]
async fn a_long_step_is_not_read_from_its_start() {
    for is_edited in [true, false] {
        let (few, many) = (most_read(30, is_edited).await, most_read(300, is_edited).await);
        assert!(few > 5000 && many < 2 * few, "edited: {is_edited}, {few} and {many} bytes");
    }
}
