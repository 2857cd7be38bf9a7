use crate::checkpoint::{
    Checkpointer, Claim, Entry, Listing, Message, Pending, Query, StorageError, StorageErrorKind,
    Summary,
};
use crate::plumbing::lock;
use std::{
    ops::{Range, RangeInclusive},
    sync::{Arc, Mutex, MutexGuard},
};
use tokio::sync::watch;

/// A method of [`Checkpointer`] or [`Claim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// [`Checkpointer::claim`].
    Claim,
    /// [`Checkpointer::last`].
    Last,
    /// [`Checkpointer::read`].
    Read,
    /// [`Checkpointer::post`].
    Post,
    /// [`Checkpointer::inbox`].
    Inbox,
    /// [`Checkpointer::summary`].
    Summary,
    /// [`Checkpointer::list`].
    List,
    /// [`Claim::append`].
    Append,
    /// [`Claim::discard`].
    Discard,
    /// [`Claim::trim`].
    Trim,
    /// [`Claim::delete`].
    Delete,
    /// [`Claim::release`].
    Release,
}

/// When a fault strikes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Before the back end sees it.
    Before,
    /// After the back end has carried it out, as when a reply is lost or late.
    After,
}

/// One recorded call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// What was called.
    pub method: Method,
    /// The thread's id; empty for [`Method::List`].
    pub thread: String,
    /// The record given to `append` or `trim`.
    pub entry: Option<Entry>,
    /// The summary given to `append`.
    pub summary: Option<Summary>,
    /// The range given to `read`.
    pub range: Option<Range<u64>>,
}

impl Call {
    fn new(method: Method, thread: &str) -> Self {
        Self { method, thread: thread.to_owned(), entry: None, summary: None, range: None }
    }
}

/// Holds one call until it is opened or dropped.
#[derive(Debug)]
#[must_use = "dropping a gate opens it"]
pub struct Gate(watch::Receiver<bool>);

impl Gate {
    /// Waits until the call has arrived.
    ///
    /// # Panics
    /// If the call can no longer arrive, because the checkpointer was healed or dropped.
    pub async fn reached(&self) {
        let arrived = self.0.clone().wait_for(|&arrived| arrived).await.is_ok();
        assert!(arrived, "the call never reached the gate");
    }

    /// Lets the call go on.
    pub fn open(self) {}
}

#[derive(Clone, Debug)]
enum Effect {
    Fail(StorageErrorKind),
    Hold(watch::Sender<bool>),
}

#[derive(Debug)]
struct Fault {
    method: Method,
    /// The calls that it strikes, counted from 1 since it was set.
    strikes: RangeInclusive<usize>,
    seen: usize,
    when: When,
    effect: Effect,
}

#[derive(Debug, Default)]
struct Script {
    calls: Vec<Call>,
    faults: Vec<Fault>,
}

#[derive(Clone, Debug, Default)]
struct SharedScript(Arc<Mutex<Script>>);

impl SharedScript {
    fn lock(&self) -> MutexGuard<'_, Script> {
        lock(&self.0)
    }

    /// Records a call, and gives the faults that strike it.
    fn record(&self, call: Call) -> Vec<(When, Effect)> {
        let mut script = self.lock();
        let mut effects = Vec::new();
        for fault in script.faults.iter_mut().filter(|fault| fault.method == call.method) {
            fault.seen += 1;
            if fault.strikes.contains(&fault.seen) {
                effects.push((fault.when, fault.effect.clone()));
            }
        }
        script.calls.push(call);
        effects
    }

    fn intercept<'a, T: Send + 'a>(
        &'a self,
        call: Call,
        forward: impl FnOnce() -> Pending<'a, T> + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let effects = self.record(call);
            strike(&effects, When::Before).await?;
            let result = forward().await;
            strike(&effects, When::After).await?;
            result
        })
    }
}

async fn strike(effects: &[(When, Effect)], now: When) -> Result<(), StorageError> {
    for (when, effect) in effects {
        match effect {
            _ if *when != now => {}
            Effect::Fail(kind) => return Err(StorageError::new(*kind, "an injected fault")),
            Effect::Hold(gate) => {
                gate.send_replace(true);
                gate.closed().await;
            }
        }
    }
    Ok(())
}

/// Wraps a checkpointer, records the calls made to it, and fails or holds those you choose.
///
/// Clones share their record and their faults, so keep one to steer the other.
///
/// ```
/// use agentflow::checkpoint::{Checkpointer, Memory, StorageErrorKind};
/// use agentflow::testing::{Faulty, Method, When};
///
/// # #[tokio::main] async fn main() {
/// let storage = Faulty::new(Memory::new());
/// storage.fail(Method::Last, 2, When::Before, StorageErrorKind::Transient);
/// assert!(storage.last("a").await.is_ok());
/// assert!(storage.last("a").await.is_err());
/// assert_eq!(storage.count(Method::Last), 2);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Faulty<C> {
    inner: C,
    script: SharedScript,
}

impl<C> Faulty<C> {
    /// Wraps `inner`, with no faults yet.
    pub fn new(inner: C) -> Self {
        Self { inner, script: SharedScript::default() }
    }

    /// Fails the `nth` call of `method` from now. The next call is number 1.
    pub fn fail(&self, method: Method, nth: usize, when: When, kind: StorageErrorKind) {
        self.set(method, nth..=nth, when, Effect::Fail(kind));
    }

    /// Fails the `nth` call of `method` from now and all later ones, until [`heal`](Self::heal).
    pub fn fail_from(&self, method: Method, nth: usize, when: When, kind: StorageErrorKind) {
        self.set(method, nth..=usize::MAX, when, Effect::Fail(kind));
    }

    /// Holds the `nth` call of `method` from now, until the gate is opened.
    pub fn hold(&self, method: Method, nth: usize, when: When) -> Gate {
        let (arrival, gate) = watch::channel(false);
        self.set(method, nth..=nth, when, Effect::Hold(arrival));
        Gate(gate)
    }

    /// Removes every fault. A call that is being held stays at its gate.
    pub fn heal(&self) {
        self.script.lock().faults.clear();
    }

    /// The calls so far, oldest first, failed ones included.
    pub fn calls(&self) -> Vec<Call> {
        self.script.lock().calls.clone()
    }

    /// The calls so far, which are then forgotten.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.script.lock().calls)
    }

    /// How many of the recorded calls were to `method`.
    pub fn count(&self, method: Method) -> usize {
        self.script.lock().calls.iter().filter(|call| call.method == method).count()
    }

    fn set(&self, method: Method, strikes: RangeInclusive<usize>, when: When, effect: Effect) {
        assert!(*strikes.start() > 0, "calls are counted from 1");
        self.script.lock().faults.push(Fault { method, strikes, seen: 0, when, effect });
    }
}

impl<C: Checkpointer> Checkpointer for Faulty<C> {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        Box::pin(async move {
            let call = Call::new(Method::Claim, thread);
            let inner = self.script.intercept(call, || self.inner.claim(thread)).await?;
            let claim =
                FaultyClaim { inner, thread: thread.to_owned(), script: self.script.clone() };
            Ok(Box::new(claim) as Box<dyn Claim>)
        })
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        self.script.intercept(Call::new(Method::Last, thread), || self.inner.last(thread))
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        let call = Call { range: Some(range.clone()), ..Call::new(Method::Read, thread) };
        self.script.intercept(call, || self.inner.read(thread, range))
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        self.script.intercept(Call::new(Method::Post, thread), || self.inner.post(thread, message))
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        self.script.intercept(Call::new(Method::Inbox, thread), || self.inner.inbox(thread))
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        self.script.intercept(Call::new(Method::Summary, thread), || self.inner.summary(thread))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        self.script.intercept(Call::new(Method::List, ""), || self.inner.list(query))
    }
}

struct FaultyClaim {
    inner: Box<dyn Claim>,
    thread: String,
    script: SharedScript,
}

impl FaultyClaim {
    fn call(&self, method: Method) -> Call {
        Call::new(method, &self.thread)
    }
}

impl Claim for FaultyClaim {
    fn append<'a>(&'a self, entry: Entry, summary: Option<&'a Summary>) -> Pending<'a, ()> {
        let call = self.call(Method::Append);
        let call = Call { entry: Some(entry.clone()), summary: summary.cloned(), ..call };
        self.script.intercept(call, move || self.inner.append(entry, summary))
    }

    fn discard<'a>(&'a self, messages: &'a [u64]) -> Pending<'a, ()> {
        self.script.intercept(self.call(Method::Discard), || self.inner.discard(messages))
    }

    fn trim(&self, first: Entry) -> Pending<'_, ()> {
        let call = Call { entry: Some(first.clone()), ..self.call(Method::Trim) };
        self.script.intercept(call, || self.inner.trim(first))
    }

    fn delete(&self) -> Pending<'_, ()> {
        self.script.intercept(self.call(Method::Delete), || self.inner.delete())
    }

    fn release(&self) -> Pending<'_, ()> {
        self.script.intercept(self.call(Method::Release), || self.inner.release())
    }
}
