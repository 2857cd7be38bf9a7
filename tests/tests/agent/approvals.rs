use crate::*;
use agentflow::{Question, Thread, agent::Approval};

/// A thread that has run `look`, and waits to hear whether it may `pay` for each word.
async fn waiting(words: &[&str]) -> (Thread<ToolLoop>, Vec<Question>, ScriptedModel, Probe) {
    let probe = Probe::default();
    let calls = words.iter().map(|word| call("pay", word)).chain([call("look", "up")]);
    let model = ScriptedModel::new().then(calling(calls)).say("done");
    let tools = [marking("pay", &probe).needs_approval(), marking("look", &probe)];
    let thread = on_thread(Agent::new(model.clone()).tools(tools));
    let pause = thread.run(Conversation::say("go")).await.unwrap().paused().unwrap();
    assert_eq!(probe.marks(), ["look up"]);
    (thread, pause.questions, model, probe)
}

#[tokio::test]
async fn each_call_is_approved_or_refused_on_its_own() {
    let (thread, questions, model, probe) = waiting(&["a", "b", "c"]).await;
    let shown: ToolCall = questions[1].payload.decode().unwrap();
    assert_eq!(questions[1].key, Approval::KEY);
    assert_eq!((shown.name.as_str(), shown.arguments.as_str()), ("pay", r#"{"word":"b"}"#));

    thread.answer(&questions[1].id, true).await.unwrap().paused().unwrap();
    thread.answer(&questions[0].id, false).await.unwrap().paused().unwrap();
    thread.answer(&questions[2].id, Approval::refuse("too dear")).await.unwrap().done().unwrap();
    let refused = "the user refused this call";
    assert_eq!(last_sent(&model), [refused, "pay b", &format!("{refused}: too dear"), "look up"]);
    assert_eq!(probe.marks(), ["look up", "pay b"]);
}

#[tokio::test]
async fn an_answer_of_another_type_approves_nothing() {
    let (thread, questions, _, probe) = waiting(&["a"]).await;
    let error = thread.answer(&questions[0].id, "no").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WrongType);
    assert_eq!(probe.marks(), ["look up"]);
}

#[tokio::test]
async fn nobody_is_asked_about_a_malformed_call() {
    let model = ScriptedModel::new().call("pay", json!({ "word": 1 })).say("done");
    let pay = marking("pay", &Probe::default()).needs_approval();
    let outcome = on_thread(Agent::new(model).tool(pay)).run(Conversation::say("go")).await;
    assert!(results(&outcome.unwrap().done().unwrap().messages)[0].is_error);
}

#[tokio::test]
async fn the_calls_of_an_abandoned_turn_get_results() {
    let (thread, _, model, probe) = waiting(&["a"]).await;
    thread.abandon().await.unwrap();
    thread.run(Conversation::say("never mind")).await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), [interrupted::NOT_RUN, "look up"]);
    assert_eq!(model.requests()[1].messages.last(), Some(&Message::user("never mind")));
    assert_eq!(probe.marks(), ["look up"]);
}

#[tokio::test]
async fn an_edit_in_mid_turn_runs_no_tool_again_and_parts_no_call_from_its_result() {
    let (thread, questions, model, probe) = waiting(&["a"]).await;
    thread.update(Conversation::say("and hurry")).await.unwrap();
    thread.answer(&questions[0].id, true).await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), ["pay a", "look up"]);
    assert_eq!(probe.marks(), ["look up", "pay a"]);
}

#[tokio::test]
async fn a_result_given_by_an_edit_stands_in_for_the_tool() {
    let (thread, questions, model, probe) = waiting(&["a"]).await;
    let call: ToolCall = questions[0].payload.decode().unwrap();
    let edit = Conversation::update().messages([call.succeeded("paid in cash").into()]);
    thread.update(edit).await.unwrap();
    thread.resume().await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), ["paid in cash", "look up"]);
    assert_eq!(probe.marks(), ["look up"]);
}

/// Middleware. A tool is not given its call, so it makes one up.
fn wrapped(tool: Tool) -> Tool {
    Tool::from_spec(tool.spec().clone(), async move |arguments: serde_json::Value, cx: Ctx| {
        let call = ToolCall::new(tool.name(), arguments.to_string());
        let result = tool.call(&call, &cx).await?;
        assert_eq!(result.call, call.id);
        Ok(result.text)
    })
}

#[tokio::test]
async fn a_wrapped_tool_settles_with_one_approval_for_each_call() {
    let probe = Probe::default();
    let pay = wrapped(wrapped(marking("pay", &probe).needs_approval()));
    let model = ScriptedModel::new().then(calling([call("pay", "a"), call("pay", "a")])).say("ok");
    let thread = on_thread(Agent::new(model.clone()).tool(pay));
    let pause = thread.run(Conversation::say("go")).await.unwrap().paused().unwrap();
    thread.answer(&pause.questions[0].id, true).await.unwrap().paused().unwrap();
    thread.answer(&pause.questions[1].id, false).await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), ["pay a", "the user refused this call"]);
    assert_eq!(probe.marks(), ["pay a"]);
}

#[derive(State, Clone, Debug, Default, Serialize, Deserialize)]
struct Errand {
    outcome: String,
}

async fn delegate(_: &Errand, cx: &Ctx<ToolLoop>) -> Result<ErrandUpdate> {
    let task = Conversation::new([Message::user("pay")]);
    let done = cx.subgraph("clerk", cx.deps().clone(), task).await?;
    Ok(Errand::update().outcome(&done.final_reply().ok_or("out of turns")?.text[..]))
}

graph! {
    Office<Errand, ToolLoop> {
        START -> delegate;
        #[subgraph(ToolLoop)]
        delegate -> END;
    }
}

#[tokio::test]
async fn as_a_subgraph_it_asks_and_streams_through_its_parent() {
    let model = ScriptedModel::new().then(calling([call("pay", "a")])).say("paid");
    let agent = Agent::new(model).tool(marking("pay", &Probe::default()).needs_approval());
    let thread = Office::new(ToolLoop::new(agent)).checkpointer(Memory::new()).thread("errand");
    let pause = thread.run(Errand::update()).await.unwrap().paused().unwrap();

    let answering = thread.answer(&pause.questions[0].id, true);
    let (mut events, mut said) = (answering.stream(StreamMode::CUSTOM).await.unwrap(), Vec::new());
    while let Some(event) = events.next().await {
        let event = event.unwrap();
        if let Some(AgentEvent::Text { text, .. }) = AgentEvent::of(&event) {
            said.push(format!("{}: {text}", event.origin().unwrap().path[0].key));
        }
    }
    assert_eq!(said, ["clerk: paid"]);
    assert_eq!(thread.snapshot().await.unwrap().unwrap().state.outcome, "paid");
}
