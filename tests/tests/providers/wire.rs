//! What is sent, where the hosted providers are stricter than the servers that can run here.

use crate::{
    fake::{delta, end_frames, event},
    *,
};

fn weather(name: &str) -> Tool {
    Tool::new(name, "", |place: Place| async move { Ok(format!("rain in {}", place.city)) })
}

async fn run(builder: RemoteModelBuilder, tool: Tool, messages: Vec<Message>) -> Conversation {
    let agent = Agent::new(build(builder)).tool(tool);
    ToolLoop::new(agent).run(Conversation::new(messages)).await.unwrap()
}

#[tokio::test]
async fn a_models_name_is_sent_as_it_is() {
    for format in FORMATS {
        let fake = Fake::start([Answer::text(format, "Hello.")]).await;
        let model = build(format.model("qwen3-max").base_url(&fake.url));
        model.reply(Request::user("Hi.")).await.unwrap();
        let body = &fake.received()[0].body;
        assert_eq!(body["model"], "qwen3-max");
        assert!(!body.to_string().contains("effort") && body["thinking"].is_null(), "{body}");
    }
}

#[tokio::test]
async fn each_call_comes_once_however_the_server_numbers_them() {
    let piece = |index: Option<u32>, id: &str, name: &str, arguments: &str| {
        let function = json!({ "name": name, "arguments": arguments });
        delta(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }))
    };
    let whole =
        |first, second| vec![piece(first, "a", "pay", "[1]"), piece(second, "b", "pay", "[2]")];
    let interleaved = vec![
        piece(Some(0), "a", "pay", ""),
        piece(Some(1), "b", "pay", "[2"),
        piece(Some(0), "", "", "[1]"),
        piece(Some(1), "made up anew", "pay", "]"),
    ];
    let numbered = [whole(Some(1), Some(u32::MAX)), whole(Some(0), Some(0)), whole(None, None)];
    for pieces in numbered.into_iter().chain([interleaved]) {
        let frames = [pieces, end_frames(Provider::OpenAi, "tool_calls")].concat();
        let fake = Fake::start([Answer::Frames(frames.clone())]).await;
        let reply = build(fake.model(Provider::OpenAi)).reply(Request::user("Pay.")).await.unwrap();
        let calls = reply.calls.iter().map(|it| format!("{} {} {}", it.id, it.name, it.arguments));
        assert_eq!(calls.collect::<Vec<_>>(), ["a pay [1]", "b pay [2]"], "{frames:?}");
    }
}

#[tokio::test]
async fn malformed_arguments_in_pieces_become_a_result_and_a_valid_history() {
    let piece = |function| delta(json!({ "tool_calls": [{ "index": 0, "function": function }] }));
    let pieces = vec![
        piece(json!({ "name": "weather", "arguments": "{\"city" })),
        piece(json!({ "arguments": "\": Oslo}" })),
    ];
    let call = Answer::Frames([pieces, end_frames(Provider::OpenAi, "tool_calls")].concat());
    let fake = Fake::start([call, Answer::text(Provider::OpenAi, "Sorry.")]).await;
    let state = run(fake.model(Provider::OpenAi), weather("weather"), vec![Message::user("?")]);
    assert_eq!(state.await.messages[1].calls()[0].arguments, "{\"city\": Oslo}");

    let sent = &fake.received()[1].body["messages"];
    assert_eq!(sent[1]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(sent[1]["tool_calls"][0]["id"], sent[2]["tool_call_id"]);
    assert!(sent[2]["content"].as_str().unwrap().starts_with("Error: the arguments do not fit"));
}

#[tokio::test]
async fn anthropic_gets_its_signed_thinking_back_and_no_other_model_does() {
    let block = |block: Value, delta: Value| {
        [
            event("content_block_start", json!({ "content_block": block })),
            event("content_block_delta", json!({ "delta": delta })),
            event("content_block_stop", json!({})),
        ]
    };
    let search = |id| {
        let start = json!({ "type": "tool_use", "id": id, "name": "web_search__tool" });
        block(start, json!({ "partial_json": r#"{"city":"Oslo"}"# }))
    };
    let thinking =
        block(json!({ "type": "thinking", "thinking": "Hm." }), json!({ "signature": "signed" }));
    let mut frames = [thinking, search("a"), search("b:0")].concat();
    frames.extend(end_frames(Provider::Anthropic, "tool_use"));
    let fake = Fake::start([Answer::Frames(frames), Answer::text(Provider::Anthropic, "Wet.")]);
    let (fake, tool) = (fake.await, weather("web_search"));
    let state = run(fake.model(Provider::Anthropic), tool.clone(), vec![Message::user("?")]).await;

    let body = &fake.received()[1].body;
    assert_eq!(body["tools"][0]["input_schema"]["required"], json!(["city"]));
    let thought = json!({ "type": "thinking", "thinking": "Hm.", "signature": "signed" });
    assert_eq!(body["messages"][1]["content"][0], thought);
    let result =
        |id| json!({ "type": "tool_result", "content": "rain in Oslo", "tool_use_id": id });
    assert_eq!(body["messages"][2]["content"], json!([result("a"), result("b_0")]));

    run(Provider::Anthropic.model("other").base_url(&fake.url), tool, state.messages).await;
    assert!(!fake.received()[2].body.to_string().contains("signed"));
}

#[tokio::test]
async fn ollama_gets_every_result_of_a_reply() {
    let calls = [ToolCall::new("weather", "{}"), ToolCall::new("weather", "{}")];
    let reply = calls.iter().cloned().fold(Reply::new(""), Reply::with_call);
    let results = [calls[0].succeeded("rain").into(), calls[1].succeeded("sun").into()];
    let history = [[Message::user("?"), reply.into()], results].concat();
    let fake = Fake::start([Answer::text(Provider::Ollama, "Mixed.")]).await;
    run(fake.model(Provider::Ollama), weather("weather"), history).await;
    let sent = &fake.received()[0].body["messages"];
    assert_eq!([&sent[2]["content"], &sent[3]["content"]], ["rain", "sun"]);
}

#[tokio::test]
async fn extract_sends_its_schema_in_anthropics_format() {
    let fake = Fake::start([Answer::text(Provider::Anthropic, r#"{"city": "Oslo"}"#)]).await;
    let model = build(fake.model(Provider::Anthropic));
    assert_eq!(model.extract::<Place>("?").await.unwrap().city, "Oslo");
    let format = &fake.received()[0].body["output_config"]["format"];
    assert_eq!(format["schema"]["required"], json!(["city"]));
}
