//! The example `research`, run as its users run it.

use crate::{
    fake::{end_frames, text_frames},
    *,
};
use std::fs;
use tempfile::TempDir;

/// A reply that costs 100 tokens.
fn say(text: &str) -> Answer {
    let usage = json!({ "prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100 });
    let mut end = end_frames(Provider::OpenAi, "stop");
    end.insert(1, format!("data: {}\n\n", json!({ "choices": [], "usage": usage })));
    Answer::Frames([text_frames(Provider::OpenAi, text), end].concat())
}

fn review(passed: bool, feedback: &str) -> Answer {
    say(&json!({ "passed": passed, "feedback": feedback }).to_string())
}

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("high.md"), "High at noon.").unwrap();
    fs::write(folder.path().join("low.md"), "Low at six.").unwrap();
    folder
}

/// Gives the standard output and error, and the prompts that the model got.
async fn research(
    folder: &TempDir,
    options: &[&str],
    typed: &str,
    answers: impl IntoIterator<Item = Answer>,
) -> (String, String, Vec<String>) {
    let (fake, input) = (Fake::start(answers).await, folder.path().join("typed"));
    fs::write(&input, typed).unwrap();
    let mut command = tokio::process::Command::from(agentflow_tests::example("research"));
    command.args(["--base-url", &fake.url, "--model", "m", "Tides?", "high.md", "low.md"]);
    command.args(options).current_dir(folder).env_clear().stdin(fs::File::open(input).unwrap());
    let output = command.output().await.unwrap();
    assert_eq!(output.status.success(), !output.stdout.is_empty());
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    let prompts =
        fake.received().into_iter().map(|it| it.body["messages"][1]["content"].to_string());
    (out, err, prompts.collect())
}

#[tokio::test]
async fn it_redrafts_on_feedback_and_rereads_only_what_changed() {
    let (folder, cache) = (folder(), ["--cache", "notes.db"]);
    let notes = [say("A time."), say("A time.")];
    let drafts =
        [say("Twice."), review(false, "Name the files."), say("Better."), review(true, "")];
    let (out, err, prompts) = research(&folder, &cache, "", notes.into_iter().chain(drafts)).await;
    assert_eq!((&*out, &*err), ("Better.\n", "[600 tokens]\n"));
    assert!(prompts[2].contains(r"high.md:\nA time.\n\nNotes on low.md"), "{prompts:?}");
    assert!(prompts[4].contains("Twice.") && prompts[4].contains("Name the files."), "{prompts:?}");

    fs::write(folder.path().join("low.md"), "Low at seven.").unwrap();
    let answers = [say("Seven."), say("Again."), review(true, "")];
    let (out, err, prompts) = research(&folder, &cache, "", answers).await;
    assert_eq!((&*out, &*err), ("Again.\n", "[300 tokens]\n"));
    assert!(prompts[1].contains(r"A time.\n\nNotes on low.md:\nSeven."), "{prompts:?}");
}

#[tokio::test]
async fn out_of_tries_or_tokens_it_asks_a_person() {
    let answers = [say("."), say("."), say("One."), review(false, "Vague."), say("Two.")];
    let answers = || answers.iter().cloned().chain([review(false, "Still vague.")]);
    let (out, err, prompts) = research(&folder(), &["--tries", "1"], "Rhyme.\n\n", answers()).await;
    assert!(out == "Two.\n" && err.contains("did not pass: Still vague."), "{err}");
    assert!(prompts[4].contains("Rhyme."), "{prompts:?}");

    let (out, err, prompts) = research(&folder(), &["--tokens", "599"], "", answers()).await;
    assert!(out.is_empty() && err.contains("nobody answered") && prompts.len() == 4, "{err}");
}

#[tokio::test]
async fn a_missing_model_or_file_is_named() {
    let unset = agentflow_tests::example("research").args(["?", "a.md"]).env_clear().output();
    assert!(String::from_utf8(unset.unwrap().stderr).unwrap().contains("--provider ollama"));
    let (_, err, _) = research(&folder(), &["ebb.md"], "", [say(".")]).await;
    assert!(err.contains("ebb.md: No such file"), "{err}");
}
