use crate::*;
use RunStatus::{Done, Superseded};

#[tokio::test]
async fn history_is_a_tree() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    done(thread.run(say("a")).await);
    paused(thread.run(say("ask")).await);
    assert_eq!(done(thread.run(say("b")).from(2).await).seen, ["a", "ok", "b", "ok"]);
    assert_eq!(done(rig.thread().run(say("c")).from(Place::Start).await).seen, ["c", "ok"]);

    let changes: Vec<_> = thread.timeline().try_collect().await.unwrap();
    let inputs = changes.iter().rev().filter(|it| it.cause == agentflow::Cause::Input);
    let (start, step) = (Place::Start, Place::Step);
    assert_eq!(
        Vec::from_iter(inputs.map(|it| (it.step, it.parent, it.run.unwrap()))),
        [(0, start, 1), (3, step(2), 2), (5, step(2), 3), (8, start, 4)]
    );
    assert_eq!(thread.at(4).await.unwrap().unwrap().state.seen, ["a", "ok", "ask"]);
    assert_eq!(runs(&thread).await, [Done, Superseded, Done, Done]);
}

#[tokio::test]
async fn an_edit_of_the_past_goes_on_from_there() {
    let rig = Rig::new(Desk::new);
    let old = asked(rig.thread().run(say("ask")).await);
    rig.thread().update(say("b")).from(0).await.unwrap();
    refused(rig.thread().answer(&old, 7).await, ErrorKind::NotOpen);
    assert_eq!(done(rig.thread().resume().await).seen, ["b", "ok"]);
    assert_eq!(done(rig.thread().resume().from(0).with_update(say("c")).await).seen, ["c", "ok"]);
    assert_eq!(now(&rig.thread()).await.state.seen, ["c", "ok"]);
}

#[tokio::test]
async fn a_rewind_asks_anew() {
    let thread = Rig::new(Desk::new).thread();
    let old = asked(thread.run(say("ask")).await);
    done(thread.answer(&old, 7).await);
    let new = asked(thread.resume().from(1).await);
    refused(thread.answer(&old, 8).await, ErrorKind::NotOpen);
    assert_eq!(done(thread.answer(&new, 9).await).seen, ["ask", "9"]);
}

async fn draft(_: &Chat, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("draft");
    saw(format!("draft {}", cx.deps().count("draft")))
}

async fn review(chat: &Chat, cx: &Cx) -> Result<Sees> {
    let verdict: String = cx.interrupt("publish", &chat.seen).await?;
    cx.deps().mark(format!("key {}", cx.idempotency_key("publish")));
    saw(verdict)
}

async fn middle(_: &Chat, cx: &Cx) -> Result<Sees> {
    let child = cx.subgraph("post", Post::new(cx.deps().clone()), Chat::default()).await?;
    Ok(Chat::update().seen(child.seen))
}

async fn top(_: &Chat, cx: &Cx) -> Result<Sees> {
    let child = cx.subgraph("middle", Middle::new(cx.deps().clone()), Chat::default()).await?;
    Ok(Chat::update().seen(child.seen))
}

graph! { Post<Chat, Probe> { START -> draft -> review -> END; } }
graph! { Middle<Chat, Probe> { START -> middle -> END; } }
graph! { Top<Chat, Probe> { START -> hear -> top -> END; } }

#[tokio::test]
async fn forks_go_on_where_their_subgraphs_were() {
    let rig = Rig::new(Top::new);
    let thread = rig.thread();
    let pause = paused(thread.run(say("a")).await);
    let fork = thread.fork(pause.step, "fork").await.unwrap();
    let in_fork = asked(fork.resume().await);
    fork.update(say("edited")).await.unwrap();
    fork.fork(now(&fork).await.step, "second").await.unwrap();
    let second = rig.app().thread("second");
    let in_second = asked(second.resume().await);
    refused(fork.answer(&pause.questions[0].id, "wrong").await, ErrorKind::NotOpen);

    for (thread, question) in
        [(fork, in_fork), (second, in_second), (thread, pause.questions[0].id.clone())]
    {
        let chat = done(thread.answer(&question, thread.id()).await);
        assert_eq!(chat.seen, ["a", "draft 1", thread.id()]);
    }
    let keys = rig.probe.marks().into_iter().filter(|it| it.starts_with("key"));
    assert_eq!(keys.collect::<std::collections::HashSet<_>>().len(), 3);
}
