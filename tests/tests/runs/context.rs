use crate::*;
use agentflow::Caller;

fn who(cx: &Cx) -> Result<String> {
    let (region, caller) = (cx.context::<Option<String>>()?, cx.caller().map(|it| &*it.id));
    Ok(format!("{} {}", caller.unwrap_or("nobody"), region.as_deref().unwrap_or("nowhere")))
}

async fn approve(_: &Chat, cx: &Cx) -> Result<Sees> {
    let by = cx.interrupt::<bool>("ok", &()).with_caller().await?.by;
    saw(format!("{} by {}", who(cx)?, by.map_or("nobody".to_owned(), |it| it.id)))
}

async fn nest(_: &Chat, cx: &Cx) -> Result<Sees> {
    let child = cx.subgraph("child", Inner::new(cx.deps().clone()), Chat::default()).await?;
    Ok(Chat::update().seen(child.seen))
}

async fn sign(_: &Chat, cx: &Cx) -> Result<Sees> {
    saw(who(cx)?)
}

graph! { Inner<Chat, Probe> { START -> approve -> END; } }
graph! { Outer<Chat, Probe> { START -> nest -> sign; #[spawn] sign -> END; } }
graph! { Signer<Chat, Probe> { START -> sign -> END; } }

#[tokio::test]
async fn context_and_caller_outlive_the_process_and_reach_subgraphs() {
    let rig = Rig::new(Outer::new);
    let question = asked(rig.thread().run(say("")).context("eu").caller("ann").await);
    let chat = done(rig.thread().answer(&question, true).caller("bob").await);
    assert_eq!(chat.seen, ["ann eu by bob", "ann eu"]);
    assert_eq!(rig.thread().summary().await.unwrap().unwrap().owner.as_deref(), Some("ann"));
    let by = journal(&rig.thread()).await.into_iter().find_map(|event| match event {
        JournalEvent::Answered { by, .. } => by,
        _ => None,
    });
    assert_eq!(by, Some(Caller::new("bob")));
}

#[tokio::test]
async fn an_answer_replaces_the_context_only_if_it_is_taken() {
    let rig = Rig::new(Outer::new);
    let thread = rig.thread();
    let question = asked(thread.run(say("")).context("eu").await);
    refused(thread.answer(&question, "yes").context("us").await, ErrorKind::WrongType);
    assert_eq!(done(thread.answer(&question, true).await).seen[1], "nobody eu");

    let question = asked(thread.run(say("")).context("eu").await);
    paused(thread.answer(&question, true).context("us").pause_before([OuterNode::Sign]).await);
    assert_eq!(done(rig.thread().resume().await).seen[2..], ["nobody us by nobody", "nobody us"]);
}

#[tokio::test]
async fn the_next_run_inherits_nothing() {
    let thread = Rig::new(Signer::new).thread();
    done(thread.run(say("")).context("eu").caller("ann").shared().await);
    assert_eq!(done(thread.run(say("")).await).seen, ["ann eu", "nobody nowhere"]);
}

#[tokio::test]
async fn queued_input_runs_as_its_own_caller_whoever_wakes_it() {
    let rig = Rig::new(Signer::new);
    rig.thread().run(say("")).context("eu").caller("ann").submit().await.unwrap();
    rig.thread().run(say("")).context("us").caller("bob").queued().submit().await.unwrap();
    rig.thread().run(say("")).queued().submit().await.unwrap();
    done(rig.thread().wake().caller("cron").await);
    done(rig.thread().wake().caller("cron").await);
    let chat = done(rig.thread().resume().caller("eve").context("moon").await);
    assert_eq!(chat.seen, ["ann eu", "bob us", "nobody nowhere"]);
}

#[tokio::test]
async fn a_branch_and_a_fork_keep_the_context_of_the_run_they_come_from() {
    let thread = Rig::new(Signer::new).thread();
    done(thread.run(say("")).context("eu").caller("ann").await);
    done(thread.run(say("")).context("us").caller("bob").await);
    assert_eq!(done(thread.fork(0, "fork").await.unwrap().resume().await).seen, ["ann eu"]);
    assert_eq!(done(thread.resume().from(0).await).seen, ["ann eu"]);
    thread.rewind(2).await.unwrap();
    assert_eq!(done(thread.resume().await).seen, ["ann eu", "bob us"]);
}

#[tokio::test]
async fn the_context_survives_pruning_and_is_never_shown() {
    let rig = Rig::new(Outer::new);
    let question = asked(rig.thread().run(say("")).context("secret").caller("ann").await);
    rig.thread().update(say("edited")).await.unwrap();
    rig.thread().prune(1).await.unwrap();
    let run = rig.thread().runs().try_next().await.unwrap();
    assert!(!serde_json::to_string(&run).unwrap().contains("secret"));
    assert_eq!(done(rig.thread().answer(&question, true).await).seen[1], "ann secret");
}
