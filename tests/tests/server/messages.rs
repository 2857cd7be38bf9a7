//! An agent's messages, in LangChain's shapes.

use crate::*;
use agentflow::{
    agent::{Message, ModelExt, Request},
    testing::ScriptedModel,
};

#[derive(State, Clone, Default)]
struct Chat {
    #[reducer(append)]
    messages: Vec<Message>,
}

async fn talk(state: &Chat, cx: &Ctx<ScriptedModel>) -> Result<ChatUpdate> {
    cx.emit("thinking").await;
    let reply = cx.deps().reply_in(cx, Request::new(&state.messages)).await?;
    Ok(Chat::update().messages([reply.into()]))
}

graph! { Talk<Chat, ScriptedModel> { START -> talk -> END; } }

async fn chat(model: ScriptedModel, mode: Value) -> Vec<Sent> {
    let server = serve(Site::new().server().graph("talk", Talk::new(model))).await;
    let said = json!({"type": "human", "id": "1", "content": [{"type": "text", "text": "Tides?"}]});
    let request =
        json!({"assistant_id": "talk", "input": {"messages": [said]}, "stream_mode": mode});
    server.send("POST", "/runs/stream", request).await.events().await
}

fn data(events: &[Sent], name: &str) -> Vec<Value> {
    events.iter().filter(|sent| sent.event == name).map(|sent| sent.data.clone()).collect()
}

#[tokio::test]
async fn tokens_come_as_tuples_with_the_id_that_the_state_then_has() {
    let model = ScriptedModel::new().say("High at noon.");
    let events = chat(model, json!(["messages-tuple", "values", "custom"])).await;
    let (tuples, messages) = (data(&events, "messages"), &events.last().unwrap().data["messages"]);
    let text: String = tuples.iter().map(|tuple| tuple[0]["content"].as_str().unwrap()).collect();
    assert_eq!((&*text, &tuples[0][1]["langgraph_node"]), ("High at noon.", &json!("talk")));
    assert_eq!(each(messages, "type"), json!(["human", "ai"]));
    assert_eq!(each(messages, "content"), json!(["Tides?", "High at noon."]));
    assert!(tuples.len() > 2 && tuples.iter().all(|tuple| tuple[0]["id"] == messages[1]["id"]));
    assert_eq!(data(&events, "custom"), ["thinking"]);
}

#[tokio::test]
async fn the_mode_messages_gives_the_reply_so_far_and_then_whole() {
    let events = chat(ScriptedModel::new().say("High at noon."), json!("messages")).await;
    assert_eq!(names(&events)[..3], ["metadata", "messages/metadata", "messages/partial"]);
    assert_eq!(data(&events, "messages/complete")[0][0]["content"], "High at noon.");
    let events =
        chat(ScriptedModel::new().call("tide", json!({"port": "x"})), json!("messages")).await;
    assert_eq!(
        data(&events, "messages/complete")[0][0]["tool_calls"][0]["args"],
        json!({"port": "x"})
    );
}

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    role: String,
    content: String,
}

#[derive(State, Clone, Default)]
struct Script {
    messages: Vec<Line>,
}

async fn keep(_: &Script, _: &Ctx) -> Result<ScriptUpdate> {
    Ok(Script::update())
}

graph! { Keep<Script> { START -> keep -> END; } }

#[tokio::test]
async fn messages_of_the_users_own_type_pass_as_they_are() {
    let server = serve(Site::new().server().graph("keep", Keep::new())).await;
    let input = json!({"messages": [{"role": "user", "content": "Tides?"}]});
    assert_eq!(
        server.post("/runs/wait", json!({"assistant_id": "keep", "input": input})).await,
        input
    );
}
