//! Questions, timers and signals. None holds anything while it waits: the node ends, and runs again.

use super::{Ctx, Task, check_key, task::Local, unstorable};
use crate::{
    codec::{self, CodecError, Payload},
    error::{Error, ErrorKind},
    log::{Asked, AskedAgain, Blob, Id, Note, Time, Wait, WaitsOn},
};
use futures_util::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use std::{
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll, ready},
    time::SystemTime,
};

impl<D> Ctx<D> {
    /// Asks a question, and pauses the thread until it is answered. The node then runs again from
    /// its start, and this call gives the answer.
    ///
    /// An answer holds only for the payload that was shown, so compute that the same way each time,
    /// or within [`once`](Self::once).
    pub fn interrupt<T: DeserializeOwned>(
        &self,
        key: &str,
        payload: &(impl Serialize + ?Sized),
    ) -> Waiting<'_, T> {
        let shown = Payload::new(payload)
            .and_then(|shown| Ok((shown, codec::fingerprint(payload, self.task.local().id.0)?)));
        Waiting::new(&self.task, key, Some(shown))
    }

    /// Takes the oldest signal with this key, and pauses the thread until there is one. Each signal
    /// goes to one wait.
    pub fn wait_for<T: DeserializeOwned>(&self, key: &str) -> Waiting<'_, T> {
        Waiting::new(&self.task, key, None)
    }

    /// Pauses the thread until `time`. When the node runs again, the time first given holds.
    pub async fn sleep_until(&self, key: &str, time: SystemTime) -> Result<(), Error> {
        check_key(key)?;
        let local = self.task.local();
        let id = local.next_call(&[b"timer", key.as_bytes()]);
        let until = first_deadline(local, id, time.into())?;
        if until.is_past() {
            return Ok(());
        }
        Err(pause(local, id, key.to_owned(), Some(until), WaitsOn::Timer))
    }
}

/// A type's name without its modules, which are private and change.
fn without_paths(name: &str) -> String {
    let is_boundary = |letter: char| !letter.is_alphanumeric() && !"_:".contains(letter);
    name.split_inclusive(is_boundary).filter_map(|path| path.rsplit("::").next()).collect()
}

fn first_deadline(local: &Local, id: Id, at: Time) -> Result<Time, Error> {
    let recorded = local.ledger.notes().deadlines.get(&id).copied();
    recorded.map_or_else(|| local.ledger.note([Note::Deadline { id, at }]).map(|()| at), Ok)
}

fn pause(local: &Local, id: Id, key: String, until: Option<Time>, on: WaitsOn) -> Error {
    let wait = Wait { id, task: local.task, key, until, on };
    let error = Error::new(ErrorKind::Paused, format!("the node waits for {wait}"));
    local.wait([wait]);
    error
}

/// A question or a wait for a signal. Await it, or give it a deadline with [`Waiting::until`].
#[must_use = "nothing is asked or waited for until this is awaited"]
pub struct Waiting<'a, T> {
    request: Option<Request<'a>>,
    running: Option<BoxFuture<'a, Result<Option<Payload>, Error>>>,
    value: PhantomData<fn() -> T>,
}

struct Request<'a> {
    task: &'a Task,
    key: String,
    /// A question's payload and its fingerprint.
    shown: Option<Result<(Payload, u128), CodecError>>,
    until: Option<Time>,
    expects: &'static str,
    fits: fn(&Payload) -> Result<(), CodecError>,
}

impl<'a, T: DeserializeOwned> Waiting<'a, T> {
    fn new(task: &'a Task, key: &str, shown: Option<Result<(Payload, u128), CodecError>>) -> Self {
        let expects = std::any::type_name::<T>();
        let fits = |value: &Payload| codec::read_given::<T>(value).map(drop);
        let request = Request { task, key: key.to_owned(), shown, until: None, expects, fits };
        Self { request: Some(request), running: None, value: PhantomData }
    }

    /// Gives `None` once `time` is past. When the node runs again, the time first given holds.
    pub fn until(
        mut self,
        time: SystemTime,
    ) -> impl Future<Output = Result<Option<T>, Error>> + use<'a, T> {
        if let Some(request) = &mut self.request {
            request.until = Some(time.into());
        }
        std::future::poll_fn(move |cx| self.poll_value(cx))
    }

    fn poll_value(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<T>, Error>> {
        if let Some(request) = self.request.take() {
            self.running = Some(Box::pin(request.settle()));
        }
        let Some(running) = &mut self.running else { return Poll::Pending };
        let value = ready!(running.as_mut().poll(cx))?.as_ref().map(codec::read_given).transpose();
        Poll::Ready(value.map_err(|cause| Error::new(ErrorKind::Incompatible, cause)))
    }
}

impl<T: DeserializeOwned> Future for Waiting<'_, T> {
    type Output = Result<T, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let expired = "this wait expired under earlier code, which gave it a deadline";
        let value = ready!(self.get_mut().poll_value(cx))?;
        Poll::Ready(value.ok_or_else(|| Error::new(ErrorKind::Incompatible, expired)))
    }
}

impl Request<'_> {
    async fn settle(mut self) -> Result<Option<Payload>, Error> {
        check_key(&self.key)?;
        let shown =
            self.shown.take().transpose().map_err(|cause| {
                unstorable(format_args!("the payload of {:?}", self.key), cause)
            })?;
        let (local, key) = (self.task.local(), self.key.as_bytes());
        let id = match &shown {
            Some((_, fingerprint)) => {
                local.next_call(&[b"question", key, &fingerprint.to_le_bytes()])
            }
            None => local.next_call(&[b"signal", key]),
        };
        self.until = self.until.map(|until| first_deadline(local, id, until)).transpose()?;
        // Read before the inbox is, so that no signal sent in time can be missed.
        let expired = self.until.is_some_and(Time::is_past);
        match shown {
            Some(_) => self.take_answer(id)?,
            None => self.take_signal(id).await?,
        }
        let mut settled = local.ledger.notes().settled.get(&id).cloned();
        if settled.is_none() && expired {
            local.ledger.note([Note::Settled { id, value: None }])?;
            settled = Some(None);
        }
        if let Some(value) = settled {
            if shown.is_some() {
                local.got_past(id, self.key);
            }
            local.ledger.flush().await?;
            return Ok(value);
        }
        let on = shown.map_or(WaitsOn::Signal, |(payload, _)| {
            WaitsOn::Answer(Box::new(Asked {
                node: self.task.node.to_owned(),
                path: self.task.path(),
                payload: Blob(payload),
                expects: without_paths(self.expects),
                again: local.ledger.notes().refused.get(&id).cloned().map(AskedAgain::WrongType),
            }))
        });
        Err(pause(local, id, self.key, self.until, on))
    }

    fn scripted(&self) -> Option<Payload> {
        self.task.scope.as_ref()?.script.as_ref()?.take(&self.key)
    }

    /// Only here is the answer's type known, so only here can a wrong one be turned away.
    fn take_answer(&self, id: Id) -> Result<(), Error> {
        let ledger = &self.task.local().ledger;
        if !ledger.notes().settled.contains_key(&id)
            && let Some(value) = self.scripted()
        {
            ledger.note([Note::Settled { id, value: Some(Blob(value)) }])?;
        }
        let on_trial = ledger.notes().on_trial.remove(&id);
        let answer = on_trial.or_else(|| ledger.notes().settled.get(&id).cloned().flatten());
        match answer.as_ref().map(self.fits) {
            Some(Err(cause)) => ledger.note([Note::Refused { id, why: cause.to_string() }]),
            _ => Ok(()),
        }
    }

    async fn take_signal(&self, id: Id) -> Result<(), Error> {
        let ledger = &self.task.local().ledger;
        if ledger.notes().settled.contains_key(&id) || self.receive(id)? {
            return Ok(());
        }
        ledger.refresh_inbox().await?;
        self.receive(id).map(drop)
    }

    fn receive(&self, id: Id) -> Result<bool, Error> {
        let ledger = &self.task.local().ledger;
        if let Some(value) = self.scripted() {
            return ledger.note([Note::Settled { id, value: Some(Blob(value)) }]).map(|()| true);
        }
        let notes = &mut *ledger.notes();
        let in_time = |at| self.until.is_none_or(|until| at <= until);
        let queue = notes.inbox.get_mut(&self.key);
        let Some((message, signal)) =
            queue.and_then(|it| it.pop_front_if(|(_, it)| in_time(it.at)))
        else {
            return Ok(false);
        };
        let received = |rejected| {
            let request = signal.request.map(|request| Note::Requests(vec![request]));
            request.into_iter().chain([Note::Received { message, rejected }])
        };
        if let Err(cause) = (self.fits)(&signal.value.0) {
            // Left in the inbox, it would block every later signal. The log keeps its value.
            ledger.note_in(notes, received(Some(signal.value)), None)?;
            let (key, expects) = (&self.key, without_paths(self.expects));
            let message = format!(
                "the signal {key:?} is not a `{expects}` ({cause}); it was set aside, and `resume` \
                 waits for another"
            );
            return Err(Error::new(ErrorKind::WrongType, message));
        }
        let value = Some(signal.value);
        ledger.note_in(notes, received(None).chain([Note::Settled { id, value }]), None)?;
        Ok(true)
    }
}
