//! Tools that use their context, and tools in a loop of the user's own.

use crate::*;
use agentflow::agent::{ModelError, ModelErrorKind, ModelExt};

#[tokio::test]
async fn an_agent_as_a_tool_is_durable_and_its_approvals_surface() {
    let probe = Probe::default();
    let inner = ScriptedModel::new().call("pay", json!({ "word": "rent" })).say("paid");
    let clerk =
        ToolLoop::new(Agent::new(inner.clone()).tool(marking("pay", &probe).needs_approval()));
    let delegate = Tool::with_context("clerk", "", async move |Word { word }, cx| {
        let done = cx.subgraph("clerk", &clerk, Conversation::say(word)).await?;
        Ok(done.final_reply().ok_or("out of turns")?.text.clone())
    });
    let outer = ScriptedModel::new().call("clerk", json!({ "word": "pay it" })).say("done");
    let thread = on_thread(Agent::new(outer.clone()).tool(delegate));

    let pause = thread.run(Conversation::say("go")).await.unwrap().paused().unwrap();
    assert!(pause.questions[0].path == ["clerk"] && probe.marks().is_empty());
    thread.answer(&pause.questions[0].id, true).await.unwrap().done().unwrap();
    assert_eq!((last_sent(&outer), probe.marks()), (vec!["paid".into()], vec!["pay rent".into()]));
    assert_eq!(inner.requests().len(), 2);
}

#[tokio::test]
async fn two_calls_from_one_node_have_their_own_keys_and_effects() {
    let tool = Tool::with_context("charge", "", async |Word { word }, cx| {
        cx.emit(&word).await;
        let word = cx.once("charge", async { Ok(word) }).await?;
        Ok(format!("{word} {}", cx.idempotency_key("charge")))
    });
    let (cx, calls) = (Ctx::test(()), [call("charge", "a"), call("charge", "b")]);
    let mut texts = Vec::new();
    for call in [&calls[0], &calls[1], &calls[0]] {
        texts.push(tool.call(call, &cx).await.unwrap().text);
    }
    assert!(texts[1].starts_with("b ") && texts[0][2..] != texts[1][2..], "{texts:?}");
    assert_eq!((&texts[2], cx.emitted().len()), (&texts[0], 2));
}

#[tokio::test]
async fn a_loop_of_ones_own_asks_for_approval_too() {
    let (probe, cx) = (Probe::default(), Ctx::test(()));
    let error = marking("pay", &probe).needs_approval().call(&call("pay", "a"), &cx).await;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Paused);
    assert!(cx.questions().len() == 1 && probe.marks().is_empty());
}

async fn chat(
    _: &Conversation,
    cx: &Ctx<ScriptedModel>,
) -> anyhow::Result<Update![Conversation: messages]> {
    Ok(Conversation::update().push_messages(cx.deps().reply("Hi.").await?))
}

graph! {
    Insisting<Conversation, ScriptedModel> {
        START -> chat;
        #[retry(1)]
        chat -> END;
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_is_not_tried_again_after_a_refusal_that_would_only_repeat() {
    for (kind, requests) in [(ModelErrorKind::Unauthorized, 1), (ModelErrorKind::Malformed, 2)] {
        let model = ScriptedModel::new().fail(ModelError::new(kind, "no")).say("Hello.");
        let ended = Insisting::new(model.clone()).run(Conversation::default()).await;
        assert_eq!(model.requests().len(), requests);
        let message = ended.err().map(|error| error.to_string());
        assert_eq!(message.as_deref(), (requests == 1).then_some("step 1, node `chat`: no"));
    }
}
