//! Rerouting, abandoning, forking, pruning and deleting.

use crate::{
    questions::{Review, ReviewNode},
    runs::{Post, PostNode},
    *,
};

#[tokio::test]
async fn update_as_replaces_what_was_to_run_and_the_questions() {
    let (probe, thread) = thread_of(Review::new);
    let question = paused(thread.run(Job::update()).await).questions.remove(0);
    thread.update_as(ReviewNode::Approve, Job::update().laps(2)).await.unwrap();
    let snapshot = now(&thread).await;
    assert!(snapshot.next == [ReviewNode::Merge] && snapshot.questions.is_empty());
    refused(thread.answer(&question.id, true).await, ErrorKind::NotOpen, "");
    assert_eq!(done(thread.resume().await).seen, ["quicker", "merge"]);
    assert_eq!(probe.count("approve"), 1);
}

#[tokio::test]
async fn update_as_evaluates_the_rule_on_the_edited_state() {
    let (_, thread) = thread_of(Post::new);
    for next in [PostNode::Lap, PostNode::Publish] {
        thread.update_as(PostNode::Lap, Job::update().laps(1)).await.unwrap();
        assert_eq!(now(&thread).await.next, [next]);
    }
}

#[tokio::test]
async fn abandon_keeps_the_state_and_lets_new_input_in() {
    let (_, thread) = thread_of(Review::new);
    thread.abandon().await.unwrap();
    assert_eq!(thread.snapshot().await.unwrap(), None);
    let old = paused(thread.run(Job::update().topic("tides")).await).questions;
    thread.abandon().await.unwrap();
    let Snapshot { state, status, next, questions, .. } = now(&thread).await;
    assert_eq!((&*state.topic, status, next.len(), questions.len()), ("tides", Status::Done, 0, 0));
    assert_ne!(paused(thread.run(Job::update()).await).questions[0].id, old[0].id);
}

#[tokio::test]
async fn update_can_seed_a_thread() {
    let (_, thread) = thread_of(Post::new);
    thread.update(Job::update().topic("seed")).await.unwrap();
    assert_eq!(done(thread.run(Job::update()).await).topic, "seed");
}

#[tokio::test]
async fn a_fork_and_its_source_never_affect_each_other() {
    let (_, source) = thread_of(Post::new);
    done(source.run(Job::update().topic("old")).await);
    let before = history(&source).await;
    let (kept, deleted) =
        (source.fork(2, "kept").await.unwrap(), source.fork(4, "deleted").await.unwrap());
    refused(source.fork(1, "kept").await, ErrorKind::AlreadyExists, "\"kept\"");
    refused(source.fork(5, "other").await, ErrorKind::NotFound, "no step 5");
    assert_eq!(now(&kept).await.state, before[2].state);
    kept.update(Job::update().topic("new")).await.unwrap();
    deleted.delete().await.unwrap();
    assert_eq!(history(&source).await, before);

    source.delete().await.unwrap();
    assert_eq!(source.snapshot().await.unwrap(), None);
    assert_eq!(done(kept.resume().await), Job { topic: "new".into(), ..before[0].state.clone() });
    assert_eq!(history(&kept).await.iter().map(|it| it.step).collect::<Vec<_>>(), [5, 4, 3, 2]);
}

#[tokio::test]
async fn after_pruning_every_kept_step_loads_and_the_rest_are_gone() {
    let (_, thread) = thread_of(Post::new);
    for _ in 0..40 {
        done(thread.run(Job::update()).await);
    }
    let all = history(&thread).await;
    for keep in [500, 150, 61, 2, 0] {
        thread.prune(keep).await.unwrap();
        let kept = keep.clamp(1, 200) as usize;
        assert_eq!(history(&thread).await, all[..kept]);
        assert_eq!(thread.at(all[kept - 1].step).await.unwrap().as_ref(), Some(&all[kept - 1]));
        assert_eq!(thread.at(all[kept - 1].step.wrapping_sub(1)).await.unwrap(), None);
    }
    assert_eq!(done(thread.run(Job::update()).await).seen.len(), 82);
}

#[tokio::test]
async fn pruning_a_paused_and_edited_thread_keeps_its_question() {
    let (_, thread) = thread_of(Review::new);
    let question = paused(thread.run(Job::update()).await).questions.remove(0);
    thread.update(Job::update().laps(1)).await.unwrap();
    thread.prune(1).await.unwrap();
    assert_eq!(history(&thread).await.len(), 1);
    assert_eq!(done(thread.answer(&question.id, true).await).laps, 2);
}

#[tokio::test]
async fn rewind_goes_on_from_an_earlier_step_and_keeps_the_history() {
    let (_, thread) = thread_of(Post::new);
    let first = done(thread.run(Job::update()).await);
    let before = history(&thread).await;
    thread.rewind(1).await.unwrap();
    let Snapshot { state, status, step, .. } = now(&thread).await;
    assert_eq!((state.laps, status, step), (0, Status::Stopped, before[0].step + 1));
    assert_eq!(done(thread.resume().await), first);
    assert!(history(&thread).await.ends_with(&before));
    refused(thread.rewind(99).await, ErrorKind::NotFound, "no step 99");
}

#[tokio::test]
async fn rewind_asks_questions_anew() {
    let (_, thread) = thread_of(Review::new);
    let old = paused(thread.run(Job::update()).await);
    thread.rewind(old.step).await.unwrap();
    assert_ne!(paused(thread.resume().await).questions[0].id, old.questions[0].id);
}

plain_nodes!(jot);

graph! {
    Jotter<Job, Probe> {
        START -> jot -> END;
    }
}

#[tokio::test]
async fn a_reader_that_meets_a_prune_or_a_delete_sees_the_thread_whole_or_not_at_all() {
    use agentflow::testing::{Faulty, Method, When};

    for meanwhile in ["prune", "run and prune", "delete", "begin again"] {
        let storage = Faulty::new(Memory::new());
        let thread = Jotter::new(Probe::default()).checkpointer(storage.clone()).thread("t");
        done(thread.run(Job::update()).await);
        thread.update(Job::update().seen(["first life".to_owned()])).await.unwrap();
        let gate = storage.hold(Method::Head, 1, When::After);
        let (seen, ()) = tokio::join!(thread.snapshot(), async {
            gate.reached().await;
            match meanwhile {
                "prune" => thread.prune(1).await.unwrap(),
                "run and prune" => {
                    done(thread.run(Job::update()).await);
                    thread.prune(1).await.unwrap();
                }
                "delete" => thread.delete().await.unwrap(),
                _ => {
                    thread.delete().await.unwrap();
                    done(thread.run(Job::update().topic("second life")).await);
                    thread.update(Job::update()).await.unwrap();
                }
            }
            gate.open();
        });
        assert_eq!(seen.unwrap(), thread.snapshot().await.unwrap(), "{meanwhile}");
    }
}
