//! What can be asked of a thread, each in a form that is safe to repeat, and what can be seen of it.

use crate::desk::{self, Case, Desk};
use agentflow::{Error, Place, RunStatus, Thread, prelude::*};
use futures_util::TryStreamExt;
use std::time::SystemTime;

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Input,
    Superseding,
    Abandoning,
    InputFrom(Place),
    Queue,
    /// Answers the open question with this index.
    Answer(usize),
    Resume,
    ResumeFrom(u64),
    /// Runs all that was left running or has its turn, as a host would.
    Drain,
    Update,
    Abandon,
    Rewind(u64),
    /// Forks, and goes on with the fork.
    Fork(u64),
}

/// What a call gives, without what differs from one thread to the next.
#[derive(Debug, PartialEq)]
pub enum Reply {
    Accepted,
    Done(Case),
    Paused(u64, Vec<String>),
    Error(ErrorKind),
}

/// An [`Op`] on one thread.
pub struct Call {
    pub op: Op,
    /// It serves as the ticket and as the request id.
    pub number: u32,
    pub thread: String,
    /// The id and the text of the question to answer.
    pub question: (String, String),
}

fn texts(questions: &[agentflow::Question]) -> Vec<String> {
    let mut texts: Vec<String> = questions.iter().map(|it| it.payload.decode().unwrap()).collect();
    texts.sort();
    texts
}

pub async fn is_due(app: &App<Desk>, id: &str) -> Result<bool, Error> {
    Ok(app.due(SystemTime::now()).await?.iter().any(|due| due == id))
}

/// Whether a node failed and that could not be stored, which leaves the thread as a crash does.
async fn is_unrecorded(error: &Error, thread: &Thread<Desk>) -> bool {
    error.kind() == ErrorKind::Node
        && thread.summary().await.unwrap().unwrap().status == Status::Running
}

impl Call {
    pub async fn new(op: Op, number: u32, thread: &Thread<Desk>) -> Self {
        let questions = thread.questions().await.unwrap().into_iter();
        let mut questions: Vec<(String, String)> =
            questions.map(|it| (it.id.to_string(), it.payload.decode().unwrap())).collect();
        questions.sort_by(|a, b| a.1.cmp(&b.1));
        let question = match op {
            Op::Answer(index) => questions.swap_remove(index),
            _ => Default::default(),
        };
        Self { op, number, thread: thread.id().to_owned(), question }
    }

    pub async fn make(&self, app: &App<Desk>, is_shared: bool) -> Reply {
        match self.try_make(app, is_shared).await {
            Err(error) if is_unrecorded(&error, &app.thread(&self.thread)).await => {
                Reply::Error(ErrorKind::Storage)
            }
            reply => reply.unwrap_or_else(|error| Reply::Error(error.kind())),
        }
    }

    async fn try_make(&self, app: &App<Desk>, is_shared: bool) -> Result<Reply, Error> {
        let (thread, ticket, id) = (app.thread(&self.thread), self.number, self.number.to_string());
        let input = thread.run(desk::input(ticket));
        let input = input.context(desk::context(ticket)).caller(desk::caller(ticket));
        let edited = async |edit: agentflow::Edit<Desk>| {
            edit.request_id(&id).await.map(|()| Reply::Accepted)
        };
        let run = match self.op {
            Op::Input => input,
            Op::Superseding => input.superseding(),
            Op::Abandoning => input.abandoning(),
            Op::InputFrom(place) => input.from(place),
            Op::Answer(_) => {
                thread.answer(&self.question.0, desk::answer(&self.question.1)).caller("approver")
            }
            Op::Resume => thread.resume(),
            Op::ResumeFrom(step) => thread.resume().from(step),
            Op::Queue => {
                return input.queued().request_id(&id).submit().await.map(|_| Reply::Accepted);
            }
            Op::Drain => return drain(app, &thread).await,
            Op::Update => return edited(thread.update(Case::update().notes([id.clone()]))).await,
            Op::Abandon => return edited(thread.abandon()).await,
            Op::Rewind(step) => return edited(thread.rewind(step)).await,
            Op::Fork(step) => {
                return match thread.fork(step, &id).await {
                    Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                    _ => Ok(Reply::Accepted),
                };
            }
        };
        let outcome = match is_shared {
            true => match run.request_id(&id).shared().await? {
                Outcome::Done(state) => Outcome::Done(Case::clone(&state)),
                Outcome::Paused(pause) => Outcome::Paused(pause),
            },
            false => run.request_id(&id).await?,
        };
        Ok(match outcome {
            Outcome::Done(state) => Reply::Done(state),
            Outcome::Paused(pause) => Reply::Paused(pause.step, texts(&pause.questions)),
        })
    }
}

async fn drain(app: &App<Desk>, thread: &Thread<Desk>) -> Result<Reply, Error> {
    loop {
        let run = match thread.summary().await? {
            // `wake` would back off, by the real clock.
            Some(summary) if summary.status == Status::Running => thread.resume(),
            _ if is_due(app, thread.id()).await? => thread.wake(),
            _ => return Ok(Reply::Accepted),
        };
        match run.shared().await {
            Err(error) if error.kind() != ErrorKind::Node => return Err(error),
            Err(error) if is_unrecorded(&error, thread).await => return Err(error),
            _ => {}
        }
    }
}

/// What can be read back of a thread, newest first.
#[derive(Debug, Default, PartialEq)]
pub struct View {
    pub head: Option<(u64, Status)>,
    pub questions: Vec<String>,
    pub runs: Vec<RunView>,
    /// The callers whose input waits its turn.
    pub queue: Vec<String>,
    /// Each step's number, parent, run and cause.
    pub steps: Vec<(u64, Place, Option<u64>, agentflow::Cause)>,
    pub state: Case,
}

#[derive(Debug, PartialEq)]
pub struct RunView {
    pub number: u64,
    pub status: RunStatus,
    pub caller: Option<String>,
    pub steps: (Option<u64>, Option<u64>),
    pub error: Option<ErrorKind>,
}

impl View {
    pub async fn of(thread: &Thread<Desk>) -> Self {
        let Some(now) = thread.snapshot().await.unwrap() else { return Self::default() };
        let runs = thread.runs().map_ok(|run| RunView {
            number: run.number,
            status: run.status,
            caller: run.caller.map(|it| it.id),
            steps: (run.first_step, run.last_step),
            error: run.error_kind,
        });
        let calls: Vec<_> = thread.calls().try_collect().await.unwrap();
        let queued = calls.into_iter().filter(|call| call.status == RunStatus::Queued);
        let steps = thread.timeline().map_ok(|it| (it.step, it.parent, it.run, it.cause));
        Self {
            head: Some((now.step, now.status)),
            questions: texts(&now.questions),
            runs: runs.try_collect().await.unwrap(),
            queue: queued.map(|call| call.caller.unwrap().id).collect(),
            steps: steps.try_collect().await.unwrap(),
            state: now.state,
        }
    }
}
