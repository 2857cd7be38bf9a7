use crate::*;
use agentflow::{Thread, checkpoint::Sqlite};
use std::{
    env,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

/// Set in the copy of this test that is killed.
const DATABASE: &str = "AGENTFLOW_VICTIM_DATABASE";

async fn thread(file: &Path, model: ScriptedModel, tools: [Tool; 2]) -> Thread<ToolLoop> {
    let app = ToolLoop::new(Agent::new(model).tools(tools));
    app.checkpointer(Sqlite::open(file).await.unwrap()).thread("chat")
}

/// Prints a line once `quick` has its result, and the idempotency key of `slow`, which never ends.
async fn be_killed(file: &Path) {
    let slow = Tool::with_context("slow", "", |_: Word, cx: Ctx| async move {
        println!("ready: {}", cx.idempotency_key("slow"));
        std::future::pending::<Result<()>>().await
    });
    let model = ScriptedModel::new().then(calling([call("slow", "a"), call("quick", "b")]));
    let thread = thread(file, model, [slow, marking("quick", &Probe::default())]).await;
    let mut events = thread.run(Conversation::say("go")).stream(StreamMode::CUSTOM).await.unwrap();
    while let Some(event) = events.next().await {
        if let Some(AgentEvent::ToolResult { .. }) = AgentEvent::of(&event.unwrap()) {
            println!("ready: ");
        }
    }
}

#[tokio::test]
async fn killed_between_a_call_and_its_result_it_resumes_with_a_valid_history() {
    if let Some(file) = env::var_os(DATABASE) {
        return be_killed(file.as_ref()).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chat.db");
    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["crash::killed_between", "--nocapture"])
        .env(DATABASE, &file)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
    let ready = lines.filter_map(|line| Some(line.split_once("ready: ")?.1.to_owned()));
    let first_key: String = ready.take(2).collect();
    victim.kill().unwrap();
    victim.wait().unwrap();

    let (probe, model) = (Probe::default(), ScriptedModel::new().say("done"));
    let slow = Tool::with_context("slow", "", async |_: Word, cx| Ok(cx.idempotency_key("slow")));
    let thread = thread(&file, model.clone(), [slow, marking("quick", &probe)]).await;
    let state = thread.resume().await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), [&first_key, "quick b"]);
    assert!(probe.marks().is_empty(), "the tool that had finished ran again");
    assert_eq!((state.messages.len(), state.turns), (5, 2));
}
