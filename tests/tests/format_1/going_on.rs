//! Each thread goes on to its right end, and nothing that was recorded runs again.

use agentflow::{Question, graph::DurableGraph, prelude::*, testing::ScriptedModel};
use agentflow_tests::{
    Probe,
    format_1::{Fixture, Gallery, Job, Jobs, JobsNode, Plan, clerk},
};
use std::cell::Cell;

type Ending = Result<Outcome<Job>, agentflow::Error>;

const WORKED: [&str; 3] = ["first", "work", "last"];
const PAID: &str = "same key true, tip 50, receipt Some(true)";

struct Site {
    app: App<Jobs>,
    probe: Probe,
    /// How many of the probe's marks have been looked at.
    marks: Cell<usize>,
}

impl Site {
    async fn open(fixture: &Fixture) -> Self {
        let probe = Probe::default();
        let app = Jobs::new(probe.clone()).checkpointer(fixture.place.open().await);
        Self { app, probe, marks: Cell::new(0) }
    }

    /// Asserts that a run is done with this `seen`, and that just these `ran` since the last check.
    #[track_caller]
    fn ends(&self, ending: Ending, seen: &[&str], ran: &[&str]) {
        let state = ending.unwrap().done().expect("the run paused");
        assert_eq!(state.seen, seen);
        assert_eq!(state.laps, 1);
        let mut marks = self.probe.marks();
        let mut new = marks.split_off(self.marks.replace(marks.len()));
        new.sort();
        // A node that waits may be run up to its question more than once.
        new.dedup_by(|one, other| one == other && one.starts_with("ask "));
        let mut ran = ran.to_vec();
        ran.sort_unstable();
        assert_eq!(new, ran);
    }
}

async fn questions<G: DurableGraph>(thread: &Thread<G>) -> Vec<Question> {
    thread.snapshot().await.unwrap().unwrap().questions
}

/// Answers all the open questions with `true`.
async fn agree<G: DurableGraph>(thread: &Thread<G>) -> Result<Outcome<G::State>, agentflow::Error> {
    let open = questions(thread).await;
    thread.answer_all(open.iter().map(|question| (&question.id, true))).await
}

#[track_caller]
fn waits_for_a_number(ending: Ending) {
    assert_eq!(ending.unwrap().paused().expect("the run is done").signals, ["number"]);
}

fn input(plan: Plan) -> <Job as agentflow::State>::Update {
    Job::update().plan(plan)
}

pub async fn every_thread(fixture: &Fixture) {
    let site = Site::open(fixture).await;
    interrupted(&site).await;
    asking(&site).await;
    waiting(&site).await;
    finished(&site, fixture).await;
    edited(&site).await;
    repeated(&site).await;
    other_graphs(fixture).await;
}

async fn interrupted(site: &Site) {
    let thread = |id| site.app.thread(id);
    // In a bucket, the killed runner's claim lasts until its lease runs out.
    let mut woken = thread("killed").wake().await;
    while woken.as_ref().is_err_and(|error| error.kind() == ErrorKind::Busy) {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        woken = thread("killed").wake().await;
    }
    site.ends(woken, &WORKED, &["work", "last"]);

    let all = ["first", "reserve", "work", "last"];
    site.ends(thread("submitted").wake().await, &WORKED, &all);
    for id in ["stopped", "breakpoint"] {
        assert_eq!(thread(id).wake().await.unwrap_err().kind(), ErrorKind::NotDue);
    }
    site.ends(thread("stopped").resume().await, &WORKED, &all);
    let past_it = thread("breakpoint").resume().pause_before([JobsNode::Last]).await;
    site.ends(past_it, &WORKED, &["last"]);

    for id in ["failed", "failed-later"] {
        let seen = ["first", "heard 4", "quote", "last"];
        site.ends(thread(id).resume().await, &seen, &["heard", "last"]);
    }
}

async fn asking(site: &Site) {
    for id in ["question", "wrong-answer", &format!("odd/../ id:%{}", "é".repeat(70))] {
        let thread = site.app.thread(id);
        let refused = thread.run(input(Plan::Work)).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Unfinished);
        site.ends(agree(&thread).await, &["first", "a true", "last"], &["ask a", "last"]);
    }

    let thread = site.app.thread("questions");
    let [b, receipt] = &questions(&thread).await[..] else { panic!("two are open") };
    let pause = thread.answer(&b.id, false).await.unwrap().paused().unwrap();
    assert_eq!(pause.questions.iter().map(|it| &it.id).collect::<Vec<_>>(), [&receipt.id]);
    let seen = ["first", "a true", "b false", PAID, "pack", "last"];
    site.ends(thread.answer(&receipt.id, true).await, &seen, &["ask b", "last"]);

    let seen = ["first", "pack", "quote", PAID, "last"];
    site.ends(agree(&site.app.thread("subgraph")).await, &seen, &["last"]);
}

async fn waiting(site: &Site) {
    let thread = |id| site.app.thread(id);
    site.ends(thread("timer-past").wake().await, &["first", "woke", "last"], &["last"]);

    let sleeper = thread("timer-ahead");
    let alarm = sleeper.snapshot().await.unwrap().unwrap().wake_at;
    assert_eq!(sleeper.resume().await.unwrap().paused().unwrap().wake_at, alarm);
    sleeper.update_as(JobsNode::Sleep, Job::update()).await.unwrap();
    site.ends(sleeper.resume().await, &["first", "last"], &["last"]);

    for id in ["signal-awaited", "signal-stray"] {
        assert_eq!(thread(id).wake().await.unwrap_err().kind(), ErrorKind::NotDue);
        thread(id).signal("number", 9).await.unwrap();
        site.ends(thread(id).wake().await, &["first", "heard 9", "last"], &["heard", "last"]);
    }

    let (queued, all) = (thread("signal-come"), ["first", "heard", "last"]);
    queued.signal_once("second", "number", 2).await.unwrap();
    queued.signal("number", 3).await.unwrap();
    let mut seen = vec!["first", "heard 1", "last"];
    site.ends(queued.wake().await, &seen, &["heard", "last"]);
    for heard in ["heard 2", "heard 3"] {
        seen.extend(["first", heard, "last"]);
        site.ends(queued.run(input(Plan::Listen)).await, &seen, &all);
    }

    let early = thread("signal-early").run(input(Plan::Listen)).await;
    site.ends(early, &["first", "heard 3", "last"], &all);
}

async fn finished(site: &Site, fixture: &Fixture) {
    let has_long = fixture.recorded("threads.txt").contains("\n# long\n");
    let threads = [("done", 4), ("deleted", 0)].into_iter().chain(has_long.then_some(("long", 14)));
    for (id, runs) in threads {
        let again = site.app.thread(id).run(input(Plan::Work)).await;
        site.ends(again, &WORKED.repeat(runs + 1), &["first", "reserve", "work", "last"]);
    }
    let fork = site.app.thread("done").fork(1, "forked-today").await.unwrap();
    site.ends(fork.resume().await, &WORKED, &["reserve", "work", "last"]);
}

async fn edited(site: &Site) {
    let thread = |id| site.app.thread(id);
    // The edit discarded the update of `pack`, but neither the effect nor the answer of `pay`.
    let seen = ["first", "edit", "a true", "b true", PAID, "pack", "last"];
    site.ends(agree(&thread("edited")).await, &seen, &["ask a", "ask b", "pack", "last"]);

    let anew = thread("abandoned").run(input(Plan::Work)).await;
    site.ends(anew, &["first", "first", "work", "last"], &["first", "reserve", "work", "last"]);
    site.ends(thread("skipped").resume().await, &["first", "skipped", "last"], &["last"]);
    site.ends(thread("forked").resume().await, &WORKED.repeat(2), &["reserve", "work", "last"]);
    site.ends(thread("rewound").resume().await, &WORKED, &["reserve", "work", "last"]);

    let seen = ["first", "work", "last", "first", "a true", "last"];
    site.ends(agree(&thread("pruned")).await, &seen, &["ask a", "last"]);
    let repeat = thread("pruned").run(input(Plan::Work)).request_id("before pruning").await;
    repeat.unwrap().done().unwrap();
    site.ends(thread("pruned").resume().await, &seen, &[]);
}

async fn repeated(site: &Site) {
    let thread = site.app.thread("requests");
    let seen = ["first", "heard 5", "last", "first", "a true", "last"];
    thread.run(input(Plan::Listen)).request_id("first input").await.unwrap().done().unwrap();
    site.ends(thread.run(input(Plan::Ask)).request_id("second input").await, &seen, &[]);
    site.ends(thread.resume().request_id("answer").await, &seen, &[]);
    thread.signal_once("signal", "number", 5).await.unwrap();
    waits_for_a_number(thread.run(input(Plan::Listen)).request_id("third input").await);
}

async fn other_graphs(fixture: &Fixture) {
    let (probe, storage) = (Probe::default(), fixture.place.open().await);
    let shapes = Gallery::new(probe.clone()).checkpointer(storage.clone()).thread("shapes");
    assert!(agree(&shapes).await.unwrap().done().expect("it asked again").intact);

    let model = ScriptedModel::new().say("Refunded.");
    let agent = clerk(model.clone(), &probe).checkpointer(storage).thread("agent");
    let messages = agree(&agent).await.unwrap().done().unwrap().messages;
    let said: Vec<String> = messages.iter().map(|message| message.text().to_owned()).collect();
    let expected =
        ["Hi.", "Hello.", "Refund order 7.", "On it.", "look 7", "refund 7", "Refunded."];
    assert_eq!(said, expected);
    assert_eq!((probe.marks(), model.requests().len()), (vec!["refund".to_owned()], 1));
}

pub async fn a_new_thread(fixture: &Fixture) {
    let site = Site::open(fixture).await;
    let ending = site.app.thread("new").run(input(Plan::Work)).await;
    site.ends(ending, &WORKED, &["first", "reserve", "work", "last"]);
}

pub async fn the_store(fixture: &Fixture) {
    let users = fixture.store().await.namespace(["users"]);
    let (ada, bob) = (users.nested(["ada"]), users.nested(["bob"]));
    let before = ada.item("tone").await.unwrap().unwrap();
    assert!(ada.put_if_unchanged(&before, "warm").await.unwrap());
    let after = ada.item("tone").await.unwrap().unwrap();
    assert_eq!(
        (&*after.decode::<String>().unwrap(), after.created_at),
        ("warm", before.created_at)
    );
    assert!(!bob.put_if_absent("pass", "new").await.unwrap());
    assert!(bob.put_if_absent("code", "new").await.unwrap());
}
