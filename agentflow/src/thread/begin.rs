//! Checks a command against its thread, and makes its one record.

use super::{
    Thread,
    any::no_thread,
    branch::{Origin, new_run},
    claim::Claimed,
    command::{Action, Command, IfUnfinished},
    progress::resting_pause,
    steps::{Header, StepWriter, Typed},
};
use crate::{
    checkpoint::{Status, Ttl},
    codec::Payload,
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{
        Answer, Blob, CallId, CallKind, CallStart, Cause, Facts, Id, Opening, Place, RunSettings,
        RunStart, StepFacts, Time, Wait,
    },
    run::{Board, Outcome, Update},
};
use indexmap::IndexMap;
use std::collections::HashMap;

/// A call on its way from the claim to its first step.
pub struct Beginning<'a, G: DurableGraph> {
    pub thread: &'a Thread<G>,
    pub claimed: &'a Claimed,
    /// The state, if the thread was warm.
    pub warm: Option<Typed<G::State>>,
    pub deps: &'a G::Deps,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The caller runs the steps.
    Run,
    /// The same, and the call is recorded even if nothing is left to run, since its id is handed out.
    Host,
    /// No node runs, so answers are recorded unchecked.
    Submit,
}

pub enum Begun<G: DurableGraph> {
    Ready(Box<Ready<G>>),
    /// The call is a repeat, and there is nothing to run for it.
    Repeat(CallId, Option<Outcome<G::State>>),
}

pub struct Ready<G: DurableGraph> {
    pub board: Board<G>,
    pub keeper: StepWriter<G>,
    /// The call that the steps belong to, if one is open or about to be.
    pub call: Option<CallStart>,
    pub run: Option<RunStart>,
    /// An update that is held back with the answers.
    pub update: Option<Update<G>>,
}

pub fn unfinished(status: Status) -> Error {
    const CUT_SHORT: &str = "`resume`, or drop that run with `abandon` or `run(..).superseding()`";
    let (how, advice) = match status {
        Status::Paused => ("is paused", "`resume` or `answer`, or drop that run with `abandon`"),
        Status::Failed => ("failed", CUT_SHORT),
        _ => ("has not finished", CUT_SHORT),
    };
    let message = format!("its last run {how}, so it takes no new input; go on with {advice}");
    Error::new(ErrorKind::Unfinished, message)
}

impl<G: DurableGraph> Beginning<'_, G> {
    /// Nothing is written unless this succeeds, and then nothing has been flushed.
    pub async fn begin(&mut self, command: Command<Update<G>>) -> Result<Begun<G>, Error> {
        self.check_guard(&command)?;
        if self.is_repeat(&command) {
            return self.repeat(command).await;
        }
        let is_bare = command.from.is_none() && command.with_update.is_none();
        if matches!(command.action, Action::Resume | Action::Wake)
            && is_bare
            && !self.claimed.has_crashed
            && let Some(queued) = self.claimed.next_queued().await?
        {
            self.check_place(command.if_at)?;
            let request = command.request();
            let begun = self.dequeue(queued, command.settings).await?;
            return self.claimed.writer.thread().remember(request).map(|()| begun);
        }
        let (call, opening) = (command.call(self.thread.id()), self.opening(&command)?);
        self.act(command, call, opening).await.map(|ready| Begun::Ready(Box::new(ready)))
    }

    pub async fn act(
        &mut self,
        mut command: Command<Update<G>>,
        call: CallStart,
        opening: Opening,
    ) -> Result<Ready<G>, Error> {
        self.check_place(command.if_at)?;
        match std::mem::replace(&mut command.action, Action::Resume) {
            Action::Input(input) => self.input(input, command, call, opening).await,
            Action::Answer(answers) => self.resume(answers, command, call, opening).await,
            Action::Resume => self.resume(Vec::new(), command, call, opening).await,
            Action::Wake => self.wake(command.settings, call, opening).await,
            _ => Err(Error::new(ErrorKind::InvalidInput, "an edit runs nothing")),
        }
    }

    pub fn status(&self) -> Status {
        self.claimed.writer.thread().status()
    }

    pub fn facts<T>(&self, look: impl FnOnce(&Facts) -> T) -> T {
        look(self.claimed.writer.thread().facts())
    }

    pub fn check_guard(&self, command: &Command<Update<G>>) -> Result<(), Error> {
        let guarded = command.guard.as_ref().zip(self.claimed.summary.as_ref());
        guarded.map_or(Ok(()), |(guard, summary)| guard(summary))
    }

    pub fn is_repeat(&self, command: &Command<Update<G>>) -> bool {
        command.request().is_some_and(|request| self.facts(|it| it.requests.contains(request)))
    }

    pub fn place(&self) -> Place {
        self.claimed.writer.thread().head().map(|head| head.step).into()
    }

    pub fn check_place(&self, expected: Option<Place>) -> Result<(), Error> {
        let name = |place| match place {
            Place::Start => "before its first step".to_owned(),
            Place::Step(step) => format!("at step {step}"),
        };
        match expected.filter(|&expected| expected != self.place()) {
            None => Ok(()),
            Some(expected) => {
                let message = format!("it is {}, and not {}", name(self.place()), name(expected));
                Err(Error::new(ErrorKind::Moved, message))
            }
        }
    }

    /// What every command records, whatever its action.
    pub fn opening(&self, command: &Command<Update<G>>) -> Result<Opening, Error> {
        let (summary, mut amendment) = (self.claimed.summary.as_ref(), command.amendment.clone());
        if summary.is_none_or(|summary| summary.graph.is_empty() && summary.ttl.is_none()) {
            amendment.ttl = amendment.ttl.or(self.thread.app.ttl.map(Ttl::Of));
        }
        let amendment = super::amend::needed(amendment, summary)?;
        let (request, caller) = (command.request(), command.caller.clone());
        Ok(Opening { request, caller, amendment, ..Opening::default() })
    }

    async fn input(
        &mut self,
        input: Update<G>,
        command: Command<Update<G>>,
        call: CallStart,
        opening: Opening,
    ) -> Result<Ready<G>, Error> {
        let from = command.from.filter(|&from| from != self.place());
        let (status, policy) = (self.status(), command.if_unfinished);
        if from.is_none() && status != Status::Done && policy != IfUnfinished::Abandon {
            if !self.facts(|facts| facts.can_supersede(status)) {
                return Err(unfinished(Status::Paused));
            }
            if policy == IfUnfinished::Refuse {
                return Err(unfinished(status));
            }
        }
        let goes_first = call.was_queued || policy == IfUnfinished::Abandon;
        if !goes_first && self.claimed.oldest_queued().await?.is_some() {
            let message =
                "other input is queued; go behind it with `.queued()`, or run it with `wake`";
            return Err(Error::new(ErrorKind::Busy, message));
        }
        let Origin { typed, .. } = self.origin(from).await?;
        let (mut state, mut keeper) = StepWriter::of_thread(&self.claimed.writer, typed);
        keeper.fold_input(&mut state, input, None, true)?;
        let board = Board::after(None, state, self.deps)?;
        let Command { context, caller, settings, .. } = command;
        let run = RunStart { id: call.id, context: context.map(Blob), caller, settings };
        let opening = Some(Opening { run: Some(run.clone()), call: Some(call.clone()), ..opening });
        let (cause, status) = (Cause::Input, Status::Running);
        keeper.write(Header { cause, parent: from, opening, status }, &board)?;
        Ok(Ready { board, keeper, call: Some(call), run: Some(run), update: None })
    }

    async fn resume(
        &mut self,
        answers: Vec<(String, Payload)>,
        command: Command<Update<G>>,
        call: CallStart,
        mut opening: Opening,
    ) -> Result<Ready<G>, Error> {
        let Command { from, with_update, context, caller, settings, .. } = command;
        let from = from.filter(|&from| from != self.place());
        if self.place() == Place::Start || from == Some(Place::Start) {
            return Err(no_thread());
        }
        let Origin { typed, next, run } = self.origin(from).await?;
        let (state, mut keeper) = StepWriter::of_thread(&self.claimed.writer, typed);
        let mut board = keeper.board(state, &next)?;
        opening.answers = self.facts(|facts| match from {
            Some(_) => accept(&StepFacts::default(), answers),
            None => accept(&facts.step, answers),
        })?;
        let (has_answers, is_done) = (!opening.answers.is_empty(), next.is_empty());

        let goes_on = self.facts(|it| it.unfinished_run().is_some() || is_done && it.run.is_some());
        let mut run = match self.facts(|it| it.run.clone()).filter(|_| goes_on && from.is_none()) {
            Some(stored) => {
                let settings = settings.or(self.settings_to_keep(stored.start.settings.clone()));
                opening.settings = (settings != stored.start.settings).then(|| settings.clone());
                opening.context = context.clone().map(Blob);
                RunStart { settings, ..stored.start }
            }
            None => {
                let inherited = new_run(run, caller);
                let run = RunStart { id: call.id, settings, ..inherited };
                let context = context.clone().map(Blob).or(run.context.clone());
                opening.run.insert(RunStart { context, ..run }).clone()
            }
        };
        run.context = context.map(Blob).or(run.context);

        // A run that lost its runner goes on as the same call, which others may be waiting for.
        let open = self.facts(|facts| facts.open_call().map(|call| call.start.clone()));
        let is_bare = !has_answers && from.is_none() && with_update.is_none();
        if is_bare && is_done && self.mode == Mode::Run {
            return Ok(Ready { board, keeper, call: None, run: None, update: None });
        }
        let call = match open.filter(|_| from.is_none()) {
            Some(open) if !has_answers => open,
            _ => opening.call.insert(call).clone(),
        };
        let writer = &self.claimed.writer;
        if self.claimed.has_messages && from.is_none() {
            writer.read_awaited_signals().await?;
        }
        let (status, mut update) = (if is_done { Status::Done } else { Status::Running }, None);
        match with_update {
            held if has_answers && self.mode != Mode::Submit => {
                writer.thread().begin_check(opening, held.is_some());
                update = held;
            }
            with_update if from.is_some() => {
                let cause = if with_update.is_some() { Cause::Update } else { Cause::Fork };
                with_update
                    .map_or(Ok(()), |it| keeper.fold_input(&mut board.state, it, None, false))?;
                let header = Header { cause, parent: from, opening: Some(opening), status };
                keeper.write_stored(header, &board.state, &next, None)?;
            }
            Some(update) => {
                keeper.fold_input(&mut board.state, update, None, false)?;
                keeper.write_edit(&board.state, opening, status)?;
            }
            None if opening.is_empty() => {}
            None => writer.thread().open(opening, status)?,
        }
        writer.thread().wake_all_unless_news();
        Ok(Ready { board, keeper, call: Some(call), run: Some(run), update })
    }

    /// A run's settings hold until it ends, but whoever resumes it lifts the one that stopped it.
    fn settings_to_keep(&self, mut settings: RunSettings) -> RunSettings {
        let status = self.status();
        self.facts(|facts| match (status, facts.step.failure().and_then(|failure| failure.kind)) {
            (Status::Paused, _) if facts.step.waits().next().is_none() => {
                settings.pause_before = None
            }
            (Status::Failed, Some(ErrorKind::StepLimit)) => settings.step_limit = None,
            (Status::Failed, Some(ErrorKind::Timeout)) => settings.timeout = None,
            _ => {}
        });
        settings
    }

    async fn wake(
        &mut self,
        settings: RunSettings,
        call: CallStart,
        mut opening: Opening,
    ) -> Result<Ready<G>, Error> {
        if self.claimed.summary.is_none() {
            return Err(no_thread());
        }
        self.claimed.check_due().await?;
        let Origin { typed, next, .. } = self.origin(None).await?;
        let (state, mut keeper) = StepWriter::of_thread(&self.claimed.writer, typed);
        let board = keeper.board(state, &next)?;

        let (run, last) = self.facts(|it| (it.unfinished_run().cloned(), it.call.clone()));
        let run = run.map(|run| run.start).unwrap_or_else(|| {
            let run = RunStart { id: call.id, ..new_run(None, None) };
            opening.run.insert(run).clone()
        });
        let call = match last {
            Some(open) if open.end.is_none() => open.start,
            last => {
                let metadata = call.metadata.clone().or(last.and_then(|last| last.start.metadata));
                opening.call.insert(CallStart { metadata, ..call }).clone()
            }
        };
        let mut thread = self.claimed.writer.thread();
        if !opening.is_empty() {
            thread.open(opening, Status::Running)?;
        }
        thread.wake_all_unless_news();
        // A host's settings are only defaults.
        let settings = match self.mode {
            Mode::Host => run.settings.clone().or(settings),
            _ => settings.or(run.settings.clone()),
        };
        let run = RunStart { settings, ..run };
        Ok(Ready { board, keeper, call: Some(call), run: Some(run), update: None })
    }

    /// Finishes what is left of the run that the request belongs to, or gives that run's outcome.
    async fn repeat(&mut self, command: Command<Update<G>>) -> Result<Begun<G>, Error> {
        let id = CallId(command.call(self.thread.id()).id);
        if self.mode != Mode::Run {
            return Ok(Begun::Repeat(id, None));
        }
        let call = self.thread.find_call(id).await?;
        let (run, end) = call.map(|call| (call.run, call.end)).unwrap_or_default();
        let (latest, count) =
            self.facts(|facts| facts.run.as_ref().map(|run| (run.start.id, run.number))).unzip();
        // A `resume` that joins an open call has no call of its own.
        if run.is_none() && count > Some(1) && !matches!(command.action, Action::Resume) {
            let message = "the request was taken before, and its outcome has been pruned since";
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        // After an edit, the latest step is no longer the outcome of a run that is over.
        let has_moved_on = self.facts(|facts| facts.unfinished_run().is_none())
            && end.is_some_and(|end| Place::from(end.step) != self.place());
        if let Some(run) = run.filter(|&run| Some(run) != latest || has_moved_on) {
            let outcome = self.thread.read_run_progress(run).await?.into_outcome();
            return Ok(Begun::Repeat(id, outcome.transpose()?));
        }
        if self.status() == Status::Paused && !self.claimed.has_news().await? {
            let thread = self.claimed.writer.thread();
            let head = thread.head().ok_or_else(no_thread)?;
            let pause =
                resting_pause(Status::Paused, head.step, &head.next, thread.step(), G::TOPOLOGY)?;
            return Ok(Begun::Repeat(id, Some(Outcome::Paused(pause))));
        }
        let command = Command { settings: command.settings, ..Command::new(Action::Resume) };
        let call = CallStart { kind: CallKind::Resume, ..command.call(self.thread.id()) };
        let ready = self.resume(Vec::new(), command, call, Opening::default()).await?;
        Ok(Begun::Ready(Box::new(ready)))
    }
}

/// The answers by their questions' ids, if each of those is open.
pub fn accept(
    step: &StepFacts,
    answers: Vec<(String, Payload)>,
) -> Result<IndexMap<Id, Answer>, Error> {
    if answers.is_empty() {
        return Ok(IndexMap::new());
    }
    let questions = step.open_waits().filter(|wait| wait.asked().is_some());
    let mut open: HashMap<Id, &Wait> = questions.map(|wait| (wait.id, wait)).collect();
    let not_open = |message: String| Error::new(ErrorKind::NotOpen, message);
    let accepted = answers.into_iter().map(|(id, value)| {
        let Some(wait) = Id::parse(&id).and_then(|id| open.remove(&id)) else {
            if let Some(wait) = open.values().find(|wait| wait.key == id) {
                let message = format!("{id:?} is a question's key; answer by its id, {}", wait.id);
                return Err(not_open(message));
            }
            return Err(not_open(format!(
                "the question {id:.64?} is not open: it was answered, replaced or never asked; \
                 `snapshot` lists the open ones"
            )));
        };
        if wait.until.is_some_and(Time::is_past) {
            return Err(not_open(format!(
                "the question {:?} has expired; call `resume`",
                wait.key
            )));
        }
        Ok((wait.id, Answer { task: wait.task, key: wait.key.clone(), value: Blob(value) }))
    });
    accepted.collect()
}
