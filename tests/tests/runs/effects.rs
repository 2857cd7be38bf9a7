use crate::*;
use agentflow::{
    checkpoint::StorageErrorKind,
    testing::{Faulty, Method, When},
};
use tokio::time::sleep;

async fn pay(cx: &Cx, key: &str) -> Result<u32, Error> {
    let effect = async {
        cx.deps().mark(format!("{key} began"));
        sleep(Duration::from_secs(1)).await;
        cx.deps().mark(format!("{key} ended"));
        Ok(17)
    };
    cx.once(key, effect).await
}

async fn beside(chat: &Chat, cx: &Cx) -> Result<Sees> {
    let ask = || cx.interrupt::<u32>("number", &());
    let twice = async { Ok::<_, Error>(pay(cx, "a").await? + pay(cx, "b").await?) };
    let child = async {
        Ok(cx.subgraph("child", Payer::new(cx.deps().clone()), Chat::default()).await?.cost)
    };
    match &*chat.said {
        "effect first" => _ = tokio::try_join!(pay(cx, "a"), ask())?,
        "question first" => _ = tokio::try_join!(ask(), pay(cx, "a"))?,
        "two in a row" => _ = tokio::try_join!(twice, ask())?,
        "subgraph" => _ = tokio::try_join!(child, ask())?,
        "many" => {
            let keys = Vec::from_iter((0..40).map(|n| n.to_string()));
            let all = futures_util::future::try_join_all(keys.iter().map(|key| pay(cx, key)));
            _ = tokio::try_join!(all, ask())?;
        }
        "asked within" => {
            _ = tokio::try_join!(pay(cx, "a"), cx.once("asks", async { Ok(ask().await?) }))?;
        }
        _ => {
            let endless = async { (pay(cx, "a").await, std::future::pending::<()>().await) };
            let answer = tokio::select! {
                biased;
                (paid, ()) = endless => paid,
                answer = ask() => answer,
            };
            answer?;
        }
    }
    saw("ok")
}

async fn payer(_: &Chat, cx: &Cx) -> Result<Sees> {
    saw(pay(cx, "a").await?)
}

graph! { Payer<Chat, Probe> { START -> payer -> END; } }
graph! { Beside<Chat, Probe> { START -> beside -> END; } }
graph! { Spawned<Chat, Probe> { START -> beside; #[spawn] beside -> END; } }

async fn cuts_nothing_short<G: DurableGraph<State = Chat>>(new: fn(Probe) -> G) {
    let ways = [
        "effect first",
        "question first",
        "two in a row",
        "subgraph",
        "many",
        "asked within",
        "select",
    ];
    for way in ways {
        let rig = Rig::new(new);
        let count = |end| rig.probe.marks().iter().filter(|it| it.ends_with(end)).count();
        let question = asked(rig.thread().run(say(way)).await);
        assert_eq!(count("began"), count("ended"), "{way}");
        done(rig.thread().answer(&question, 7).await);
        let marks = rig.probe.marks();
        assert!(
            !marks.is_empty() && marks.iter().all(|it| rig.probe.count(it) == 1),
            "{way}: {marks:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_cuts_no_effect_short() {
    cuts_nothing_short(Beside::new).await;
}

#[tokio::test(start_paused = true)]
async fn a_question_cuts_no_effect_short_in_a_spawned_node() {
    cuts_nothing_short(Spawned::new).await;
}

async fn late_payer(_: &Chat, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("waiting");
    cx.deps().after("go").await;
    saw(pay(cx, "a").await?)
}

graph! { Late<Chat, Probe> { START -> late_payer; #[retry(3)] late_payer -> END; } }

#[tokio::test(start_paused = true)]
async fn a_runner_that_has_lost_its_claim_starts_no_effect() {
    let rig = Rig::new(Late::new);
    let loser = tokio::spawn(rig.thread().run(say("")).into_future());
    rig.probe.after("waiting").await;
    rig.memory.kill_holder("t");
    rig.probe.mark("go");
    refused(loser.await.unwrap(), ErrorKind::Lost);
    assert_eq!(rig.probe.marks(), ["waiting", "go"]);
    assert_eq!(runs(&rig.thread()).await, [RunStatus::Running]);
    done(rig.thread().wake().await);
    assert_eq!(rig.probe.count("a began"), 1);
}

async fn take(chat: &Chat, cx: &Cx) -> Result<Sees> {
    let deposit: u32 = cx.wait_for("deposit").await?;
    if chat.said == "confirm" {
        cx.interrupt::<bool>("confirm", &deposit).await?;
    }
    saw(deposit)
}

graph! { Till<Chat, Probe> { START -> take; take -> if state.seen.len() < 9 { take } else { END }; } }

#[tokio::test]
async fn a_dropped_tasks_signal_stays_in_the_journal() {
    let thread = Rig::new(Till::new).thread();
    thread.signal("deposit", 500).await.unwrap();
    asked(thread.run(say("confirm")).await);
    assert_eq!(paused(thread.run(say("")).abandoning().await).signals, ["deposit"]);
    let received = journal(&thread).await.into_iter().filter_map(|event| match event {
        JournalEvent::Received { value, .. } => value.decode::<u32>().ok(),
        _ => None,
    });
    assert_eq!(Vec::from_iter(received), [500]);
}

#[tokio::test(start_paused = true)]
async fn a_signal_whose_reply_is_lost_arrives_once() {
    let storage = Faulty::new(Memory::new());
    let thread = Till::new(Probe::default()).checkpointer(storage.clone()).thread("t");
    paused(thread.run(say("")).await);
    storage.fail(Method::Post, 1, When::After, StorageErrorKind::Transient);
    let retry = storage.hold(Method::Post, 2, When::Before);
    let sending = tokio::spawn(thread.signal("deposit", 500));
    retry.reached().await;
    paused(thread.resume().await);
    thread.prune(1).await.unwrap();
    retry.open();
    sending.await.unwrap().unwrap();
    refused(thread.wake().await, ErrorKind::NotDue);
    thread.signal("deposit", 500).await.unwrap();
    paused(thread.resume().await);
    assert_eq!(now(&thread).await.state.seen, ["500", "500"]);
}

async fn restless(chat: &Chat, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("pass");
    let shown = serde_json::json!({"action": "refund", "nonce": cx.deps().count("pass")});
    let ask = async { Ok(cx.interrupt::<bool>("refund", &shown).await?) };
    saw(match &*chat.said {
        "effect" => cx.once("refund", ask).await?,
        "part" => cx.part(&["tool"]).interrupt("refund", &shown).await?,
        _ => ask.await?,
    })
}

graph! { Restless<Chat, Probe> { START -> restless -> END; } }

#[tokio::test]
async fn a_question_that_never_stays_the_same_fails_with_the_difference() {
    for place in ["node", "effect", "part"] {
        let rig = Rig::new(Restless::new);
        let mut outcome = rig.thread().run(say(place)).await;
        for _ in 0..3 {
            let Ok(Outcome::Paused(pause)) = &outcome else { break };
            outcome = rig.thread().answer(&pause.questions[0].id, true).await;
        }
        let error = outcome.expect_err(place).to_string();
        assert!(error.contains("nonce"), "{place}: {error}");
    }
}
