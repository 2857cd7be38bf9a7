//! Questions, timers and signals. None holds anything while it waits: the node ends, and runs again.

use super::{Ctx, Task, check_key, local::Local, unstorable};
use crate::{
    codec::{self, CodecError, Payload},
    error::{Error, ErrorKind},
    log::{Asked, AskedAgain, Blob, Caller, Id, Settled, TaskNote, Time, Wait, WaitsOn},
};
use futures_util::{TryFutureExt, future::BoxFuture};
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
        Err(pause(local, id, key.to_owned(), Some(until), WaitsOn::Timer).await)
    }
}

/// A type's name without its modules, which are private and change.
pub(super) fn type_name<T>() -> String {
    let name = std::any::type_name::<T>();
    let is_boundary = |letter: char| !letter.is_alphanumeric() && !"_:".contains(letter);
    name.split_inclusive(is_boundary).filter_map(|path| path.rsplit("::").next()).collect()
}

fn first_deadline(local: &Local, id: Id, at: Time) -> Result<Time, Error> {
    let recorded = local.writer.thread().step().deadline(local.task.id, id);
    recorded.map_or_else(|| local.note(TaskNote::Deadline { id, at }).map(|()| at), Ok)
}

async fn pause(local: &Local, id: Id, key: String, until: Option<Time>, on: WaitsOn) -> Error {
    let wait = Wait { id, task: local.task.id, key, until, on };
    let error = Error::new(ErrorKind::Paused, format!("the node waits for {wait}"));
    local.wait(vec![wait]).await;
    error
}

/// An answer, and who gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answered<T> {
    /// The answer.
    pub value: T,
    /// The [caller](crate::Run::caller) of the call that brought it. A signal has none.
    pub by: Option<Caller>,
}

/// A question or a wait for a signal. Await it, or give it a deadline with [`Waiting::until`].
#[must_use = "nothing is asked or waited for until this is awaited"]
pub struct Waiting<'a, T> {
    request: Option<Request<'a>>,
    running: Option<BoxFuture<'a, Result<Settled, Error>>>,
    value: PhantomData<fn() -> T>,
}

struct Request<'a> {
    task: &'a Task,
    key: String,
    /// A question's payload and its fingerprint.
    shown: Option<Result<(Payload, u128), CodecError>>,
    until: Option<Time>,
    expects: fn() -> String,
    fits: fn(&Payload) -> Result<(), CodecError>,
}

impl<'a, T: DeserializeOwned> Waiting<'a, T> {
    fn new(task: &'a Task, key: &str, shown: Option<Result<(Payload, u128), CodecError>>) -> Self {
        let expects = type_name::<T>;
        let fits = |value: &Payload| codec::read_given::<T>(value).map(drop);
        let request = Request { task, key: key.to_owned(), shown, until: None, expects, fits };
        Self { request: Some(request), running: None, value: PhantomData }
    }

    /// Gives `None` once `time` is past. When the node runs again, the time first given holds.
    pub fn until(
        self,
        time: SystemTime,
    ) -> impl Future<Output = Result<Option<T>, Error>> + use<'a, T> {
        self.with_caller_until(time).map_ok(|answered| answered.map(|it| it.value))
    }

    /// Gives the answer together with who gave it.
    pub fn with_caller(mut self) -> impl Future<Output = Result<Answered<T>, Error>> + use<'a, T> {
        std::future::poll_fn(move |cx| self.poll_unexpired(cx))
    }

    /// Both [`with_caller`](Self::with_caller) and [`until`](Self::until).
    pub fn with_caller_until(
        mut self,
        time: SystemTime,
    ) -> impl Future<Output = Result<Option<Answered<T>>, Error>> + use<'a, T> {
        if let Some(request) = &mut self.request {
            request.until = Some(time.into());
        }
        std::future::poll_fn(move |cx| self.poll_settled(cx))
    }

    fn poll_settled(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Answered<T>>, Error>> {
        if let Some(request) = self.request.take() {
            self.running = Some(Box::pin(request.settle()));
        }
        let Some(running) = &mut self.running else { return Poll::Pending };
        let Settled { value, by } = ready!(running.as_mut().poll(cx))?;
        let value = value.map(|value| codec::read_given(&value.0)).transpose();
        let value = value.map_err(|cause| Error::new(ErrorKind::Incompatible, cause))?;
        Poll::Ready(Ok(value.map(|value| Answered { value, by })))
    }

    fn poll_unexpired(&mut self, cx: &mut Context<'_>) -> Poll<Result<Answered<T>, Error>> {
        let expired = "this wait expired under earlier code, which gave it a deadline";
        let answered = ready!(self.poll_settled(cx))?;
        Poll::Ready(answered.ok_or_else(|| Error::new(ErrorKind::Incompatible, expired)))
    }
}

impl<T: DeserializeOwned> Future for Waiting<'_, T> {
    type Output = Result<T, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_unexpired(cx).map_ok(|answered| answered.value)
    }
}

impl Request<'_> {
    async fn settle(mut self) -> Result<Settled, Error> {
        check_key(&self.key)?;
        let shown =
            self.shown.take().transpose().map_err(|cause| {
                unstorable(format_args!("the payload of {:?}", self.key), cause)
            })?;
        let (local, key) = (self.task.local(), self.key.as_bytes());
        let id = match &shown {
            Some((_, fingerprint)) => {
                local.public(local.next_call(&[b"question", key, &fingerprint.to_le_bytes()]))
            }
            None => local.next_call(&[b"signal", key]),
        };
        self.until = self.until.map(|until| first_deadline(local, id, until)).transpose()?;
        // Read before the inbox is, so that no signal sent in time can be missed.
        let has_expired = self.until.is_some_and(Time::is_past);
        self.take_scripted(id)?;
        if shown.is_none() {
            self.take_signal(id).await?;
        } else if self.is_held_back(id)? {
            return Err(pause(local, id, self.key, None, WaitsOn::Resume).await);
        }
        if has_expired && self.settled(id).is_none() {
            local.note(TaskNote::Expired { id, key: self.key.clone() })?;
        }
        if let Some(settled) = self.settled(id) {
            if shown.is_some() {
                local.got_past(id, self.key);
            }
            return local.writer.flush_command().await.map(|()| settled);
        }
        let on = shown.map_or(WaitsOn::Signal, |(payload, _)| {
            let refused = local.writer.thread().step().refused(local.task.id, id).cloned();
            WaitsOn::Answer(Box::new(Asked {
                node: self.task.node.to_owned(),
                path: self.task.path(),
                payload: Blob(payload),
                expects: (self.expects)(),
                again: refused.map(AskedAgain::WrongType),
                has_drifted: false,
            }))
        });
        Err(pause(local, id, self.key, self.until, on).await)
    }

    fn settled(&self, id: Id) -> Option<Settled> {
        let local = self.task.local();
        local.writer.thread().step().settled(local.task.id, id).cloned()
    }

    fn take_scripted(&self, id: Id) -> Result<(), Error> {
        let script = self.task.scope.as_ref().and_then(|scope| scope.script.as_ref());
        let script = script.filter(|_| self.settled(id).is_none());
        let Some(value) = script.and_then(|script| script.take(&self.key)) else { return Ok(()) };
        let (key, value) = (self.key.clone(), Blob(value));
        self.task.local().note(TaskNote::Answered { id, key, value, by: None })
    }

    /// Checks any answer, which only here can be done, since only here is its type known. Gives
    /// whether the call brought one that is not recorded yet.
    fn is_held_back(&self, id: Id) -> Result<bool, Error> {
        let local = self.task.local();
        let refusal = |why: &CodecError| {
            let (key, expects) = (&self.key, (self.expects)());
            format!("the question {key:?} takes a `{expects}`, and is still open: {why}")
        };
        let fits = |answer: &Payload| {
            (self.fits)(answer).map_err(|why| Error::new(ErrorKind::WrongType, refusal(&why)))
        };
        // An answer that was submitted, or stored under earlier code, has not been checked.
        if let Some(Blob(stored)) = self.settled(id).and_then(|settled| settled.value) {
            let Err(why) = (self.fits)(&stored) else { return Ok(false) };
            local.note(TaskNote::Refused { id, why: why.to_string(), error: refusal(&why) })?;
            return Ok(false);
        }
        local.writer.thread().check_answer(id, fits)
    }

    async fn take_signal(&self, id: Id) -> Result<(), Error> {
        if self.settled(id).is_some() || self.receive(id)? {
            return Ok(());
        }
        self.task.local().writer.read_signals(&self.key).await?;
        self.receive(id).map(drop)
    }

    fn receive(&self, id: Id) -> Result<bool, Error> {
        let (local, key) = (self.task.local(), &self.key);
        let fits = |Blob(value): &Blob| {
            (self.fits)(value).map_err(|cause| {
                let message = format!(
                    "the signal {key:?} is not a `{}` ({cause}); it was set aside, and `resume` \
                     waits for another",
                    (self.expects)()
                );
                Error::new(ErrorKind::WrongType, message)
            })
        };
        local.writer.thread().receive(local.task, id, key, self.until, fits)
    }
}
