//! How a run on a thread begins and ends.

use super::{
    keeper::Recorder,
    load::Trail,
    session::{Session, existing},
};
use crate::{
    checkpoint::Status,
    codec::{CodecError, Payload},
    context::{NodeName, Question, Scope, unstorable},
    error::{Error, ErrorKind},
    graph::{DurableGraph, Graph, Node},
    log::{Blob, Cause, Failure, Id, Log, Note, Notes, Time, Wait, WaitsOn},
    run::{Board, Frozen, Halt, Launch, Opened, Outcome, Pause, PauseReason, Update},
};
use std::{collections::HashMap, sync::Arc};

/// Marks a [`Run`](crate::Run) on a thread, which gives an [`Outcome`].
pub struct OnThread<G: Graph> {
    pub(super) log: Log,
    pub(super) action: Action<G>,
    /// What a stop leaves the thread as.
    pub(super) once_stopped: Status,
    pub(super) request: Option<u64>,
    /// Whether input takes the place of a run that was cut short.
    pub(super) supersedes: bool,
}

pub(super) type Answers = Vec<(String, Result<Payload, CodecError>)>;

pub(super) enum Action<G: Graph> {
    Run(Update<G>),
    Resume,
    Wake,
    Answer(Answers),
    #[cfg(feature = "server")]
    TryAnswers(Answers),
}

impl<G: DurableGraph> Launch<G> for OnThread<G> {
    type Output = Outcome<G::State>;
    type Keeper = Recorder<G>;
    type Loaded = Opened<G, Recorder<G>>;

    async fn load(self, deps: &G::Deps) -> Result<Self::Loaded, Error> {
        let log = self.log.clone();
        let begin = |session: Arc<Session>, trail| async move {
            let mut keeper = Recorder::of(session);
            keeper.once_stopped = self.once_stopped;
            let board = self.begin(&mut keeper, trail, deps).await?;
            let scope = Scope {
                ledger: Some(keeper.ledger.clone()),
                id: Some(keeper.id),
                ..Scope::default()
            };
            Ok(Opened {
                board,
                scope: Some(Box::new(scope)),
                step: keeper.step(),
                visit: keeper.visit,
                keeper,
            })
        };
        Session::open(&log, G::TOPOLOGY.name, begin).await
    }

    fn open(loaded: Self::Loaded) -> Self::Loaded {
        loaded
    }

    async fn close(
        board: Frozen<G>,
        keeper: Recorder<G>,
        _: u64,
        halt: Result<Halt, Error>,
    ) -> Result<Self::Output, Error> {
        let mut paused = match halt {
            Ok(Halt::Done) => Ok(None),
            Ok(halt) => pause(&keeper, &board, halt).await.map(Some),
            Err(error) => Err(error),
        };
        if let Some(session) = keeper.session() {
            if let Err(error) = &paused {
                note_failure(session, error).await;
            }
            session.release().await;
            paused = paused.and_then(|paused| answers_fit(&keeper).map(|()| paused));
            paused = paused.map_err(|error| session.writer.log.blame(error));
        }
        Ok(paused?.map_or_else(|| Outcome::Done(board.into_state()), Outcome::Paused))
    }

    fn outcome(outcome: Self::Output) -> Self::Output {
        outcome
    }
}

impl<G: DurableGraph> OnThread<G> {
    /// Records what the call brings, and gives the board to go on from.
    pub(super) async fn begin(
        self,
        keeper: &mut Recorder<G>,
        trail: Option<Trail>,
        deps: &G::Deps,
    ) -> Result<Board<G>, Error> {
        if self.is_repeat(&keeper.ledger.notes()) {
            return repeat(keeper, existing(trail)?).await;
        }
        keeper.request = self.request;
        match self.action {
            Action::Run(input) => start(keeper, trail, input, self.supersedes, deps).await,
            Action::Resume => resume(keeper, existing(trail)?, Vec::new()).await,
            Action::Wake => wake(keeper, existing(trail)?).await,
            Action::Answer(answers) => resume(keeper, existing(trail)?, answers).await,
            #[cfg(feature = "server")]
            Action::TryAnswers(answers) => try_answers(keeper, existing(trail)?, answers).await,
        }
    }
}

pub(super) fn unfinished(status: Status) -> Error {
    let (how, advice) = match status {
        Status::Paused => ("is paused", "`resume` or `answer`, or drop that run with `abandon`"),
        Status::Failed => ("failed", CUT_SHORT),
        _ => ("has not finished", CUT_SHORT),
    };
    let message = format!("its last run {how}, so it takes no new input; go on with {advice}");
    Error::new(ErrorKind::Unfinished, message)
}

const CUT_SHORT: &str = "`resume`, or drop that run with `abandon` or `run(..).superseding()`";

async fn start<G: DurableGraph>(
    keeper: &mut Recorder<G>,
    trail: Option<Trail>,
    input: Update<G>,
    supersedes: bool,
    deps: &G::Deps,
) -> Result<Board<G>, Error> {
    let mut state = match trail {
        None => G::State::default(),
        Some(trail) => {
            let asks = keeper.ledger.notes().open_waits().any(|it| Question::of(it).is_some());
            let status = if asks { Status::Paused } else { trail.last().header.status };
            if status != Status::Done && (status == Status::Paused || !supersedes) {
                return Err(unfinished(status));
            }
            keeper.restore(&trail.restore()?)?
        }
    };
    keeper.fold_input(&mut state, input, None, true)?;
    let board = Board::after(None, state, deps)?;
    keeper.checkpoint(Cause::Input, &board, Status::Running).await?;
    Ok(board)
}

async fn resume<G: DurableGraph>(
    keeper: &mut Recorder<G>,
    trail: Trail,
    answers: Answers,
) -> Result<Board<G>, Error> {
    let board = keeper.restore_board(&trail.restore()?)?;
    let ledger = &keeper.ledger;
    let answers = accept(&ledger.notes(), answers)?;
    keeper.answered = answers.iter().map(|(id, _)| *id).collect();
    let was_idle = !matches!(trail.last().header.status, Status::Running | Status::Done);
    let request = keeper.request.take().filter(|_| trail.last().header.status != Status::Done);
    if was_idle || !answers.is_empty() || request.is_some() {
        let request = request.map(|request| Note::Requests(vec![request]));
        let answers =
            answers.into_iter().map(|(id, it)| Note::Settled { id, value: Some(Blob(it)) });
        ledger.note_in(&mut ledger.notes(), answers.chain(request), Some(Status::Running))?;
        ledger.flush().await?;
    }
    if ledger.notes().open_waits().any(|wait| wait.on == WaitsOn::Signal) {
        ledger.refresh_inbox().await?;
    }
    let notes = &mut *ledger.notes();
    notes.wake_all = !notes.any_news(Time::now());
    Ok(board)
}

#[cfg(feature = "server")]
async fn try_answers<G: DurableGraph>(
    keeper: &mut Recorder<G>,
    trail: Trail,
    answers: Answers,
) -> Result<Board<G>, Error> {
    let answers = accept(&keeper.ledger.notes(), answers)?;
    let ids: Vec<Id> = answers.iter().map(|(id, _)| *id).collect();
    for (id, answer) in answers {
        let notes = &mut *keeper.ledger.notes();
        notes.refused.remove(&id);
        notes.on_trial.insert(id, answer);
    }
    let board = resume(keeper, trail, Vec::new()).await?;
    keeper.answered = ids;
    Ok(board)
}

/// Goes on, but leaves a thread that the first call paused at that same pause.
async fn repeat<G: DurableGraph>(
    keeper: &mut Recorder<G>,
    trail: Trail,
) -> Result<Board<G>, Error> {
    let was_paused = trail.last().header.status == Status::Paused;
    let board = resume(keeper, trail, Vec::new()).await?;
    let notes = &mut *keeper.ledger.notes();
    notes.wake_all &= !was_paused;
    notes.passed_breakpoint &= !was_paused;
    Ok(board)
}

async fn wake<G: DurableGraph>(keeper: &mut Recorder<G>, trail: Trail) -> Result<Board<G>, Error> {
    let is_due = match trail.last().header.status {
        Status::Running => true,
        Status::Paused => {
            keeper.ledger.refresh_inbox().await?;
            keeper.ledger.notes().any_news(Time::now())
        }
        Status::Stopped | Status::Failed | Status::Done => false,
    };
    if !is_due {
        return Err(Error::new(ErrorKind::NotDue, "it was not left running, and nothing is due"));
    }
    resume(keeper, trail, Vec::new()).await
}

/// The answers by id, if each is to a question that is open.
fn accept(notes: &Notes, answers: Answers) -> Result<Vec<(Id, Payload)>, Error> {
    let questions = open_questions(notes, &answers)?;
    let accepted = questions.into_iter().zip(answers).map(|(wait, (_, answer))| {
        let answer =
            answer.map_err(|why| unstorable(format_args!("the answer to {:?}", wait.key), why))?;
        Ok((wait.id, answer))
    });
    accepted.collect()
}

/// The question of each answer, if all are open.
pub(super) fn open_questions<'a>(
    notes: &'a Notes,
    answers: &Answers,
) -> Result<Vec<&'a Wait>, Error> {
    let questions = notes.open_waits().filter(|wait| matches!(wait.on, WaitsOn::Answer(_)));
    let mut open: HashMap<Id, &Wait> = questions.map(|wait| (wait.id, wait)).collect();
    let not_open = |message: String| Error::new(ErrorKind::NotOpen, message);
    let found = answers.iter().map(|(id, _)| {
        let Some(wait) = Id::parse(id).and_then(|id| open.remove(&id)) else {
            if let Some(wait) = open.values().find(|wait| wait.key == *id) {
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
        Ok(wait)
    });
    found.collect()
}

fn answers_fit<G: DurableGraph>(keeper: &Recorder<G>) -> Result<(), Error> {
    let notes = keeper.ledger.notes();
    let Some((id, why)) = keeper.answered.iter().find_map(|id| notes.refused.get_key_value(id))
    else {
        return Ok(());
    };
    let question = notes.open_waits().find(|wait| wait.id == *id).and_then(Question::of);
    Err(question.and_then(|question| question.refusal()).unwrap_or_else(|| {
        Error::new(ErrorKind::WrongType, format!("the question {id} takes another type: {why}"))
    }))
}

async fn pause<G: DurableGraph>(
    keeper: &Recorder<G>,
    board: &Board<G>,
    halt: Halt,
) -> Result<Pause, Error> {
    let ledger = &keeper.ledger;
    let (reason, status) = match &halt {
        halt if halt.is_stop() => (PauseReason::Stopped, keeper.once_stopped),
        Halt::Breakpoint => (PauseReason::Breakpoint, Status::Paused),
        _ => (PauseReason::Waiting, Status::Paused),
    };
    match halt {
        Halt::Waiting(parked) => ledger.park(parked, Some(status))?,
        Halt::Breakpoint => {
            ledger.note_in(&mut ledger.notes(), [Note::Breakpoint], Some(status))?
        }
        Halt::Stopped | Halt::Done => ledger.park(Vec::new(), Some(status))?,
    }
    ledger.flush().await?;
    let next = board.frontier.nodes().map(|node| NodeName(node.name().into())).collect();
    Ok(Pause::new(reason, keeper.step(), next, ledger.notes().open_waits()))
}

/// Leaves the error for snapshots and lists to show. If that fails too, the thread looks crashed,
/// and resumes just the same.
async fn note_failure(Session { writer, ledger }: &Session, error: &Error) {
    // A timeout can strike while the last commit is on its way.
    let is_done = || writer.standing().is_some_and(|standing| standing.status == Status::Done);
    if writer.recover() {
        if !is_done() {
            let failed = Note::Failed(Failure {
                message: format!("{:.8192}", error.to_string()),
                kind: Some(error.kind()),
                step: error.step(),
                node: error.node().map(str::to_owned),
            });
            _ = ledger.note_in(&mut ledger.notes(), [failed], Some(Status::Failed));
        }
        _ = ledger.flush().await;
    }
}
