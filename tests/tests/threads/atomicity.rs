//! A step is all or nothing.

use crate::*;
use agentflow::{
    checkpoint::StorageErrorKind,
    testing::{Faulty, Method, When},
};

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    #[reducer(append)]
    seen: Vec<String>,
    #[reducer(with = add)]
    total: i32,
}

fn add(total: &mut i32, more: i32) -> Result<(), &'static str> {
    *total += more;
    assert!(more != -2, "minus two");
    if more < 0 { Err("negative") } else { Ok(()) }
}

async fn work(name: &str, cx: &Cx) -> Result<TallyUpdate> {
    let probe = cx.deps();
    probe.run(name)?;
    let is = |what: &str| probe.is_on(&format!("{what} {name}"));
    assert!(!is("panic"));
    let more =
        [("refuse", -1), ("explode", -2)].into_iter().find(|it| is(it.0)).map_or(1, |it| it.1);
    Ok(Tally::update().seen([name.to_owned()]).total(more))
}

async fn begin(_: &Tally, cx: &Cx) -> Result<TallyUpdate> {
    work("begin", cx).await
}

async fn costly(_: &Tally, cx: &Cx) -> Result<TallyUpdate> {
    work("costly", cx).await
}

async fn part(_: &Tally, name: &str, cx: &Cx) -> Result<TallyUpdate> {
    work(name, cx).await
}

async fn end(_: &Tally, cx: &Cx) -> Result<TallyUpdate> {
    work("end", cx).await
}

fn checked(probe: &Probe) -> bool {
    assert!(!probe.is_on("rule"));
    true
}

graph! {
    Fan<Tally, Probe> {
        START -> begin;
        begin -> [costly, part("a".into()), part("b".into())];
        #[memo]
        costly -> end;
        part(String) -> if checked(deps) { end } else { END };
        end -> END;
    }
}

fn faulty() -> (Probe, Faulty<Memory>, Thread<Fan>) {
    let (probe, storage) = (Probe::default(), Faulty::new(Memory::new()));
    (probe.clone(), storage.clone(), Fan::new(probe).checkpointer(storage).thread("t"))
}

async fn states(thread: &Thread<Fan>) -> Vec<Tally> {
    history(thread).await.into_iter().map(|snapshot| snapshot.state).collect()
}

async fn undisturbed() -> Vec<Tally> {
    let (_, _, thread) = faulty();
    done(thread.run(Tally::update()).await);
    states(&thread).await
}

/// The input, `begin` and the memo of `costly` come before the second step's commit.
const SECOND_COMMIT: usize = 4;

#[tokio::test]
async fn after_any_failure_the_thread_holds_the_previous_step_and_resumes_to_the_same_result() {
    let expected = undisturbed().await;
    for fault in ["fail b", "panic b", "refuse b", "explode b", "rule", "commit"] {
        let (probe, storage, thread) = faulty();
        probe.switch(&[fault]);
        if fault == "commit" {
            storage.fail(Method::Append, SECOND_COMMIT, When::Before, StorageErrorKind::Other);
        }
        let error = thread.run(Tally::update()).await.unwrap_err();
        assert_eq!(
            (error.thread(), error.step(), probe.count("end")),
            (Some("t"), Some(2), 0),
            "{fault}"
        );
        let snapshot = now(&thread).await;
        assert_eq!((snapshot.step, snapshot.status), (1, Status::Failed), "{fault}");
        assert_eq!(snapshot.next, [FanNode::Costly, FanNode::Part]);
        assert!(error.to_string().ends_with(&snapshot.error.unwrap()));
        assert_eq!(states(&thread).await, expected[2..], "{fault}");

        probe.switch(&[]);
        assert_eq!(done(thread.resume().await), expected[0], "{fault}");
        assert_eq!(states(&thread).await, expected, "{fault}");
        // A task that finished beside a failed one is held. If the step itself failed, all run again.
        let again = usize::from(!["fail b", "panic b"].contains(&fault));
        let counts = ["begin", "costly", "a"].map(|node| probe.count(node));
        assert_eq!(counts, [1, 1, 1 + again], "{fault}");
    }
}

#[tokio::test]
async fn an_edit_discards_memos() {
    let (probe, _, thread) = faulty();
    probe.switch(&["fail b"]);
    thread.run(Tally::update()).await.unwrap_err();
    probe.switch(&[]);
    thread.update(Tally::update().total(10)).await.unwrap();
    assert_eq!((done(thread.resume().await).total, probe.count("costly")), (15, 2));
}

#[tokio::test(start_paused = true)]
async fn a_transient_fault_retries_the_commit_and_not_the_node_and_lands_it_once() {
    let expected = undisturbed().await;
    for (when, nth) in
        [When::Before, When::After].into_iter().flat_map(|when| (1..=5).map(move |n| (when, n)))
    {
        let (probe, storage, thread) = faulty();
        storage.fail(Method::Append, nth, when, StorageErrorKind::Transient);
        done(thread.run(Tally::update()).await);
        assert_eq!((storage.count(Method::Append), probe.marks().len()), (6, 5));
        assert_eq!(states(&thread).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_back_end_that_stays_down_ends_the_run_and_no_node_runs_after() {
    let (probe, storage, thread) = faulty();
    storage.fail_from(Method::Append, SECOND_COMMIT, When::Before, StorageErrorKind::Transient);
    refused(thread.run(Tally::update()).await, ErrorKind::Storage, "step 2");
    assert_eq!(probe.count("end"), 0);
    storage.heal();
    assert_eq!(done(thread.resume().await), undisturbed().await[0]);
}

#[tokio::test]
async fn no_node_starts_before_the_step_before_it_is_synced() {
    let (probe, storage, thread) = faulty();
    let gate = storage.hold(Method::Append, 2, When::After);
    let run = tokio::spawn(thread.run(Tally::update()).into_future());
    gate.reached().await;
    assert_eq!(probe.marks(), ["begin"]);
    gate.open();
    assert_eq!(done(run.await.unwrap()).total, 5);
}
