//! MCP against the protocol's reference server, which tests/mcp/install.sh installs.

use agentflow::{
    agent::{Agent, Conversation, Mcp, Message, Tool, ToolCall, ToolLoop, ToolResult},
    testing::ScriptedModel,
};
use serde_json::{Value, json};
use std::{
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};
use tokio::io::{AsyncBufReadExt, BufReader};

const TOKEN: &str = "made-up-token";

fn modules() -> PathBuf {
    agentflow_tests::installed("mcp/node_modules", "tests/mcp/install.sh")
}

fn stdio_server() -> Command {
    let mut command = Command::new(modules().join(".bin/mcp-server-everything"));
    command.arg("stdio");
    command
}

async fn http_server() -> (tokio::process::Child, String) {
    let mut command = tokio::process::Command::new("node");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/mcp/http.mjs")).arg(modules()).arg(TOKEN);
    let mut server = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let port = BufReader::new(server.stdout.as_mut().unwrap()).lines().next_line().await;
    let url = format!("http://127.0.0.1:{}/mcp", port.unwrap().unwrap());
    (server, url)
}

async fn call(tools: &[Tool], name: &str, arguments: Value) -> ToolResult {
    let tool = tools.iter().find(|tool| tool.name() == name).unwrap();
    tool.call(&ToolCall::new(name, arguments.to_string()), &agentflow::Ctx::test(())).await.unwrap()
}

/// The loop uses the server's tools like any other, even once `mcp` itself is gone.
async fn use_in_the_loop(mcp: Mcp) -> Vec<Tool> {
    let tools = mcp.tools().await.unwrap();
    drop(mcp);
    let model = ScriptedModel::new()
        .call("get-sum", json!({ "a": 2, "b": 40 }))
        .call("get-sum", json!({ "a": "two" }))
        .call("get-tiny-image", json!({}))
        .say("42");
    let agent = Agent::new(model.clone()).tools(tools.clone());
    let state = ToolLoop::new(agent).run(Conversation::new([Message::user("Add.")])).await.unwrap();
    assert_eq!(state.messages[2].text(), "The sum of 2 and 40 is 42.");
    assert!(matches!(&state.messages[4], Message::Tool(result) if result.is_error));
    assert!(state.messages[6].text().contains("[an image/png is left out]"));
    let offered = model.requests().remove(0).tools;
    let sum = offered.iter().find(|spec| spec.name == "get-sum").unwrap();
    assert_eq!(json!(sum.parameters)["required"], json!(["a", "b"]));
    tools
}

#[tokio::test]
async fn over_stdio() {
    let tools = use_in_the_loop(Mcp::stdio(stdio_server()).await.unwrap()).await;
    let hasty: Vec<Tool> = tools.iter().map(|it| it.clone().timeout(Duration::ZERO)).collect();
    let slow = call(&hasty, "trigger-long-running-operation", json!({ "duration": 60 })).await;
    assert!(slow.is_error && slow.text.contains("cancelled"), "{slow:?}");
    assert_eq!(call(&tools, "echo", json!({ "message": "on" })).await.text, "Echo: on");
}

#[tokio::test]
async fn over_http_until_the_server_is_gone() {
    let (mut server, url) = http_server().await;
    let bearer = format!("Bearer {TOKEN}");
    let headers = [("x-api-key", &TOKEN[..6]), ("authorization", &bearer), ("x-toolset", "issues")];
    let tools = use_in_the_loop(Mcp::http(&url, &headers).await.unwrap()).await;
    assert_eq!(call(&tools, "echo", json!({ "message": "issues" })).await.text, "Echo: issues");
    assert_eq!(call(&tools, "echo", json!({ "message": TOKEN })).await.text, "Echo: [hidden]");
    server.kill().await.unwrap();
    let result = call(&tools, "echo", json!({ "message": "anyone?" })).await;
    assert!(result.is_error && result.text.contains("cannot call the MCP server"), "{result:?}");
}

#[tokio::test]
async fn a_wrong_token_is_refused_and_not_repeated() {
    let (_server, url) = http_server().await;
    let error = Mcp::http(&url, &[("authorization", "Bearer wrong-token")]).await.unwrap_err();
    let error = error.to_string();
    assert!(error.contains("401") && !error.contains("wrong-token"), "{error}");
}

#[tokio::test]
async fn a_server_sees_only_the_variables_that_it_is_given() {
    let mut command = stdio_server();
    command.env("GIVEN", "yes");
    let tools = Mcp::stdio(command).await.unwrap().tools().await.unwrap();
    let seen: Value = serde_json::from_str(&call(&tools, "get-env", json!({})).await.text).unwrap();
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some(), "run this through cargo");
    assert!(seen["GIVEN"] == "yes" && seen["CARGO_MANIFEST_DIR"].is_null());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_the_last_tool_ends_the_server() {
    let pid_file = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", r#"echo $$ > "$0"; exec "$1" stdio"#]);
    command.arg(pid_file.path()).arg(stdio_server().get_program());
    let tools = Mcp::stdio(command).await.unwrap().tools().await.unwrap();
    let process = PathBuf::from("/proc").join(std::fs::read_to_string(&pid_file).unwrap().trim());
    assert!(process.exists());
    drop(tools);
    let ended = async {
        while process.exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), ended).await.expect("the server lives on");
}

#[tokio::test]
async fn a_program_that_is_missing_or_is_no_server_is_named() {
    for (program, expected) in [("./no-such-server", "cannot start"), ("true", "cannot connect to")]
    {
        let error = Mcp::stdio(Command::new(program)).await.unwrap_err().to_string();
        assert!(error.starts_with(&format!("{expected} the MCP server {program}")), "{error}");
    }
}
