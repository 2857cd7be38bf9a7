use agentflow::{
    agent::{
        AgentEvent, Chunk, Chunks, Message, Model, ModelErrorKind, ModelExt, Reply, Request,
        ToolCall, Usage,
    },
    prelude::*,
    testing::ScriptedModel,
};
use schemars::JsonSchema;
use serde_json::json;

#[tokio::test]
async fn a_replys_events_carry_its_id() {
    let (call, usage) = (ToolCall::new("look", "{}"), Usage::new(3, 2));
    let scripted = Reply::new("one two").with_call(call.clone()).with_usage(usage);
    let model: Box<dyn Model> = Box::new(ScriptedModel::new().then(scripted));
    let cx = Ctx::test(());
    let reply = model.reply_in(&cx, Request::user("go")).await.unwrap();

    let events: Vec<AgentEvent> = cx.emitted().iter().map(|it| it.decode().unwrap()).collect();
    let text = |text: &str| AgentEvent::Text { message: reply.id.clone(), text: text.into() };
    let called = AgentEvent::ToolCall { message: reply.id.clone(), call };
    let end = AgentEvent::End { message: reply.id.clone(), usage };
    assert_eq!(events, [text("one "), text("two"), called, end]);
    assert_eq!((reply.text.as_str(), reply.usage), ("one two", usage));
}

#[tokio::test]
async fn a_stream_with_no_end_is_an_error() {
    struct Breaks;
    impl Model for Breaks {
        fn stream<'a>(&'a self, _: Request<'a>) -> Chunks<'a> {
            Box::pin(futures_util::stream::iter([Ok(Chunk::Text("The answer is".into()))]))
        }
    }
    assert_eq!(Breaks.reply(Request::user("go")).await.unwrap_err().kind(), ModelErrorKind::Cut);
}

#[tokio::test]
async fn extract_sends_the_schema_and_reads_the_type() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Verdict {
        score: u8,
    }
    let model = ScriptedModel::new().say_json(json!({"score": 7})).say("seven");
    let verdict: Verdict = model.extract("rate").await.unwrap();
    assert_eq!(verdict, Verdict { score: 7 });
    assert_eq!(json!(model.requests()[0].format)["required"], json!(["score"]));

    let error = model.extract::<Verdict>(Request::user("rate")).await.unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::Malformed);
    assert!(error.to_string().contains("`Verdict`"), "{error}");
}

#[test]
fn messages_round_trip() {
    let call = ToolCall::new("look", "{");
    let reply = Reply::new("").with_call(call.clone());
    let messages = [Message::user("hi"), reply.into(), call.failed("malformed").into()];
    let stored = agentflow::Payload::new(&messages).unwrap();
    assert_eq!(stored.decode::<Vec<Message>>().unwrap(), messages);
}
