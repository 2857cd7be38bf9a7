use crate::*;
use agentflow::checkpoint::{Entry, Summary};

async fn stored(memory: &Memory) -> (Vec<Entry>, Option<Summary>) {
    (memory.read("t", 0..u64::MAX).await.unwrap(), memory.summary("t").await.unwrap())
}

#[tokio::test]
async fn a_refused_command_leaves_no_trace() {
    use ErrorKind::*;
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    let question = asked(thread.run(say("ask").cost(200)).await);
    let (before, costly) = (stored(&rig.memory).await, || Chat::update().cost(100));
    let commands = [
        (thread.run(say("a")), Unfinished),
        (thread.run(say("a")).superseding(), Unfinished),
        (thread.run(costly()).abandoning(), Reducer),
        (thread.run(costly()).from(0), Reducer),
        (thread.run(say("a")).from(9), NotFound),
        (thread.run(say("a")).abandoning().if_at(0), Moved),
        (thread.run(say("a")).abandoning().label("k", "v".repeat(513)), InvalidInput),
        (thread.resume().with_update(costly()), Reducer),
        (thread.resume().from(0).with_update(costly()), Reducer),
        (thread.answer("unknown", 7).with_update(say("a")), NotOpen),
        (thread.answer(&question, "seven"), WrongType),
        (thread.answer(&question, "seven").with_update(say("a")), WrongType),
        (thread.answer(&question, 7).with_update(costly()), Reducer),
        (thread.answer(&question, 7).if_at(Place::Start), Moved),
        (thread.answer(&question, 7).from(0), NotOpen),
    ];
    for (n, (command, kind)) in commands.into_iter().enumerate() {
        let error = command.label("tried", "yes").request_id("r").await.unwrap_err();
        assert_eq!(error.kind(), kind, "command {n}: {error}");
        assert!(stored(&rig.memory).await == before, "command {n} left a trace");
    }
    refused(thread.update(costly()).await, Reducer);
    refused(thread.update_as(DeskNode::Hear, costly()).from(0).await, Reducer);
    refused(thread.abandon().if_at(0).await, Moved);
    refused(thread.rewind(9).await, NotFound);
    refused(thread.complete_task("none", say("a")).await, NotOpen);
    assert!(stored(&rig.memory).await == before);

    let chat = done(thread.answer(&question, 7).request_id("r").await);
    assert!(chat.cost == 200 && chat.seen == ["ask", "7"], "{chat:?}");
}

#[tokio::test]
async fn a_refused_first_command_makes_no_thread() {
    let rig = Rig::new(Desk::new);
    refused(rig.thread().run(say("a")).if_at(0).caller("ann").await, ErrorKind::Moved);
    refused(rig.thread().update(say("a")).from(3).await, ErrorKind::NotFound);
    refused(rig.thread().resume().label("k", "v").await, ErrorKind::NotFound);
    assert!(rig.app().threads().await.unwrap().is_empty());
    done(rig.thread().run(say("a")).if_at(Place::Start).await);
}

#[tokio::test]
async fn of_two_edits_at_one_step_only_the_first_is_taken() {
    let thread = Rig::new(Desk::new).thread();
    done(thread.run(say("a")).await);
    let step = now(&thread).await.step;
    thread.update(say("first")).if_at(step).request_id("first").await.unwrap();
    refused(thread.update(say("second")).if_at(step).await, ErrorKind::Moved);
    thread.update(say("first")).if_at(step).request_id("first").await.unwrap();
    let snapshot = now(&thread).await;
    assert_eq!((snapshot.step, &*snapshot.state.said), (step + 1, "first"));
}

graph! { Other<Chat, Probe> { START -> hear -> reply -> END; } }

#[tokio::test]
async fn another_graphs_threads_are_refused() {
    use ErrorKind::Incompatible;
    let rig = Rig::new(Desk::new);
    let question = asked(rig.thread().run(say("ask")).await);
    let before = stored(&rig.memory).await;
    let app = Other::new(Probe::default()).checkpointer(rig.memory.clone());
    let thread = app.thread("t");
    refused(thread.run(say("a")).abandoning().await, Incompatible);
    refused(thread.run(say("a")).queued().submit().await, Incompatible);
    refused(thread.answer(&question, 7).await, Incompatible);
    refused(thread.update(say("a")).await, Incompatible);
    refused(thread.signal("number", 7).await, Incompatible);
    refused(thread.signal_once("r", "number", 7).await, Incompatible);
    refused(thread.label("k", "v").await, Incompatible);
    refused(thread.snapshot().await, Incompatible);
    refused(thread.progress().await, Incompatible);
    refused(thread.runs().try_next().await, Incompatible);
    refused(thread.calls().try_next().await, Incompatible);
    refused(thread.journal().try_next().await, Incompatible);
    refused(thread.fork(0, "fork").await, Incompatible);
    refused(thread.prune(1).await, Incompatible);
    refused(thread.delete().await, Incompatible);
    assert!(app.threads().await.unwrap().is_empty());
    assert_eq!(app.threads().erase().await.unwrap().threads, 0);
    assert!(stored(&rig.memory).await == before);
}
