use super::*;
use crate::{
    codec::Payload,
    error::ErrorKind,
    log::{
        Base, Blob, CallKind, CallStart, Cause, RunSettings, RunStart, Signal, call_state::Answer,
    },
};

const TASK: TaskId = TaskId { id: Id::UNKNOWN, subgraph: None };

/// An open thread, and the log that its commits make.
struct Stored {
    thread: OpenThread,
    records: Vec<Record>,
}

impl Stored {
    /// A thread whose first input has landed.
    fn begun() -> Self {
        let mut stored = Self { thread: OpenThread::empty(), records: Vec::new() };
        stored.input();
        stored.land();
        stored
    }

    fn input(&mut self) {
        let settings = RunSettings::default();
        let run = RunStart { id: Id::random(), context: None, caller: None, settings };
        let opening = Opening { run: Some(run), ..call(CallKind::Input) };
        let step = self.thread.next_step();
        let base = (step == 0).then(|| Base { id: Id::random(), version: 1, state: &[0x80][..] });
        let checkpoint = Checkpoint { base, ..Checkpoint::bare(Cause::Input, step) };
        self.thread.checkpoint(checkpoint, Some(opening), Status::Running).unwrap();
    }

    fn step(&mut self, status: Status) {
        let checkpoint = Checkpoint::bare(Cause::Step, self.thread.next_step());
        self.thread.checkpoint(checkpoint, None, status).unwrap();
    }

    /// Takes the next commit, and checks that a load would give the facts that the thread has.
    #[track_caller]
    fn land(&mut self) -> Commit {
        let (commit, _) = self.thread.take_commit().unwrap();
        self.records.extend(commit.entries.iter().map(|it| Record::open(it.clone()).unwrap()));
        assert_eq!(&Replayed::of(&self.records).unwrap().facts, self.thread.facts());
        commit
    }
}

fn call(kind: CallKind) -> Opening {
    let (id, at) = (Id::random(), Time::now());
    let call = CallStart { id, kind, caller: None, metadata: None, at, was_queued: false };
    Opening { call: Some(call), ..Opening::default() }
}

fn blob() -> Blob {
    Blob(Payload::new(&7).unwrap())
}

fn answering(questions: [Id; 2]) -> Opening {
    let answer = |id| (id, Answer { task: TASK.id, key: "sure?".into(), value: blob() });
    Opening { answers: questions.into_iter().map(answer).collect(), ..call(CallKind::Answer) }
}

#[test]
fn only_a_change_of_standing_touches_the_summary() {
    let mut stored = Stored::begun();
    stored.step(Status::Running);
    assert!(stored.land().plain_step().is_some());
    stored.step(Status::Done);
    assert_eq!(stored.land().standing.unwrap().status, Status::Done);
}

#[test]
fn input_ends_the_unfinished_run_and_begins_the_next_in_one_record() {
    let mut stored = Stored::begun();
    stored.input();
    assert_eq!(stored.land().entries.len(), 1);
    assert_eq!(stored.thread.facts().run.as_ref().unwrap().number, 2);
    let Note::PastRun(past) = &stored.records[1].notes().unwrap()[0] else { panic!("no past run") };
    assert_eq!(past.record.end.as_ref().unwrap().status, RunStatus::Superseded);
}

#[test]
fn notes_that_are_made_together_share_a_record() {
    let mut stored = Stored::begun();
    for request in 1..=3 {
        stored.thread.note([Note::Requests(vec![request])]).unwrap();
    }
    assert_eq!(stored.land().entries.len(), 1);
    assert!(stored.thread.facts().requests.contains(3));
}

#[test]
fn attempts_reach_the_summary_and_progress_resets_them() {
    let mut stored = Stored::begun();
    for attempts in 1..=2 {
        stored.thread.note([Note::Attempt(Time::now())]).unwrap();
        assert_eq!(stored.land().standing.unwrap().attempts, attempts);
    }
    stored.step(Status::Running);
    assert_eq!(stored.land().standing.unwrap().attempts, 0);
    assert_eq!(stored.thread.facts().run.as_ref().unwrap().attempts, 2);
}

#[test]
fn answers_are_recorded_together_once_the_last_has_passed() {
    let (mut stored, questions) = (Stored::begun(), [Id::random(), Id::random()]);
    stored.thread.begin_check(answering(questions), false);
    assert!(stored.thread.check_answer(questions[0], |_| Ok(())).unwrap());
    assert!(stored.thread.take_commit().is_none());
    assert!(!stored.thread.check_answer(questions[1], |_| Ok(())).unwrap());
    assert_eq!(stored.land().entries.len(), 1);
    assert!(questions.iter().all(|id| stored.thread.step().settled(TASK.id, *id).is_some()));
}

#[test]
fn one_refused_answer_drops_the_whole_command() {
    let (mut stored, questions) = (Stored::begun(), [Id::random(), Id::random()]);
    let before = stored.thread.facts().clone();
    stored.thread.begin_check(answering(questions), false);
    let refuse = |_: &Payload| Err(Error::new(ErrorKind::WrongType, "not a bool"));
    stored.thread.check_answer(questions[0], refuse).unwrap();
    stored.thread.check_answer(questions[1], |_| Ok(())).unwrap();
    assert_eq!(stored.thread.end_check().err().unwrap().kind(), ErrorKind::WrongType);
    assert!(stored.thread.take_commit().is_none());
    assert_eq!(stored.thread.facts(), &before);
}

#[test]
fn a_signal_leaves_the_inbox_with_the_record_that_takes_it_and_is_taken_once() {
    let mut stored = Stored::begun();
    let look_and_receive = |stored: &mut Stored| {
        let (key, at) = ("go".to_owned(), Time::now());
        let signal = Signal { key, value: blob(), at, request: None, is_retry: false };
        stored.thread.fill_signals("go", vec![(41, signal)]);
        stored.thread.receive(TASK, Id::random(), "go", None, |_| Ok(())).unwrap()
    };
    assert!(look_and_receive(&mut stored));
    let commit = stored.land();
    assert_eq!((commit.entries.len(), commit.discard), (1, vec![41]));

    stored.thread = stored.thread.into_warm().unwrap();
    assert!(!look_and_receive(&mut stored));
    let commit = stored.land();
    assert_eq!((commit.entries.len(), commit.discard), (0, vec![41]));
}

#[test]
fn a_thread_that_is_ahead_of_its_log_is_never_kept_warm() {
    let mut unlanded = Stored::begun();
    unlanded.step(Status::Done);
    assert!(unlanded.thread.into_warm().is_none());

    let mut failed = Stored::begun();
    let landed = failed.thread.landed().unwrap();
    failed.step(Status::Done);
    failed.thread.take_commit();
    failed.thread.spoil(landed);
    assert_eq!(failed.thread.status(), Status::Running);
    assert!(failed.thread.into_warm().is_none());
}

#[test]
fn a_warm_thread_is_current_only_for_its_own_last_record() {
    let (mut stored, namesake) = (Stored::begun(), Stored::begun());
    assert!(stored.thread.is_current(&stored.records[0]));
    assert!(!stored.thread.is_current(&namesake.records[0]));
    stored.step(Status::Done);
    stored.land();
    assert!(!stored.thread.is_current(&stored.records[0]));
}
