//! All that one call brings to a thread. It is checked whole, and committed as one record.

use crate::{
    checkpoint::{Amendment, Summary},
    codec::Payload,
    error::{Error, ErrorKind},
    log::{Blob, CallId, CallKind, CallStart, Caller, Place, RunSettings, Time, request_number},
};
use std::sync::Arc;

/// What a [`Command`] asks for. `U` is an update, in whatever form.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action<U> {
    /// As [`Thread::run`](crate::Thread::run).
    Input(U),
    /// As [`Thread::resume`](crate::Thread::resume).
    Resume,
    /// As [`Thread::wake`](crate::Thread::wake).
    Wake,
    /// As [`Thread::answer_all`](crate::Thread::answer_all), by the ids of the questions.
    Answer(Vec<(String, Payload)>),
    /// As [`Thread::update`](crate::Thread::update).
    Update(U),
    /// As [`Thread::update_as`](crate::Thread::update_as), with the node's name.
    UpdateAs(String, U),
    /// As [`Thread::complete_task`](crate::Thread::complete_task), with the task's id.
    CompleteTask(String, U),
    /// As [`Thread::abandon`](crate::Thread::abandon).
    Abandon,
    /// As [`Thread::rewind`](crate::Thread::rewind), to the command's `from`.
    Rewind,
}

/// What input does about a last run that has not finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfUnfinished {
    /// It is refused.
    #[default]
    Refuse,
    /// As [`Run::superseding`](crate::Run::superseding).
    Supersede,
    /// As [`Run::abandoning`](crate::Run::abandoning).
    Abandon,
    /// As [`Run::queued`](crate::Run::queued).
    Queue,
}

/// All that one call brings to a thread. Each field is what the method of the same name on
/// [`Run`](crate::Run) sets.
#[derive(Clone)]
#[non_exhaustive]
pub struct Command<U> {
    /// What it asks for.
    pub action: Action<U>,
    /// The place to go on from, in place of the latest step.
    pub from: Option<Place>,
    /// The place that the thread must be at.
    pub if_at: Option<Place>,
    /// An update to fold in before resuming or answering.
    pub with_update: Option<U>,
    /// What input does about a last run that has not finished.
    pub if_unfinished: IfUnfinished,
    /// The id that makes it safe to repeat.
    pub request_id: Option<String>,
    /// Who makes it.
    pub caller: Option<Caller>,
    /// The run's context.
    pub context: Option<Payload>,
    /// What is kept with the call, for whoever lists it.
    pub metadata: Option<Payload>,
    /// Limits and breakpoints.
    pub settings: RunSettings,
    /// Labels, metadata and expiry to give the thread.
    pub amendment: Amendment,
    /// Checked under the claim, on a thread that exists.
    pub(crate) guard: Option<Guard>,
}

pub type Guard = Arc<dyn Fn(&Summary) -> Result<(), Error> + Send + Sync>;

impl<U> Command<U> {
    /// A command that brings nothing else.
    pub fn new(action: Action<U>) -> Self {
        Self {
            action,
            from: None,
            if_at: None,
            with_update: None,
            if_unfinished: IfUnfinished::Refuse,
            request_id: None,
            caller: None,
            context: None,
            metadata: None,
            settings: RunSettings::default(),
            amendment: Amendment::default(),
            guard: None,
        }
    }

    /// The same command, with its updates in another form.
    pub fn try_map<V, E>(self, f: impl Fn(U) -> Result<V, E>) -> Result<Command<V>, E> {
        let action = match self.action {
            Action::Input(update) => Action::Input(f(update)?),
            Action::Update(update) => Action::Update(f(update)?),
            Action::UpdateAs(node, update) => Action::UpdateAs(node, f(update)?),
            Action::CompleteTask(task, update) => Action::CompleteTask(task, f(update)?),
            Action::Answer(answers) => Action::Answer(answers),
            Action::Resume => Action::Resume,
            Action::Wake => Action::Wake,
            Action::Abandon => Action::Abandon,
            Action::Rewind => Action::Rewind,
        };
        Ok(Command {
            action,
            from: self.from,
            if_at: self.if_at,
            with_update: self.with_update.map(f).transpose()?,
            if_unfinished: self.if_unfinished,
            request_id: self.request_id,
            caller: self.caller,
            context: self.context,
            metadata: self.metadata,
            settings: self.settings,
            amendment: self.amendment,
            guard: self.guard,
        })
    }

    /// Whether it changes the thread without running it.
    pub fn is_edit(&self) -> bool {
        !matches!(self.action, Action::Input(_) | Action::Resume | Action::Wake | Action::Answer(_))
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.if_unfinished == IfUnfinished::Queue && matches!(self.action, Action::Input(_))
    }

    pub(super) fn request(&self) -> Option<u64> {
        self.request_id.as_deref().map(request_number)
    }

    /// The start of its call, whose id follows from the request id if it has one.
    pub(super) fn call(&self, thread: &str) -> CallStart {
        let id = self.request().map_or_else(CallId::random, |it| CallId::of_request(thread, it));
        let kind = match self.action {
            Action::Input(_) => CallKind::Input,
            Action::Answer(_) => CallKind::Answer,
            Action::Wake => CallKind::Wake,
            _ => CallKind::Resume,
        };
        let (caller, metadata) = (self.caller.clone(), self.metadata.clone().map(Blob));
        CallStart { id: id.0, kind, caller, metadata, at: Time::now(), was_queued: false }
    }

    /// Refuses what no thread could take.
    pub(super) fn check(&self) -> Result<(), Error> {
        super::amend::check(&self.amendment, None, self.caller.as_ref())?;
        let problem = match (&self.action, self.from, &self.with_update) {
            (Action::Rewind, None, _) => "a rewind needs the place to go back to",
            (Action::Wake | Action::CompleteTask(..), Some(_), _) => "this call cannot rewind",
            (Action::Resume | Action::Answer(_), ..) | (_, _, None) => return Ok(()),
            _ => "`with_update` goes only with `resume` or `answer`",
        };
        Err(Error::new(ErrorKind::InvalidInput, problem))
    }
}
