use crate::*;

/// Lets a call get as far as the node that holds, and then kills its process.
async fn dies(rig: &Rig<Desk>, call: impl IntoFuture<Output = Result<Outcome<Chat>, Error>>) {
    let (starts, mut call) = (rig.probe.count("hold"), Box::pin(call.into_future()));
    while rig.probe.count("hold") == starts {
        let polled = futures_util::future::poll_immediate(&mut call).await;
        assert!(polled.is_none(), "{polled:?}");
        tokio::task::yield_now().await;
    }
    rig.memory.kill_holder("t");
}

/// The backoff goes by the wall clock, which a test cannot pause.
async fn sit_out_backoff(thread: &AnyThread) {
    let wake_at = thread.summary().await.unwrap().unwrap().wake_at.unwrap();
    let left = wake_at.duration_since(SystemTime::now()).unwrap_or_default();
    tokio::time::sleep(left + Duration::from_millis(5)).await;
}

async fn attempts(thread: &AnyThread) -> u32 {
    thread.summary().await.unwrap().unwrap().attempts
}

#[tokio::test]
async fn a_run_that_kills_its_process_is_failed_after_five_attempts() {
    let rig = Rig::new(Desk::new);
    let call = rig.thread().run(say("hold")).submit().await.unwrap();
    dies(&rig, rig.thread().wake()).await;
    dies(&rig, rig.thread().wake()).await;
    assert_eq!(attempts(&rig.thread()).await, 1);
    refused(rig.thread().wake().await, ErrorKind::NotDue);
    let summary = rig.thread().summary().await.unwrap().unwrap();
    assert!(summary.attempts == 2 && summary.wake_at.is_some(), "{summary:?}");

    for attempt in 3..=5 {
        sit_out_backoff(&rig.thread()).await;
        dies(&rig, rig.thread().wake()).await;
        refused(rig.thread().wake().await, ErrorKind::NotDue);
        assert_eq!(attempts(&rig.thread()).await, attempt);
    }
    sit_out_backoff(&rig.thread()).await;
    dies(&rig, rig.thread().wake()).await;
    refused(rig.thread().wake().await, ErrorKind::Crashed);
    refused(rig.thread().wake().await, ErrorKind::NotDue);
    refused(rig.thread().outcome(call).await, ErrorKind::Crashed);
    assert_eq!(rig.probe.count("hold"), 6);

    rig.probe.mark("go");
    assert_eq!(done(rig.thread().resume().await).seen, ["hold", "ok"]);
    assert_eq!(rig.thread().runs().try_next().await.unwrap().unwrap().attempts, 5);
}

#[tokio::test]
async fn a_shutdown_is_no_attempt() {
    let rig = Rig::new(Desk::new);
    paused(rig.thread().run(say("a")).suspend_on(async {}).await);
    for _ in 0..7 {
        paused(rig.thread().wake().suspend_on(async {}).await);
    }
    done(rig.thread().wake().await);
    let run = rig.thread().runs().try_next().await.unwrap().unwrap();
    assert_eq!((run.attempts, run.calls), (0, 1));
}

#[tokio::test]
async fn progress_resets_the_count() {
    let rig = Rig::new(Desk::new);
    rig.thread().run(say("hold")).submit().await.unwrap();
    rig.memory.kill_holder("t");
    dies(&rig, rig.thread().wake()).await;
    assert_eq!(attempts(&rig.thread()).await, 0, "it committed a step before it died");
    rig.probe.mark("go");
    done(rig.thread().wake().await);
    assert_eq!(rig.thread().runs().try_next().await.unwrap().unwrap().attempts, 2);
}

#[tokio::test]
async fn a_death_counts_whoever_claims_the_thread_first() {
    let rig = Rig::new(Desk::new);
    dies(&rig, rig.thread().run(say("hold"))).await;
    refused(rig.thread().run(say("a")).await, ErrorKind::Unfinished);
    assert_eq!(attempts(&rig.thread()).await, 1);
    dies(&rig, rig.thread().wake()).await;
    assert_eq!(attempts(&rig.thread()).await, 1);
    rig.thread().prune(10).await.unwrap();
    assert_eq!(attempts(&rig.thread()).await, 2);
}
