//! Tools that use their context, and tools in a loop of the user's own.

use crate::*;
use agentflow::agent::{ModelError, ModelErrorKind, ModelExt};
use std::time::Duration;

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
    let (cx, mut keys) = (Ctx::test(()), std::collections::HashSet::new());
    for word in ["a", "b", "a"] {
        // Some servers number each reply's calls from zero.
        let call = ToolCall { id: "call_0".into(), ..call("charge", word) };
        let text = tool.call(&call, &cx).await.unwrap().text;
        assert!(keys.insert(text.strip_prefix(word).unwrap().to_owned()));
    }
    assert_eq!(cx.emitted().len(), 3);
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

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_may_ask_from_a_task_that_it_spawns() {
    let ask = Tool::with_context("ask", "", async |_: Word, cx| {
        Ok(tokio::spawn(async move { cx.interrupt::<String>("name", "?").await }).await??)
    });
    let model = ScriptedModel::new().then(calling([call("ask", "")])).say("done");
    let thread = on_thread(Agent::new(model.clone()).tool(ask));
    let pause = thread.run(Conversation::say("go")).await.unwrap().paused().unwrap();
    thread.answer(&pause.questions[0].id, "Ada").await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), ["Ada"]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_trips_no_tools_timeout_and_a_context_that_is_kept_does_nothing() {
    let (keep, mut kept) = tokio::sync::mpsc::unbounded_channel();
    let chatter = Tool::with_context("chatter", "", async move |_: Word, cx| {
        for token in 0..100 {
            cx.emit(&token).await;
        }
        keep.send(cx).map_err(|_| "nobody keeps it")?;
        Ok("said")
    });
    let model = ScriptedModel::new().then(calling([call("chatter", "")])).say("done");
    let agent = Agent::new(model.clone()).tool(chatter.timeout(Duration::from_secs(5)));
    let run = on_thread(agent).run(Conversation::say("go"));
    let mut events = run.stream(StreamMode::CUSTOM).await.unwrap();
    while events.next().await.is_some() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(last_sent(&model), ["said"]);

    let cx = kept.recv().await.unwrap();
    for token in 0..100 {
        tokio::time::timeout(Duration::from_secs(1), cx.emit(&token)).await.unwrap();
    }
    let error = cx.once::<()>("late", async { panic!("the effect ran") }).await.unwrap_err();
    assert!(error.to_string().contains("the run is over"), "{error}");
}
