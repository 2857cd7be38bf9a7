use super::{
    call::{Call, Method, Reply},
    lock,
};
use crate::checkpoint::{
    Amendment, Checkpointer, Claim, Claimed, Commit, Entry, Head, Listing, Message, Pending, Query,
    StorageError, StorageErrorKind, Summary, Topic, Watch,
};
use std::{
    ops::{Range, RangeInclusive},
    sync::{Arc, Mutex, MutexGuard},
};
use tokio::sync::watch;

/// When a fault strikes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Before the back end sees it.
    Before,
    /// After the back end has carried it out, as when a reply is lost or late.
    After,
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
    /// How many calls were taken from the front of `calls`.
    taken: usize,
    faults: Vec<Fault>,
}

#[derive(Clone, Debug, Default)]
struct SharedScript(Arc<Mutex<Script>>);

impl SharedScript {
    fn lock(&self) -> MutexGuard<'_, Script> {
        lock(&self.0)
    }

    /// Records a call, and gives its number and the faults that strike it.
    fn record(&self, call: Call) -> (usize, Vec<(When, Effect)>) {
        let mut script = self.lock();
        let mut effects = Vec::new();
        for fault in script.faults.iter_mut().filter(|fault| fault.method == call.method) {
            fault.seen += 1;
            if fault.strikes.contains(&fault.seen) {
                effects.push((fault.when, fault.effect.clone()));
            }
        }
        script.calls.push(call);
        (script.taken + script.calls.len() - 1, effects)
    }

    fn complete(&self, number: usize, reply: &impl Reply) {
        let mut script = self.lock();
        let place = number.checked_sub(script.taken);
        if let Some(call) = place.and_then(|place| script.calls.get_mut(place)) {
            reply.note_in(call);
        }
    }

    fn intercept<'a, T: Reply + Send + 'a>(
        &'a self,
        call: Call,
        forward: impl FnOnce() -> Pending<'a, T> + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let (number, effects) = self.record(call);
            strike(&effects, When::Before).await?;
            let result = forward().await.inspect(|reply| self.complete(number, reply));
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
/// storage.fail(Method::Head, 2, When::Before, StorageErrorKind::Transient);
/// assert!(storage.head("a").await.is_ok());
/// assert!(storage.head("a").await.is_err());
/// assert_eq!(storage.count(Method::Head), 2);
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

    /// The checkpointer that it wraps. Calls made to that are neither recorded nor struck.
    pub fn inner(&self) -> &C {
        &self.inner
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
        let mut script = self.script.lock();
        script.taken += script.calls.len();
        std::mem::take(&mut script.calls)
    }

    /// How many of the recorded calls were to `method`.
    pub fn count(&self, method: Method) -> usize {
        self.script.lock().calls.iter().filter(|call| call.method == method).count()
    }

    /// The sum of [`Call::bytes_read`] over the recorded calls.
    pub fn bytes_read(&self) -> usize {
        self.script.lock().calls.iter().map(|call| call.bytes_read).sum()
    }

    /// The sum of [`Call::bytes_written`] over the recorded calls.
    pub fn bytes_written(&self) -> usize {
        self.script.lock().calls.iter().map(|call| call.bytes_written).sum()
    }

    fn set(&self, method: Method, strikes: RangeInclusive<usize>, when: When, effect: Effect) {
        assert!(*strikes.start() > 0, "calls are counted from 1");
        self.script.lock().faults.push(Fault { method, strikes, seen: 0, when, effect });
    }
}

impl<C: Checkpointer> Checkpointer for Faulty<C> {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        Box::pin(async move {
            let call = Call::new(Method::Claim, thread);
            let mut claimed = self.script.intercept(call, || self.inner.claim(thread)).await?;
            let (thread, script) = (thread.to_owned(), self.script.clone());
            claimed.claim = Box::new(FaultyClaim { inner: claimed.claim, thread, script });
            Ok(claimed)
        })
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        self.script.intercept(Call::new(Method::Head, thread), || self.inner.head(thread))
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        self.script.intercept(Call::new(Method::Summary, thread), || self.inner.summary(thread))
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        let call = Call { range: Some(range.clone()), ..Call::new(Method::Read, thread) };
        self.script.intercept(call, || self.inner.read(thread, range))
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        let call = Call::new(Method::Read, thread);
        self.script.intercept(call, move || self.inner.read_back(thread, range, bytes))
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        let call = Call::new(Method::Attachment, thread);
        self.script.intercept(call, move || self.inner.attachment(thread, id))
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        let call = Call { bytes_written: message.bytes.len(), ..Call::new(Method::Post, thread) };
        self.script.intercept(call, || self.inner.post(thread, message))
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        let call = Call::new(Method::Inbox, thread);
        self.script.intercept(call, move || self.inner.inbox(thread, topic, limit))
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        self.script.intercept(Call::amend(thread, change), || self.inner.amend(thread, change))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        self.script.intercept(Call::new(Method::List, ""), || self.inner.list(query))
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        let call = Call::new(Method::Watch, thread.unwrap_or_default());
        self.script.intercept(call, move || self.inner.watch(thread))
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
    fn commit<'a>(&'a self, commit: &'a Commit) -> Pending<'a, ()> {
        self.script.intercept(Call::commit(&self.thread, commit), || self.inner.commit(commit))
    }

    fn trim<'a>(&'a self, first: Entry, attachments: &'a [u128]) -> Pending<'a, ()> {
        let (entry, bytes_written) = (Some(first.clone()), first.bytes.len());
        let call = Call { entry, bytes_written, ..self.call(Method::Trim) };
        self.script.intercept(call, || self.inner.trim(first, attachments))
    }

    fn delete(&self, unless_posted: Option<Topic>) -> Pending<'_, ()> {
        self.script.intercept(self.call(Method::Delete), move || self.inner.delete(unless_posted))
    }

    fn release(&self) -> Pending<'_, ()> {
        self.script.intercept(self.call(Method::Release), || self.inner.release())
    }

    fn is_lost(&self) -> bool {
        self.inner.is_lost()
    }
}
