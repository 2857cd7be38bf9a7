//! Real servers with a tiny real model, which tests/model/install.sh installs.

use crate::*;
use agentflow::{Event, StreamMode, agent::AgentEvent};
use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

const LLAMA_TEMPLATE: &str = include_str!("../../model/llama.jinja");
const OLLAMA_TEMPLATE: &str = include_str!("../../model/ollama.gotmpl");

fn installed(file: &str) -> PathBuf {
    agentflow_tests::installed(file, "tests/model/install.sh")
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

struct Server(Child);

impl Server {
    async fn start(command: &mut Command, port: u16) -> Self {
        let mut server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        for _ in 0..1200 {
            assert_eq!(server.0.try_wait().unwrap(), None, "{command:?} ended");
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return server;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("{command:?} does not listen");
    }
}

impl Drop for Server {
    /// Asks it to end, since a killed Ollama would leave its runner behind.
    fn drop(&mut self) {
        _ = Command::new("sh").args(["-c", "kill $0", &self.0.id().to_string()]).status();
        _ = self.0.wait();
    }
}

/// So small a model calls a tool only after worked examples.
fn primed(question: &str) -> Conversation {
    let example = |city| {
        let call = ToolCall::new("get_weather", json!({ "city": city }).to_string());
        [
            Message::user(format!("What is the weather in {city}?")),
            Reply::new("").with_call(call.clone()).into(),
            call.succeeded("rain").into(),
            Message::assistant(format!("{city} has rain.")),
        ]
    };
    Conversation::new(
        [&example("Tokyo")[..], &example("Rome"), &[Message::user(question)]].concat(),
    )
}

/// Streamed text, a tool's round trip and usage.
async fn converse(format: Provider, url: &str) -> RemoteModel {
    // llama.cpp answers 503 while it loads.
    let model =
        build(format.model("smol").base_url(url).temperature(0.0).max_tokens(64).retries(8));
    let tool = Tool::new("get_weather", "Get the weather in a city", |place: Place| async move {
        Ok(if place.city == "Paris" { "snow" } else { "fog" })
    });
    let run = ToolLoop::new(Agent::new(model.clone()).tool(tool).max_turns(2))
        .run(primed("What is the weather in Paris?"));
    let (mut events, mut tokens) = (run.stream(StreamMode::CUSTOM).await.unwrap(), Vec::new());
    let state = loop {
        let event = events.next().await.unwrap().unwrap();
        if let Some(AgentEvent::Text { text, .. }) = AgentEvent::of(&event) {
            tokens.push(text);
        } else if let Event::Done(state) = event {
            break state;
        }
    };
    let [call, result, answer] = &state.messages[9..] else { panic!("{format:?}: {state:#?}") };
    assert_eq!((call.calls()[0].name.as_str(), result.text()), ("get_weather", "snow"));
    assert!(answer.text().contains("snow"), "{format:?}: {answer:?}");
    assert!(tokens.len() > 2 && tokens.concat().ends_with(answer.text()), "{tokens:?}");
    assert!(state.usage.input > 100 && state.usage.output > 10, "{format:?}: {:?}", state.usage);
    model
}

async fn extract(model: &RemoteModel) {
    let asked =
        model.extract_with_usage::<Place>(Request::user("Which city is the capital of France?"));
    assert_eq!(asked.await.unwrap().0.city, "Paris");
}

#[tokio::test]
async fn llama_cpp_in_the_openai_and_anthropic_formats() {
    let port = free_port();
    let mut command = Command::new(installed("llama/bin/llama-server"));
    command.arg("--model").arg(installed("smol.gguf"));
    command.args("--alias smol --offline --no-ui --jinja -c 4096 -t 1 --host 127.0.0.1".split(' '));
    command.args(["--port", &port.to_string(), "--chat-template", LLAMA_TEMPLATE]);
    let _server = Server::start(&mut command, port).await;

    let url = format!("http://127.0.0.1:{port}/v1");
    extract(&converse(Provider::OpenAi, &url).await).await;
    converse(Provider::Anthropic, &url).await;
}

#[tokio::test]
async fn ollama_in_its_own_format() {
    let (port, home) = (free_port(), tempfile::tempdir().unwrap());
    let host = format!("127.0.0.1:{port}");
    let ollama = |arguments: &[&str]| {
        let mut command = Command::new(installed("ollama/bin/ollama"));
        command.args(arguments).current_dir(&home).env("HOME", home.path());
        command.env_remove("OLLAMA_MODELS").env("OLLAMA_HOST", &host).env("OLLAMA_NO_CLOUD", "1");
        command
    };
    let _server = Server::start(&mut ollama(&["serve"]), port).await;
    let recipe = format!(
        "FROM {}\nPARAMETER num_thread 1\nPARAMETER stop <|im_end|>\nTEMPLATE \"\"\"{}\"\"\"\n",
        installed("smol.gguf").display(),
        OLLAMA_TEMPLATE,
    );
    fs::write(home.path().join("Modelfile"), recipe).unwrap();
    let created = ollama(&["create", "smol"]).output().unwrap();
    assert!(created.status.success(), "{created:?}");

    extract(&converse(Provider::Ollama, &host).await).await;
    let missing = build(Provider::Ollama.model("missing").base_url(&host));
    let error = missing.reply(Request::user("Hello?")).await.unwrap_err();
    assert!(error.kind() == Kind::Rejected && error.to_string().contains("not found"), "{error}");
}
