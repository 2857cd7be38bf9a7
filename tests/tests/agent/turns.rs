use crate::*;
use agentflow::agent::{Finish, ModelError, ModelErrorKind, Usage};
use std::time::Duration;

fn go() -> Conversation {
    Conversation::new([Message::user("go")])
}

#[tokio::test]
async fn a_round_trip_streams_its_events_and_counts_its_usage() {
    let usage = Usage::new(5, 1);
    let model = ScriptedModel::new()
        .then(calling([call("echo", "tide")]).with_usage(usage))
        .then(Reply::new("It said tide.").with_usage(usage));
    let agent = Agent::new(model.clone()).instructions("Be brief.");
    let thread = on_thread(agent.tool(marking("echo", &Probe::default())));
    let mut events = thread.run(Conversation::say("go")).stream(StreamMode::CUSTOM).await.unwrap();
    let mut seen = Vec::new();
    while let Some(event) = events.next().await {
        seen.extend(AgentEvent::of(&event.unwrap()).map(|event| match event {
            AgentEvent::Text { text, .. } => text,
            AgentEvent::ToolCall { call, .. } => format!("<{}>", call.name),
            AgentEvent::ToolResult { result } => format!("[{}]", result.text),
            _ => "|".to_owned(),
        }));
    }
    assert_eq!(seen, ["<echo>", "|", "[echo tide]", "It ", "said ", "tide.", "|"]);

    let state = thread.snapshot().await.unwrap().unwrap().state;
    assert_eq!(state.final_reply().unwrap().text, "It said tide.");
    assert_eq!((state.turns, state.usage), (2, usage + usage));
    let request = &model.requests()[1];
    assert_eq!(request.system.as_deref(), Some("Be brief."));
    assert_eq!(
        json!(request.tools[0].parameters)["properties"]["word"]["description"],
        "Any word."
    );
    assert_eq!(last_sent(&model), ["echo tide"]);
}

#[tokio::test]
async fn calls_run_at_once_and_their_results_keep_their_order() {
    let probe = Probe::default();
    let watched = probe.clone();
    let patient = Tool::new("patient", "", move |_: Word| {
        let probe = watched.clone();
        async move {
            probe.after("quick b").await;
            Ok(json!({ "waited": true }))
        }
    });
    let calls = calling([call("patient", "a"), call("quick", "b")]);
    let model = ScriptedModel::new().then(calls).say("done");
    let agent = Agent::new(model.clone()).tools([patient, marking("quick", &probe)]);
    ToolLoop::new(agent).run(go()).await.unwrap();
    assert_eq!(last_sent(&model), [r#"{"waited":true}"#, "quick b"]);
}

#[tokio::test(start_paused = true)]
async fn whatever_goes_wrong_with_a_call_is_its_result() {
    async fn moody(Word { word }: Word) -> Result<String> {
        match word.as_str() {
            "fail" => Err("the disk is full".into()),
            "panic" => panic!("on purpose"),
            "hang" => std::future::pending().await,
            _ => Ok("é".repeat(100)),
        }
    }
    let calls = calling([
        ToolCall::new("moody", r#"{"word": "#),
        ToolCall::new("moody", ""),
        call("made_up", "x"),
        call("moody", "fail"),
        call("moody", "panic"),
        call("moody", "hang"),
        call("moody", "ramble"),
    ]);
    let model = ScriptedModel::new().then(calls).say("sorry");
    let tool = Tool::new("moody", "", moody).timeout(Duration::from_secs(9)).max_output(101);
    let state = ToolLoop::new(Agent::new(model.clone()).tool(tool)).run(go()).await.unwrap();

    let expected = [
        "do not fit the tool's schema: EOF",
        "missing field `word`",
        "the tools are: [moody]",
        "the disk is full",
        "the tool panicked",
        "cancelled after 9s",
        "é\n[cut: 100 more bytes]",
    ];
    for (sent, expected) in last_sent(&model).iter().zip(expected) {
        assert!(sent.contains(expected), "{sent:?} lacks {expected:?}");
    }
    let failed: Vec<bool> = results(&state.messages).iter().map(|it| it.is_error).collect();
    assert_eq!(failed, [true, true, true, true, true, true, false]);
}

#[tokio::test]
async fn calls_with_one_id_or_none_each_get_a_result() {
    let with_id = |id: &str, word| ToolCall { id: id.to_owned(), ..call("echo", word) };
    let model = ScriptedModel::new()
        .then(calling([with_id("0", "a"), with_id("0", "b"), with_id("", "c")]))
        .then(calling([with_id("0", "d")]))
        .say("done");
    let agent = Agent::new(model.clone()).tool(marking("echo", &Probe::default()));
    let state = ToolLoop::new(agent).run(go()).await.unwrap();
    assert_eq!(last_sent(&model), ["echo a", "echo b", "echo c", "echo d"]);
    let ids = results(&state.messages).into_iter().map(|it| it.call).filter(|id| !id.is_empty());
    assert_eq!(ids.collect::<std::collections::HashSet<_>>().len(), 4);
}

#[tokio::test]
async fn a_call_in_a_reply_that_ran_out_of_tokens_does_not_run() {
    let (probe, mut cut) = (Probe::default(), calling([call("echo", "a")]));
    cut.finish = Finish::Length;
    let model = ScriptedModel::new().then(cut).say("done");
    ToolLoop::new(Agent::new(model.clone()).tool(marking("echo", &probe))).run(go()).await.unwrap();
    assert!(last_sent(&model)[0].contains("cut off"));
    assert!(probe.marks().is_empty());
}

#[tokio::test]
async fn the_turn_budget_ends_a_run_with_every_call_answered_and_is_new_each_run() {
    let model = (0..4).fold(ScriptedModel::new(), |it, _| it.then(calling([call("echo", "a")])));
    let agent = Agent::new(model.say("done")).tool(marking("echo", &Probe::default()));
    let thread = on_thread(agent.max_turns(3));
    let state = thread.run(Conversation::say("go")).await.unwrap().done().unwrap();
    assert_eq!((state.turns, state.final_reply(), results(&state.messages).len()), (3, None, 3));

    let state = thread.run(Conversation::say("go on")).await.unwrap().done().unwrap();
    assert_eq!((state.turns, state.final_reply().unwrap().text.as_str()), (2, "done"));
}

#[tokio::test]
async fn the_turn_budget_is_new_each_run_in_memory_too() {
    let round = |model: ScriptedModel| model.then(calling([call("echo", "a")])).say("done");
    let agent = Agent::new(round(round(ScriptedModel::new()))).max_turns(2);
    let graph = ToolLoop::new(agent.tool(marking("echo", &Probe::default())));
    let mut state = graph.run(go()).await.unwrap();
    state.messages.push(Message::user("again"));
    let state = graph.run(state).await.unwrap();
    assert_eq!((state.turns, state.final_reply().is_some()), (2, true));
}

#[tokio::test]
async fn a_tool_that_takes_nothing_takes_null_and_its_numbers_are_sent_as_they_are() {
    #[derive(Deserialize, JsonSchema)]
    struct Nothing {}
    let price = Tool::new("price", "", |_: Nothing| async { Ok((19.99_f32, u128::MAX)) });
    let model = ScriptedModel::new().call("price", ()).say("done");
    ToolLoop::new(Agent::new(model.clone()).tool(price)).run(go()).await.unwrap();
    assert_eq!(last_sent(&model), [format!("[19.99,{}]", u128::MAX)]);
}

#[tokio::test]
async fn a_models_failure_fails_the_step_and_a_resume_runs_no_tool_again() {
    let probe = Probe::default();
    let down = ModelError::new(ModelErrorKind::Server, "down");
    let model = ScriptedModel::new().then(calling([call("echo", "a")])).fail(down.clone());
    let thread = on_thread(Agent::new(model.say("done")).tool(marking("echo", &probe)));
    let error = thread.run(Conversation::say("go")).await.unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&down));
    assert!(thread.resume().await.unwrap().done().unwrap().final_reply().is_some());
    assert_eq!(probe.marks(), ["echo a"]);
}

#[tokio::test]
async fn a_mistake_in_the_tools_is_named_before_the_model_is_asked() {
    let echo = || marking("echo", &Probe::default());
    let bare = Tool::new("bare", "", |word: String| async { Ok(word) });
    for (tools, expected) in [
        (vec![echo(), echo()], "two tools are named `echo`"),
        (vec![echo().renamed("an echo")], "\"an echo\" is not 1 to 64 letters"),
        (vec![bare], "`bare` must take a struct"),
    ] {
        let model = ScriptedModel::new().say("unused");
        let error = ToolLoop::new(Agent::new(model.clone()).tools(tools)).run(go()).await;
        let error = error.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert!(model.requests().is_empty());
    }
}
