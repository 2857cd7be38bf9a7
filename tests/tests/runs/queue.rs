use crate::*;
use RunStatus::{Done, Failed, Paused, Queued, Stopped};

async fn due(rig: &Rig<Desk>) -> Vec<String> {
    rig.app().due(SystemTime::now()).await.unwrap()
}

#[tokio::test]
async fn queued_input_waits_behind_a_paused_run() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    let question = asked(thread.run(say("ask")).await);
    let call = thread.run(say("next")).queued().submit().await.unwrap();
    refused(thread.wake().await, ErrorKind::NotDue);
    assert_eq!(asked(thread.resume().await), question);
    assert!(due(&rig).await.is_empty());
    assert_eq!(thread.call(call).await.unwrap().unwrap().status, Queued);

    assert_eq!(done(thread.answer(&question, 7).await).seen, ["ask", "7"]);
    assert_eq!(due(&rig).await, ["t"]);
    refused(thread.run(say("pushy")).await, ErrorKind::Busy);
    done(rig.thread().wake().await);
    assert_eq!(done(thread.outcome(call).await).seen, ["ask", "7", "next", "ok"]);
    assert!(due(&rig).await.is_empty());
}

#[tokio::test]
async fn queued_input_supersedes_a_failed_run() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    rig.probe.switch(&["fail bad"]);
    thread.run(say("bad")).submit().await.unwrap();
    thread.run(say("next")).queued().submit().await.unwrap();
    refused(thread.wake().await, ErrorKind::Node);
    assert_eq!(due(&rig).await, ["t"]);
    assert_eq!(done(thread.wake().await).seen, ["bad", "next", "ok"]);
    assert_eq!(runs(&thread).await, [Failed, Done]);
}

#[tokio::test]
async fn input_that_is_refused_at_its_turn_fails_alone() {
    let thread = Rig::new(Desk::new).thread();
    let question = asked(thread.run(say("ask").cost(200)).await);
    let costly =
        thread.run(say("costly").cost(100)).label("a", "b").queued().submit().await.unwrap();
    let stale = thread.run(say("stale")).if_at(1).queued().submit().await.unwrap();
    let good = thread.run(say("good")).queued().submit().await.unwrap();
    done(thread.answer(&question, 7).await);
    refused(thread.wake().await, ErrorKind::Reducer);
    refused(thread.wake().await, ErrorKind::Moved);
    done(thread.wake().await);

    refused(thread.outcome(costly).await, ErrorKind::Reducer);
    refused(thread.outcome(stale).await, ErrorKind::Moved);
    let chat = done(thread.outcome(good).await);
    assert!(chat.cost == 200 && chat.seen == ["ask", "7", "good", "ok"], "{chat:?}");
    assert_eq!(runs(&thread).await, [Done, Done]);
    assert!(thread.summary().await.unwrap().unwrap().labels.is_empty());
    let events = journal(&thread).await;
    assert_eq!(
        events.iter().filter(|it| matches!(it, JournalEvent::InputRefused { .. })).count(),
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn callers_in_a_crowd_each_get_their_own_outcome() {
    let rig = Rig::new(Desk::new);
    let apps = [rig.app(), rig.app()];
    let callers = (0..30).map(|n| {
        tokio::spawn(apps[n % 2].thread("t").run(say(&n.to_string())).queued().into_future())
    });
    for (n, caller) in callers.collect::<Vec<_>>().into_iter().enumerate() {
        assert!(done(caller.await.unwrap()).seen.ends_with(&[n.to_string(), "ok".to_owned()]));
        assert_eq!(rig.probe.count(&n.to_string()), 1);
    }
    assert_eq!(runs(&rig.thread()).await, [Done; 30]);
}

#[tokio::test(start_paused = true)]
async fn input_whose_caller_has_gone_still_runs_in_its_turn() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    let question = asked(thread.run(say("ask")).await);
    let impatient = thread.run(say("a")).queued().timeout(Duration::from_secs(1));
    refused(impatient.await, ErrorKind::Timeout);
    done(thread.answer(&question, 7).await);
    assert_eq!(done(thread.run(say("b")).queued().await).seen[2..], ["a", "ok", "b", "ok"]);
}

#[tokio::test]
async fn a_request_that_is_queued_twice_runs_once() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    let question = asked(thread.run(say("ask")).await);
    let queue = || thread.run(say("a")).request_id("a").queued();
    let call = queue().submit().await.unwrap();
    assert_eq!(queue().submit().await.unwrap(), call);
    done(thread.answer(&question, 7).await);
    let chat = done(queue().await);
    assert_eq!(done(queue().await), chat);
    refused(thread.wake().await, ErrorKind::NotDue);
    assert_eq!((rig.probe.count("a"), runs(&thread).await), (1, vec![Done, Done]));
}

#[tokio::test]
async fn a_repeated_request_does_not_run_the_input_queued_behind_it() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    thread.run(say("a")).request_id("a").submit().await.unwrap();
    thread.run(say("b")).queued().submit().await.unwrap();
    for _ in 0..2 {
        assert_eq!(done(thread.run(say("a")).request_id("a").await).seen, ["a", "ok"]);
    }
    assert_eq!(done(thread.wake().await).seen, ["a", "ok", "b", "ok"]);
}

#[tokio::test]
async fn cancelled_input_never_runs() {
    let thread = Rig::new(Desk::new).thread();
    let question = asked(thread.run(say("ask")).await);
    let call = thread.run(say("a")).queued().submit().await.unwrap();
    thread.cancel(call).await.unwrap();
    assert_eq!(thread.call(call).await.unwrap().unwrap().status, Stopped);
    assert_eq!(runs(&thread).await, [Paused]);
    done(thread.answer(&question, 7).await);
    refused(thread.wake().await, ErrorKind::NotDue);
    refused(thread.outcome(call).await, ErrorKind::Stopped);
}

#[tokio::test]
async fn deleting_a_thread_takes_its_queue_along() {
    let thread = Rig::new(Desk::new).thread();
    paused(thread.run(say("ask")).await);
    thread.run(say("a")).queued().submit().await.unwrap();
    thread.delete().await.unwrap();
    assert_eq!(done(thread.run(say("b")).await).seen, ["b", "ok"]);
    refused(thread.wake().await, ErrorKind::NotDue);
}
