use crate::*;
use agentflow::TaskStatus::{self, Done, Failed, Waiting};
use std::sync::Arc;
use tokio::sync::Barrier;

#[derive(State, Clone, Debug, Default, PartialEq)]
struct Batch {
    size: u32,
    #[reducer(append)]
    stored: Vec<u32>,
    #[reducer(append)]
    dead: Vec<u32>,
}

async fn parse(_: &Batch, id: &u32, cx: &Cx) -> Result<Update![Batch: stored]> {
    cx.deps().run(id)?;
    assert!(!cx.deps().is_on(&format!("panic {id}")), "a bug in the parser");
    if cx.deps().is_on(&format!("ask {id}")) {
        cx.interrupt::<bool>("keep", id).await?;
    }
    Ok(Batch::update().push_stored(*id))
}

fn dead(_: &Batch, id: &u32, _: NodeError) -> Update![Batch: dead] {
    Batch::update().push_dead(*id)
}

macro_rules! pipeline {
    ($name:ident $(#[$($attribute:tt)*])*) => {
        graph! {
            $name<Batch, Probe> {
                START -> for id in 0..state.size { parse(id) } else { END };
                $(#[$($attribute)*])*
                parse(u32) -> END;
            }
        }
    };
}

pipeline!(Strict #[concurrency(8)]);
pipeline!(Lenient #[concurrency(8)] #[on_error(dead, panics)]);
pipeline!(Offloaded #[spawn] #[on_error(dead, panics)]);

async fn statuses(thread: &Thread<Strict>) -> Vec<TaskStatus> {
    now(thread).await.tasks.iter().map(|task| task.status).collect()
}

/// Has the last of three items fail after its answer, while these questions are open.
async fn fail_beside_questions(rig: &Rig<Strict>, asks: &[&str]) {
    rig.probe.switch(&[asks, &["ask 2"]].concat());
    let last = paused(rig.thread().run(Batch::update().size(3)).await).questions.pop().unwrap();
    rig.probe.switch(&[asks, &["fail 2"]].concat());
    refused(rig.thread().answer(&last.id, true).await, ErrorKind::Node);
}

#[tokio::test]
async fn one_bad_item_is_named_and_completed_by_hand() {
    let rig = Rig::new(Strict::new);
    rig.probe.switch(&["panic 123"]);
    let error = refused(rig.thread().run(Batch::update().size(500)).await, ErrorKind::Panic);
    assert!(error.item() == Some("123") && error.to_string().contains("123"), "{error}");
    refused(rig.thread().resume().await, ErrorKind::Panic);

    let tasks = now(&rig.thread()).await.tasks;
    let left = Vec::from_iter(tasks.iter().filter(|task| task.status != Done));
    let [bad] = left[..] else { panic!("{} tasks are left", left.len()) };
    assert_eq!((bad.status, bad.item.as_ref().unwrap().decode::<u32>().unwrap()), (Failed, 123));
    assert!(bad.error.as_ref().unwrap().contains("a bug in the parser"));
    rig.thread().complete_task(&bad.id, Batch::update().push_dead(123)).await.unwrap();
    let batch = done(rig.thread().resume().await);
    assert_eq!(batch.stored, Vec::from_iter((0..500).filter(|&id| id != 123)));
    assert_eq!((batch.dead, rig.probe.marks().len()), (vec![123], 501));
}

#[tokio::test]
async fn a_snapshot_tells_done_failed_and_waiting_apart() {
    let rig = Rig::new(Strict::new);
    let thread = rig.thread();
    fail_beside_questions(&rig, &["ask 1"]).await;
    assert_eq!(statuses(&thread).await, [Done, Waiting, Failed]);

    let id = now(&thread).await.tasks.remove(2).id;
    refused(thread.complete_task("2", Batch::update()).await, ErrorKind::NotFound);
    thread.complete_task(&id, Batch::update().push_dead(2)).await.unwrap();
    let question = asked(thread.resume().await);
    assert_eq!(statuses(&thread).await, [Done, Waiting, Done]);
    let batch = done(thread.answer(&question, true).await);
    assert_eq!((batch.stored, batch.dead), (vec![0, 1], vec![2]));
}

#[tokio::test]
async fn a_task_that_failed_and_now_waits_is_shown_waiting() {
    let rig = Rig::new(Strict::new);
    rig.probe.switch(&["fail 0"]);
    refused(rig.thread().run(Batch::update().size(1)).await, ErrorKind::Node);
    rig.probe.switch(&["ask 0"]);
    asked(rig.thread().resume().await);
    assert_eq!(statuses(&rig.thread()).await, [Waiting]);
}

#[tokio::test]
async fn a_task_completed_by_hand_asks_no_more() {
    let rig = Rig::new(Strict::new);
    let thread = rig.thread();
    fail_beside_questions(&rig, &["ask 0", "ask 1"]).await;
    for task in &now(&thread).await.tasks[1..] {
        thread.complete_task(&task.id, Batch::update()).await.unwrap();
    }
    assert_eq!(paused(thread.resume().await).questions.len(), 1);
}

#[tokio::test]
async fn on_error_can_take_panics() {
    let probe = Probe::default();
    probe.switch(&["panic 3", "fail 5"]);
    let thread = Lenient::new(probe.clone()).checkpointer(Memory::new()).thread("t");
    let batch = done(thread.run(Batch::update().size(7)).await);
    assert_eq!((&batch.stored[..], &batch.dead[..]), (&[0, 1, 2, 4, 6][..], &[3, 5][..]));
    let events = journal(&thread).await;
    assert_eq!(events.iter().filter(|it| matches!(it, JournalEvent::TryFailed { .. })).count(), 2);
    assert_eq!(
        Offloaded::new(probe).run(Batch { size: 7, ..Batch::default() }).await.unwrap(),
        batch
    );
}

async fn meet(_: &Batch, id: &u32, cx: &Ctx<Arc<Barrier>>) -> Result<Update![Batch: stored]> {
    cx.deps().wait().await;
    Ok(Batch::update().push_stored(*id))
}

graph! {
    Crowd<Batch, Arc<Barrier>> {
        START -> for id in 0..1000 { meet(id) } else { END };
        #[concurrency(1000)]
        meet(u32) -> END;
    }
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_of_a_thousand_is_a_thousand() {
    let (crowd, limit) = (Crowd::new(Arc::new(Barrier::new(1000))), Duration::from_secs(1));
    assert_eq!(crowd.run(Batch::default()).timeout(limit).await.unwrap().stored.len(), 1000);
    let thread = crowd.checkpointer(Memory::new()).thread("t");
    assert_eq!(done(thread.run(Batch::update()).timeout(limit).await).stored.len(), 1000);
}
