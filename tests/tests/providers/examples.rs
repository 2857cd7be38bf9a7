//! The examples that call a model, run as their users run them.

use crate::*;
use std::{fs, path::Path};
use tempfile::TempDir;

struct Ran {
    succeeded: bool,
    out: String,
    err: String,
}

/// Runs an example with only these variables.
async fn run(name: &str, folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = tokio::process::Command::from(agentflow_tests::example(name));
    command.args(arguments).current_dir(folder).env_clear().envs(variables.iter().copied());
    let output = command.output().await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ran { succeeded: output.status.success(), out, err }
}

/// Holds the folder `inside`, and a secret beside it.
fn folders() -> TempDir {
    let outside = tempfile::tempdir().unwrap();
    fs::create_dir_all(outside.path().join("inside/docs")).unwrap();
    fs::write(outside.path().join("inside/docs/tides.md"), "# Tides\nHigh at noon.\n").unwrap();
    fs::write(outside.path().join("secret.txt"), "High treason").unwrap();
    outside
}

fn say(text: &str) -> Answer {
    Answer::text(Provider::OpenAi, text)
}

/// The texts of this role in the server's last request.
fn sent(fake: &Fake, role: &str) -> Vec<String> {
    let body = fake.received().pop().unwrap().body;
    let messages = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == role);
    messages.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

#[cfg(unix)]
#[tokio::test]
async fn the_agent_reads_its_folder_and_nothing_outside_it() {
    let outside = folders();
    let inside = outside.path().join("inside");
    std::os::unix::fs::symlink(outside.path(), inside.join("out")).unwrap();
    std::os::unix::fs::symlink("../secret.txt", inside.join("link.txt")).unwrap();
    let read = |path: &str| ("read_file", json!({ "path": path }));
    let calls = Answer::calls(&[
        ("list_files", json!({})),
        ("search", json!({ "text": "high" })),
        read("docs/tides.md"),
        read("../secret.txt"),
        read(outside.path().join("secret.txt").to_str().unwrap()),
        read("link.txt"),
        read("out/secret.txt"),
        ("list_files", json!({ "path": "out" })),
    ]);
    let fake = Fake::start([calls, say("At noon.")]).await;
    let ran =
        run("agent", &inside, &["--base-url", &fake.url, "--model", "m", "Tides?"], &[]).await;
    assert!(ran.succeeded && ran.out == "At noon.\n", "{}{}", ran.out, ran.err);

    let results = sent(&fake, "tool");
    let allowed =
        ["docs/\nlink.txt\nout", "docs/tides.md:2: High at noon.", "1: # Tides\n2: High at noon."];
    assert_eq!(results[..3], allowed);
    assert_eq!(results[3..].iter().filter(|it| it.starts_with("Error: ")).count(), 5);
    assert!(!results.concat().contains("treason"));
}

#[tokio::test]
async fn the_agent_continues_a_thread_even_after_a_failure() {
    let folder = folders();
    let fake = Fake::start([Answer::status(401, ""), say("At noon."), say("At six.")]).await;
    let variables = [("OPENAI_BASE_URL", fake.url.as_str()), ("OPENAI_API_KEY", KEY)];
    let ask = async |question: &[&str]| {
        let arguments = [&["--model", "m", "--thread", "t", "--db", "chat.db"], question].concat();
        run("agent", folder.path(), &arguments, &variables).await
    };
    let failed = ask(&["High?"]).await;
    assert!(!failed.succeeded && failed.err.contains("check OPENAI_API_KEY"), "{}", failed.err);
    assert_eq!(ask(&[]).await.out, "At noon.\n");
    assert_eq!(ask(&["Low?"]).await.out, "At six.\n");
    assert_eq!(sent(&fake, "user"), ["High?", "Low?"]);
    assert_eq!(sent(&fake, "assistant"), ["At noon."]);
    assert!(fake.received()[0].head.contains(KEY));
}

#[tokio::test]
async fn with_no_model_an_example_says_how_to_point_it_at_one() {
    let (folder, socket) = (folders(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    for name in ["agent", "supervisor"] {
        for arguments in [&["Tides?"][..], &["--base-url", &url, "--model", "m", "Tides?"]] {
            let ran = run(name, folder.path(), arguments, &[]).await;
            assert!(!ran.succeeded && ran.err.contains("--provider ollama --model"), "{}", ran.err);
        }
    }
}

#[tokio::test]
async fn the_supervisor_hands_out_jobs_and_answers_from_the_reports() {
    let plan = |jobs: Value| say(&json!({ "jobs": jobs }).to_string());
    let fake = Fake::start([
        plan(json!([{ "specialist": "reader", "brief": "When is high tide?" }])),
        Answer::calls(&[("search", json!({ "text": "high" }))]),
        say("At 12."),
        plan(json!([{ "specialist": "calculator", "brief": "Add 6 to 12." }])),
        Answer::calls(&[("calculate", json!({ "left": 12, "operator": "add", "right": 6 }))]),
        say("It is 18."),
        plan(json!([])),
        say("Low tide is at 18."),
    ]);
    let (fake, folder) = (fake.await, folders());
    let arguments = ["--base-url", &fake.url, "--model", "m", "When is low tide?"];
    let ran = run("supervisor", &folder.path().join("inside"), &arguments, &[]).await;
    assert!(ran.succeeded && ran.out == "Low tide is at 18.\n", "{}{}", ran.out, ran.err);

    let received = fake.received();
    let last_text = |at: usize| received[at].body["messages"][3]["content"].clone();
    assert_eq!([last_text(2), last_text(5)], ["docs/tides.md:2: High at noon.", "18.0"]);
    let briefing = sent(&fake, "user").concat();
    assert!(briefing.contains("At 12.") && briefing.contains("It is 18."), "{briefing}");
}

#[tokio::test]
async fn the_first_agent_remembers_and_gets_over_a_failure() {
    let said = ["Hello, Ada.", "You are Ada."].map(|text| Answer::text(Provider::Ollama, text));
    let fake = Fake::start([Answer::status(404, "")].into_iter().chain(said)).await;
    let (folder, host) = (folders(), [("OLLAMA_HOST", fake.url.as_str())]);
    for (question, answer) in [("Hi.", ""), ("I am Ada.", "Hello, Ada."), ("Who?", "You are Ada.")]
    {
        assert_eq!(run("first_agent", folder.path(), &[question], &host).await.out, answer);
    }
    assert_eq!(sent(&fake, "user"), ["Hi.", "I am Ada.", "Who?"]);
}
