//! Errors that a tool must not turn into its result.

use crate::*;
use agentflow::{
    Error,
    checkpoint::{StorageError, StorageErrorKind},
};
use std::sync::Arc;

#[tokio::test]
async fn a_failing_back_end_fails_the_step_however_its_error_is_wrapped() {
    fn outage() -> Error {
        StorageError::new(StorageErrorKind::Other, "the disk is gone").into()
    }
    let errors: [(fn() -> NodeError, ErrorKind); 6] = [
        (|| outage().into(), ErrorKind::Storage),
        (|| outage().on_thread("other").into(), ErrorKind::Storage),
        (|| anyhow::Error::from(outage()).into(), ErrorKind::Storage),
        (|| anyhow::Error::from(outage()).context("while paying").into(), ErrorKind::Storage),
        (|| Error::new(ErrorKind::Lost, "taken").into(), ErrorKind::Lost),
        (
            || Error::new(ErrorKind::Node, Error::new(ErrorKind::Corrupt, "bad")).into(),
            ErrorKind::Corrupt,
        ),
    ];
    for (error, kind) in errors {
        let probe = Probe::default();
        let tries = probe.clone();
        let pay = Tool::new("pay", "", async move |_: Word| {
            tries.mark("try");
            if tries.count("try") == 1 { Err(error()) } else { Ok("paid") }
        });
        let model = ScriptedModel::new().then(calling([call("pay", "")])).say("done");
        let thread = on_thread(Agent::new(model.clone()).tool(pay));
        assert_eq!(thread.run(Conversation::say("go")).await.unwrap_err().kind(), kind);
        thread.resume().await.unwrap().done().unwrap();
        assert_eq!(last_sent(&model), ["paid"]);
    }
}

#[derive(State, Default)]
struct Form {
    name: String,
}

async fn ask(_: &Form, cx: &Ctx) -> Result<FormUpdate> {
    Ok(Form::update().name(cx.interrupt::<String>("name", "?").await?))
}

graph! { Asking<Form> { START -> ask -> END; } }
graph! { Renamed<Form> { START -> enquire; enquire = ask -> END; } }

#[tokio::test]
async fn a_child_that_a_deploy_cannot_open_is_still_there_after_the_rollback() {
    let model = ScriptedModel::new().then(calling([call("form", "")])).say("done");
    let storage = Arc::new(Memory::new());
    let deploy = |is_broken: bool| {
        let form = Tool::with_context("form", "", async move |_: Word, cx| {
            let filled = match is_broken {
                true => cx.subgraph("form", Renamed::new(), Form::update()).await,
                false => cx.subgraph("form", Asking::new(), Form::update()).await,
            };
            Ok(anyhow::Context::context(filled, "the form failed")?.name)
        });
        let agent = Agent::new(model.clone()).tool(form);
        ToolLoop::new(agent).checkpointer(storage.clone()).thread("t")
    };
    let pause = deploy(false).run(Conversation::say("go")).await.unwrap().paused().unwrap();
    let error = deploy(true).answer(&pause.questions[0].id, "Ada").submit().await.map(drop);
    let error = error.and(deploy(true).resume().await).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    deploy(false).resume().await.unwrap().done().unwrap();
    assert_eq!(last_sent(&model), ["Ada"]);
}
