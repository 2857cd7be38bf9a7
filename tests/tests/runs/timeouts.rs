use crate::*;
use agentflow::testing::{Faulty, Method, When};
use tokio::time::{Instant, timeout};

const LIMIT: Duration = Duration::from_millis(50);

/// Blocks its thread until the test lets it go.
async fn crunch(_: &Chat, cx: &Cx) -> Result<Sees> {
    while !cx.deps().is_on("go") {
        std::thread::sleep(Duration::from_millis(1));
    }
    saw("crunched")
}

fn give_up(_: &Chat, error: NodeError) -> Sees {
    Chat::update().seen([format!("timed out: {}", error.is_timeout())])
}

graph! { Plain<Chat, Probe> { START -> hear -> crunch; #[spawn] crunch -> END; } }
graph! { Timed<Chat, Probe> { START -> crunch; #[spawn] #[timeout(LIMIT)] crunch -> END; } }
graph! {
    Handled<Chat, Probe> {
        START -> crunch;
        #[spawn] #[timeout(LIMIT)] #[retry(1)] #[on_error(give_up)]
        crunch -> hear -> END;
    }
}

#[tokio::test]
async fn timeouts_end_a_spawned_node_that_blocks() {
    let (plain, probe) = (Rig::new(Plain::new), Probe::default());
    let in_memory = Plain::new(probe.clone()).run(Chat::default()).timeout(LIMIT).await;
    let on_thread = plain.thread().run(say("a")).timeout(LIMIT).await;
    let of_node = Timed::new(probe.clone()).run(Chat::default()).await;
    let thread = Handled::new(probe.clone()).checkpointer(Memory::new()).thread("t");
    let handled = thread.run(say("a")).await;
    probe.switch(&["go"]);
    plain.probe.switch(&["go"]);

    refused(in_memory, ErrorKind::Timeout);
    refused(on_thread, ErrorKind::Timeout);
    refused(of_node, ErrorKind::Timeout);
    assert_eq!(done(handled).seen, ["timed out: true", "a"]);
    assert_eq!(now(&thread).await.state.seen, ["timed out: true", "a"]);
    assert_eq!(done(plain.thread().resume().await).seen, ["a", "crunched"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_bounds_a_call_wherever_storage_hangs() {
    use Method::*;
    let (limit, mut timeouts) = (Duration::from_secs(2), 0);
    for method in [Claim, Head, Summary, Read, Inbox, Append, Release] {
        for (nth, when) in (1..5).flat_map(|nth| [(nth, When::Before), (nth, When::After)]) {
            for said in ["a", "ask", "wait", "hold"] {
                let storage = Faulty::new(Memory::new());
                let app = Desk::new(Probe::default()).checkpointer(storage.clone()).keep_warm(0);
                let thread = app.thread("t");
                done(thread.run(say("first")).await);
                thread.signal("number", 7).await.unwrap();
                let gates = Vec::from_iter((nth..20).map(|nth| storage.hold(method, nth, when)));
                let (began, case) = (Instant::now(), format!("{said}: {method:?} {nth} {when:?}"));
                let call = thread.run(say(said)).timeout(limit).into_future();
                let outcome = timeout(limit * 100, call).await.expect(&case);
                assert!(began.elapsed() < limit + Duration::from_secs(1), "{case}");
                if let Err(error) = outcome {
                    assert_eq!(error.kind(), ErrorKind::Timeout, "{case}");
                    timeouts += 1;
                }

                drop(gates);
                tokio::time::sleep(limit).await;
                let chat = done(thread.run(say("last")).abandoning().await);
                assert_eq!(chat.seen[..2], ["first", "ok"], "{case}");
            }
        }
    }
    assert!(timeouts > 56, "only the runs that hold timed out");
}
