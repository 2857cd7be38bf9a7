use crate::*;
use agentflow::{Threads, checkpoint::Amendment};

pub async fn ids(threads: Threads) -> Vec<String> {
    threads.await.unwrap().into_iter().map(|listing| listing.id).collect()
}

/// Times are kept in whole milliseconds.
pub async fn tick() {
    tokio::time::sleep(Duration::from_millis(3)).await;
}

#[tokio::test]
async fn threads_are_found_by_label_status_owner_and_time() {
    let app = Rig::new(Desk::new).app();
    for (id, user, said) in
        [("b", "u7", "ask"), ("c", "u8", "ask"), ("a", "u7", "hi"), ("d", "u7", "ask")]
    {
        app.thread(id).run(say(said)).label("user", user).caller(user).await.unwrap();
        tick().await;
    }
    let of_u7 = || app.threads().label("user", "u7");
    assert_eq!(ids(of_u7()).await, ["a", "b", "d"]);
    assert_eq!(ids(of_u7().status(Status::Paused).newest_first()).await, ["d", "b"]);
    assert_eq!(ids(of_u7().newest_first().after("d").limit(1)).await, ["a"]);

    app.thread("b").label("user", "u8").await.unwrap();
    app.thread("d").amend(Amendment::default().without_label("user")).await.unwrap();
    tick().await;
    app.thread("a").run(say("hi")).caller("u8").await.unwrap();
    assert_eq!(ids(of_u7()).await, ["a"]);
    assert_eq!(ids(app.threads().owner("u7")).await, ["a", "b", "d"]);
    assert_eq!(ids(app.threads().last_changed_first().limit(1)).await, ["a"]);
    refused(app.thread("none").label("k", "v").await, ErrorKind::NotFound);
}

#[tokio::test]
async fn a_label_set_during_a_run_outlasts_it() {
    let rig = Rig::new(Desk::new);
    let run = tokio::spawn(rig.thread().run(say("hold")).label("k", "old").into_future());
    rig.probe.after("hold").await;
    rig.thread().label("k", "new").await.unwrap();
    rig.probe.mark("go");
    done(run.await.unwrap());
    rig.thread().fork(1, "fork").await.unwrap();
    assert_eq!(ids(rig.app().threads().label("k", "new")).await, ["fork", "t"]);
}

#[tokio::test]
async fn a_thread_can_be_made_before_its_first_input() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    thread.create(Some("ann".into()), Amendment::default().label("k", "v")).await.unwrap();
    assert!(thread.snapshot().await.unwrap().is_none() && runs(&thread).await.is_empty());
    assert_eq!(ids(rig.app().threads().owner("ann")).await, ["t"]);
    done(thread.run(say("a")).if_at(Place::Start).caller("bob").await);
    assert_eq!(ids(rig.app().threads().owner("ann").label("k", "v")).await, ["t"]);
}

#[tokio::test]
async fn a_stream_and_an_erasure_go_past_the_first_page() {
    let app = Rig::new(Desk::new).app();
    for id in 0..250 {
        app.thread(id.to_string()).update(say("a")).await.unwrap();
    }
    assert_eq!(ids(app.threads()).await.len(), 100);
    let all: Vec<_> = app.threads().newest_first().stream().try_collect().await.unwrap();
    assert_eq!(all.len(), 250);
    assert_eq!(app.threads().limit(20).erase().await.unwrap().threads, 20);
    assert_eq!(app.threads().erase().await.unwrap().threads, 230);
}
