use crate::{agent, powerless, run};
use agentflow::{
    agent::{
        AgentEvent, Finish, Message, ModelErrorKind, Usage,
        acp::{Action, Assignment, Permissions, SessionId},
    },
    prelude::*,
};

#[tokio::test]
async fn it_emits_the_events_of_a_model_and_its_tools() {
    let (cx, folder) = (Ctx::test(()), tempfile::tempdir().unwrap());
    let agent = agent(Permissions::allow([Action::Edit]));
    let report = agent.run_in(&cx, Assignment::new(folder.path(), "work")).await.unwrap();
    assert_eq!((&*report.text, report.usage), ("Done.", Usage::new(80, 20)));

    let place = |id| {
        let is_it = |it: &Message| matches!(it, Message::Assistant(reply) if reply.id == id);
        report.messages.iter().position(is_it).unwrap()
    };
    let show = |event| match event {
        AgentEvent::Reasoning { message, text } => format!("{} thinks {text}", place(message)),
        AgentEvent::Text { message, text } => format!("{} says {text}", place(message)),
        AgentEvent::ToolCall { message, call } => {
            format!("{} calls {} {}", place(message), call.name, call.arguments)
        }
        AgentEvent::End { message, usage } => format!("{} costs {}", place(message), usage.total()),
        AgentEvent::ToolResult { result } => format!("{} {}", result.text, result.is_error),
        event => panic!("{event:?}"),
    };
    let events: Vec<_> = cx.emitted().iter().map(|it| show(it.decode().unwrap())).collect();
    assert_eq!(
        events.join("; "),
        concat!(
            r#"0 thinks Hm.; 0 says On ; 0 says it.; 0 calls edit {"file":"edit"}; 0 costs 0; "#,
            r#"written false; 2 calls execute {"file":"execute"}; 2 costs 0; refused true; "#,
            r#"4 calls other {"file":"other"}; 4 costs 0; refused true; 6 says Done.; 6 costs 100"#
        )
    );
}

#[tokio::test]
async fn every_call_has_one_result_right_after_its_reply() {
    let report = run(&powerless(), "overlap").await.0.unwrap();
    let texts: Vec<_> = report.messages.iter().map(Message::text).collect();
    assert_eq!(texts, ["", "A", "B", "the agent gave no result for this call", "Waiting."]);
    assert_eq!((report.messages[0].calls().len(), report.finish), (3, Finish::Length));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_reply_arrives_whole_and_in_order() {
    let expected: String = (0..5000).map(|number| format!("{number} ")).collect();
    assert_eq!(run(&powerless(), "flood").await.0.unwrap().text, expected);
}

#[tokio::test]
async fn a_new_process_continues_a_session_or_says_why_not() {
    for ability in ["load", "resume", "none"] {
        let agent = powerless().args([ability]);
        let (first, folder) = run(&agent, "one,").await;
        let next = Assignment::new(folder.path(), "two");
        let second = agent.run(next.clone().continuing(first.unwrap().session)).await;
        if ability == "none" {
            assert!(second.unwrap_err().to_string().contains("cannot continue sessions"));
        } else {
            assert_eq!(second.unwrap().text, "one,two");
        }
        let unknown = serde_json::from_str::<SessionId>(r#""unknown""#).unwrap();
        let error = agent.run(next.continuing(unknown)).await.unwrap_err();
        assert_eq!(error.kind(), ModelErrorKind::Rejected, "{error}");
    }
}
