//! What the model is told of calls whose turn was dropped.

use crate::*;
use agentflow::agent::{ModelError, ModelErrorKind, interrupted, recent};

pub const NOT_RUN: &str = "this call did not run, as its turn was interrupted";
const UNKNOWN: &str = "this call was abandoned, so it may or may not have run";

fn tools(probe: &Probe) -> [Tool; 3] {
    let began = probe.clone();
    let slow = Tool::new("slow", "", async move |_: Word| {
        began.mark("slow");
        std::future::pending::<Result<()>>().await
    });
    [marking("pay", probe), slow, marking("guarded", probe).needs_approval()]
}

/// A thread whose turn was dropped with one call finished and one running, and perhaps one asking.
async fn cut_short(
    then: impl FnOnce(ScriptedModel) -> ScriptedModel,
) -> (Thread<ToolLoop>, ScriptedModel, Probe) {
    // Longer than what an effect keeps of its part's names.
    let pay = ToolCall { id: "é".repeat(100), ..call("pay", "rent") };
    let calls = calling([pay, call("slow", ""), call("guarded", "")]);
    let (probe, model) = (Probe::default(), then(ScriptedModel::new().then(calls)));
    let thread = on_thread(Agent::new(model.clone()).tools(tools(&probe)));
    let mut events = thread.run(Conversation::say("go")).stream(StreamMode::CUSTOM).await.unwrap();
    let is_result = |event| matches!(AgentEvent::of(&event), Some(AgentEvent::ToolResult { .. }));
    while !is_result(events.next().await.unwrap().unwrap()) {}
    probe.after("slow").await;
    drop(events);
    // This waits for the dropped run to let go.
    thread.resume().submit().await.unwrap();
    while thread.update(Conversation::update()).await.is_err() {
        tokio::task::yield_now().await;
    }
    (thread, model, probe)
}

#[tokio::test]
async fn each_call_is_reported_as_it_went_and_the_same_at_every_later_turn() {
    let (thread, model, probe) = cut_short(|model| model.say("one").say("two")).await;
    for question in ["Did you pay?", "Sure?"] {
        let run = thread.run(Conversation::say(question)).abandoning();
        let state = run.await.unwrap().done().unwrap();
        assert_eq!(last_sent(&model), ["pay rent", UNKNOWN, NOT_RUN]);
        let sent = model.requests().pop().unwrap().messages;
        assert_eq!(sent.last(), Some(&Message::user(question)));
        assert_eq!(recent(&state.messages, usize::MAX).split_last().unwrap().1, &*sent);
    }
    assert_eq!((probe.count("pay rent"), probe.marks().len()), (1, 2));
}

#[tokio::test]
async fn a_result_outlasts_any_number_of_turns_that_fail() {
    let down = || ModelError::new(ModelErrorKind::Server, "down");
    let script = |model| (0..20).fold(model, |it: ScriptedModel, _| it.fail(down())).say("up");
    let (thread, model, _) = cut_short(script).await;
    while thread.run(Conversation::say("Well?")).abandoning().await.is_err() {}
    assert_eq!(model.requests().len(), 22);
    assert_eq!(last_sent(&model), ["pay rent", UNKNOWN, NOT_RUN]);
}

#[tokio::test]
async fn a_rewind_keeps_what_finished() {
    let (thread, model, _) = cut_short(|model| model.say("one")).await;
    thread.rewind(1).await.unwrap();
    thread.run(Conversation::say("Did you pay?")).superseding().await.unwrap();
    assert_eq!(last_sent(&model), ["pay rent", UNKNOWN, UNKNOWN]);
}

#[tokio::test]
async fn a_call_that_ran_on_another_branch_is_never_reported_as_not_run() {
    let rounds = [calling([call("pay", "a")]), calling([call("guarded", "b")])];
    let model = rounds.into_iter().fold(ScriptedModel::new(), ScriptedModel::then).say("ok");
    let thread = on_thread(Agent::new(model.clone()).tools(tools(&Probe::default())));
    thread.run(Conversation::say("go")).await.unwrap().paused().unwrap();
    thread.run(Conversation::say("Did you pay?")).from(1).await.unwrap();
    assert_eq!(last_sent(&model), [UNKNOWN]);
}

#[tokio::test]
async fn a_call_whose_step_never_began_is_reported_as_not_run() {
    let model = ScriptedModel::new().then(calling([call("pay", "a")])).say("ok");
    let thread = on_thread(Agent::new(model.clone()).tools(tools(&Probe::default())));
    let run = thread.run(Conversation::say("go"));
    run.pause_before([agentflow::agent::ToolLoopNode::Act]).await.unwrap().paused().unwrap();
    thread.run(Conversation::say("stop")).abandoning().await.unwrap();
    assert_eq!(last_sent(&model), [NOT_RUN]);
}

type Messages = Update![Conversation: messages];

async fn catch_up(state: &Conversation, cx: &Ctx<[Tool; 3]>) -> Result<Messages> {
    Ok(Conversation::update().messages(interrupted(&state.messages, OwnNode::Work, cx)))
}

async fn work(state: &Conversation, cx: &Ctx<[Tool; 3]>) -> Result<Messages> {
    let mut results = Vec::new();
    for call in state.messages.last().map_or(&[][..], Message::calls) {
        let tool = cx.deps().iter().find(|tool| tool.name() == call.name).ok_or("no such tool")?;
        results.push(tool.call(call, &cx.part(&["errand"])).await?.into());
    }
    Ok(Conversation::update().messages(results))
}

graph! {
    Own<Conversation, [Tool; 3]> {
        START -> catch_up -> work -> END;
    }
}

#[tokio::test]
async fn a_loop_of_ones_own_learns_the_same_in_a_line() {
    let thread = Own::new(tools(&Probe::default())).checkpointer(Memory::new()).thread("t");
    let reply = calling([call("pay", "a"), call("guarded", "b"), call("pay", "c")]);
    thread.run(Conversation::update().push_messages(reply)).await.unwrap().paused().unwrap();
    let state = thread.run(Conversation::say("stop")).abandoning().await.unwrap().done().unwrap();
    let told = results(&recent(&state.messages, usize::MAX)).into_iter().map(|it| it.text);
    assert_eq!(told.collect::<Vec<_>>(), ["pay a", NOT_RUN, NOT_RUN]);
}
