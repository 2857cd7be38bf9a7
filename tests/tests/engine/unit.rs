use crate::*;

async fn review(_: &Trail, cx: &Ctx<u32>) -> Result<Adds> {
    for token in 0..*cx.deps() {
        cx.emit(&token).await;
    }
    let name: String = cx.wait_for("name").await?;
    let first: bool = cx.interrupt("ok", &name).await?;
    let second: bool = cx.interrupt("ok", "really?").await?;
    saw(format!("{name} {first} {second}"))
}

#[tokio::test]
async fn a_test_context_scripts_answers_and_captures_events() {
    let cx = Ctx::test(100)
        .with_answer("ok", true)
        .with_answer("ok", false)
        .with_answer("name", "tides");
    assert_eq!(review(&Trail::default(), &cx).await.unwrap().seen.unwrap(), ["tides true false"]);
    assert_eq!(cx.emitted().len(), 100);
    assert_eq!((cx.thread_id(), cx.step(), cx.attempt()), (None, 1, 1));
}

#[tokio::test]
async fn a_question_without_a_script_shows_what_was_asked() {
    let cx = Ctx::test(0).with_answer("name", "tides");
    let error = review(&Trail::default(), &cx).await.unwrap_err();
    assert_eq!(error.to_string(), "the node waits for an answer to \"ok\"");
    assert_eq!(cx.questions()[0].payload.decode::<String>().unwrap(), "tides");
}
