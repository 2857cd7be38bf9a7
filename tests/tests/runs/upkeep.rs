use crate::{
    listing::{ids, tick},
    *,
};
use agentflow::checkpoint::Amendment;

const BRIEF: Duration = Duration::from_millis(1);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[tokio::test]
async fn erasing_by_age_spares_unfinished_threads_and_queued_input() {
    for is_by_expiry in [true, false] {
        let app = Rig::new(Desk::new).app().expire_after(BRIEF);
        done(app.thread("done").run(say("a")).await);
        paused(app.thread("paused").run(say("ask")).await);
        let question = asked(app.thread("queued").run(say("ask")).await);
        app.thread("queued").run(say("a")).queued().submit().await.unwrap();
        done(app.thread("queued").answer(&question, 7).await);
        tick().await;

        assert!(ids(app.threads().idle_for(DAY)).await.is_empty());
        let old =
            || if is_by_expiry { app.threads().expired() } else { app.threads().idle_for(BRIEF) };
        assert_eq!(ids(old()).await, ["done"]);
        assert_eq!(old().erase().await.unwrap().threads, 1);
        assert_eq!(ids(app.threads()).await, ["paused", "queued"]);
        assert_eq!(old().including_unfinished().erase().await.unwrap().threads, 2);
    }
}

#[tokio::test]
async fn a_threads_own_expiry_beats_the_apps() {
    let app = Rig::new(Desk::new).app().expire_after(BRIEF);
    done(app.thread("long").run(say("a")).expire_after(DAY).await);
    done(app.thread("kept").run(say("a")).await);
    app.thread("kept").amend(Amendment::default().expire_after(None)).await.unwrap();
    for id in ["long", "kept", "brief"] {
        done(app.thread(id).run(say("b")).await);
    }
    tick().await;
    assert_eq!(ids(app.threads().expired()).await, ["brief"]);
}

#[tokio::test]
async fn an_app_lets_every_thread_that_it_makes_expire() {
    let app = Rig::new(Desk::new).app().expire_after(BRIEF);
    app.thread("created").create(None, Amendment::default()).await.unwrap();
    done(app.thread("created").run(say("a")).await);
    app.thread("edited").update(say("a")).await.unwrap();
    app.thread("created").fork(2, "forked").await.unwrap();
    tick().await;
    assert_eq!(ids(app.threads().expired()).await, ["created", "edited", "forked"]);
}

#[tokio::test]
async fn a_thread_that_is_being_run_is_not_erased() {
    let rig = Rig::new(Desk::new);
    let run = tokio::spawn(rig.thread().run(say("hold")).into_future());
    rig.probe.after("hold").await;
    let erased = rig.app().threads().erase().await.unwrap();
    assert_eq!((erased.threads, erased.busy), (0, 1));
    rig.probe.mark("go");
    done(run.await.unwrap());
}

#[tokio::test]
async fn kept_history_is_bounded_and_loses_nothing_that_the_head_needs() {
    let rig = Rig::new(Desk::new);
    let thread = rig.app().keep_history(4).thread("t");
    for turn in 0..300 {
        let question = asked(thread.run(say("ask")).label("k", "v").await);
        let answer = || thread.answer(&question, turn).request_id(turn.to_string()).shared();
        assert_eq!(done(answer().await).seen.len(), 2 * turn + 2);
        assert_eq!(done(answer().await).seen.len(), 2 * turn + 2);
    }
    let steps: Vec<_> = rig.thread().history().try_collect().await.unwrap();
    assert!((4..300).contains(&steps.len()), "{} of 900 steps are kept", steps.len());
    assert_eq!(steps[0].state.seen.len(), 600);
    assert_eq!(thread.runs().try_next().await.unwrap().unwrap().number, 300);
    assert!(runs(&thread).await.len() < 100);
    assert_eq!(ids(rig.app().threads().label("k", "v")).await, ["t"]);
}

#[tokio::test]
async fn a_repeated_request_whose_run_was_pruned_leaves_later_runs_alone() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    done(thread.run(say("a")).request_id("a").await);
    paused(thread.run(say("pay")).pause_before([DeskNode::Reply]).await);
    thread.prune(1).await.unwrap();
    refused(thread.run(say("a")).request_id("a").await, ErrorKind::NotFound);
    assert_eq!((rig.probe.count("a"), rig.probe.count("pay")), (1, 0));
}
