//! Calls that leave the running to someone else, and input that waits its turn.

use super::{
    OnThread, Thread,
    begin::{Beginning, Begun, Mode, accept, unfinished},
    claim::Claimed,
    command::{Action, Command, IfUnfinished},
    launch::{Final, Started},
    steps::{Typed, held},
};
use crate::{
    checkpoint::{Status, Summary, Topic},
    codec,
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{
        Blob, CallId, CallRecord, CallStart, Note, Opening, Queued, RunSettings, RunStatus, Time,
    },
    run::{Run, Update, contain, within},
};
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout};

/// How long `submit` waits for another runner. It outlasts a dead runner's lease.
const PATIENCE: Duration = Duration::from_secs(30);

/// How long a caller in the queue leaves what is before it to its own caller, or to a host.
const COURTESY: Duration = Duration::from_secs(2);

impl<G: DurableGraph, F: Final<G::State>> Run<G, OnThread<G, F>> {
    /// Records the call with its settings, runs no node, and gives the call's id. The thread is
    /// left [`Running`](Status::Running), for any process to [`wake`](Thread::wake). An answer of the
    /// wrong type is found only then, and fails the call while the question opens again.
    ///
    /// If another runner holds the thread, and the call may succeed after it, this waits for up to
    /// 30 s before it fails with [`ErrorKind::Busy`]. A [`queued`](Self::queued) call does not wait.
    pub async fn submit(mut self) -> Result<CallId, Error> {
        let limit = self.launch.thread.blamed(self.settings.begin())?;
        let (thread, command) = self.launch.into_command(&mut self.settings)?;
        thread.blamed(within(limit, Box::pin(thread.submit(command, &self.settings.deps))).await)
    }
}

impl<G: DurableGraph> Thread<G> {
    async fn submit(&self, command: Command<Update<G>>, deps: &G::Deps) -> Result<CallId, Error> {
        let started = match command.is_queued() {
            true => self.start_or_queue(command, deps, Mode::Submit).await?,
            false => match self.claim_if_needed(&command).await? {
                Ok((claimed, warm)) => {
                    self.begin(claimed, warm, command, deps, Mode::Submit).await?
                }
                Err(call) => return Ok(call),
            },
        };
        let (ready, claimed) = match started {
            Started::Ready(ready, claimed) => (*ready, claimed),
            Started::Over(call, _) | Started::Queued(call) => return Ok(call),
        };
        self.finish(&claimed.writer).await?;
        self.keep_warm(&claimed.writer, Some(ready.keeper.into_typed(Arc::new(ready.board.state))));
        ready.call.map(|call| CallId(call.id)).ok_or_else(super::any::no_thread)
    }

    /// Waits for the claim, unless the log shows meanwhile that the command must fail, or that a
    /// call which is there already does what it asks.
    async fn claim_if_needed(
        &self,
        command: &Command<Update<G>>,
    ) -> Result<Result<(Claimed, Option<Typed<G::State>>), CallId>, Error> {
        let (deadline, mut watch) = (Instant::now() + PATIENCE, None);
        loop {
            match self.claim_typed().await {
                Err(error) if error.kind() == ErrorKind::Busy && Instant::now() < deadline => {}
                claimed => return claimed.map(Ok),
            }
            if let Some(trail) = self.trail().await? {
                let (status, facts) = (trail.last().header.status, trail.facts()?);
                if command.request().is_some_and(|request| facts.requests.contains(request)) {
                    return Ok(Err(CallId(command.call(self.id()).id)));
                }
                let is_bare = command.from.is_none() && command.with_update.is_none();
                match (&command.action, facts.open_call()) {
                    _ if !is_bare => {}
                    (Action::Resume | Action::Wake, Some(open)) => {
                        return Ok(Err(CallId(open.start.id)));
                    }
                    (Action::Input(_), _) if command.if_unfinished != IfUnfinished::Refuse => {}
                    (Action::Input(_), _) if status != Status::Done => {
                        return Err(unfinished(status));
                    }
                    (Action::Answer(answers), _) => _ = accept(&facts.step, answers.clone())?,
                    _ => {}
                }
            }
            match &mut watch {
                None => watch = Some(self.log.watch().await?),
                // A lease that runs out tells nobody.
                Some(watch) => _ = timeout(Duration::from_millis(500), watch.changed()).await,
            }
        }
    }

    /// Begins the input if it is its turn, and otherwise stores it in the queue.
    pub(super) async fn start_or_queue(
        &self,
        command: Command<Update<G>>,
        deps: &G::Deps,
        mode: Mode,
    ) -> Result<Started<G>, Error> {
        let deadline = Instant::now() + PATIENCE;
        let summary = loop {
            match self.claim_typed().await {
                Ok((claimed, warm)) => {
                    let is_free = claimed.takes_queued() && {
                        claimed.keep_if_ok(claimed.oldest_queued().await).await?.is_none()
                    };
                    let known = |it| claimed.writer.thread().facts().requests.contains(it);
                    if is_free || command.request().is_some_and(known) {
                        return self.begin(claimed, warm, command, deps, mode).await;
                    }
                    claimed.writer.release().await;
                }
                Err(error) if error.kind() == ErrorKind::Busy && Instant::now() < deadline => {}
                Err(error) => return Err(error),
            }
            // Nothing lists the queue of a thread that has no log, so its first record must come first.
            match self.summary().await? {
                Some(summary) => break summary,
                None => sleep(Duration::from_millis(2)).await,
            }
        };
        self.queue(command, &summary).await.map(Started::Queued)
    }

    async fn queue(&self, command: Command<Update<G>>, summary: &Summary) -> Result<CallId, Error> {
        command.guard.as_ref().map_or(Ok(()), |guard| guard(summary))?;
        super::amend::check(&command.amendment, Some(summary), None)?;
        let (call, request) =
            (CallStart { was_queued: true, ..command.call(self.id()) }, command.request());
        let Command {
            action: Action::Input(input), context, settings, amendment, from, if_at, ..
        } = command
        else {
            return Err(Error::new(ErrorKind::InvalidInput, "only input can be queued"));
        };
        let (id, input, context) = (CallId(call.id), held::<G::State>(&input)?, context.map(Blob));
        if request.is_none() || self.find_call(id).await?.is_none() {
            let amendment = Some(amendment);
            self.log
                .post(
                    Queued { call, input, request, context, settings, amendment, from, if_at }
                        .seal()?,
                )
                .await?;
        }
        Ok(id)
    }

    /// Waits until the queued call can begin here, or has been run by another.
    pub(super) async fn await_turn(
        &self,
        call: CallId,
        deps: &G::Deps,
    ) -> Result<Started<G>, Error> {
        let mut watch = self.log.watch().await?;
        let (mut unchanged, mut sent_at) = ((None, Instant::now()), None);
        loop {
            let summary = self.summary().await?.ok_or_else(super::any::no_thread)?;
            let oldest = self.log.queued(1).await?.pop().map(|queued| queued.call);
            let is_next = oldest.as_ref().is_some_and(|oldest| oldest.id == call.0);
            if is_next && summary.awaits.contains(&Topic::QUEUE) {
                if let Some(started) = self.take_turn(call, deps).await? {
                    return Ok(started);
                }
            } else if !is_next && oldest.as_ref().is_none_or(|oldest| Some(oldest.at) >= sent_at) {
                // Clocks only hint that it has left the queue. They may be wrong, so this is also
                // looked up whenever the thread stands still.
                let found = self.find_call(call).await?;
                sent_at = found.as_ref().map(|found| found.start.at);
                if found.is_none_or(|found| found.status() != RunStatus::Queued) {
                    return Ok(Started::Over(call, Some(self.outcome(call).await?)));
                }
            }
            let now = Some((summary.since, oldest.map(|oldest| oldest.id)));
            if unchanged.0 != now {
                unchanged = (now, Instant::now());
            } else if unchanged.1.elapsed() >= COURTESY {
                (unchanged.1, sent_at) = (Instant::now(), None);
                self.wake_for_others(&summary);
            }
            _ = timeout(COURTESY / 2, watch.changed()).await;
        }
    }

    /// `None` if the thread is busy, or it is no longer this call's turn.
    async fn take_turn(&self, call: CallId, deps: &G::Deps) -> Result<Option<Started<G>>, Error> {
        let (claimed, warm) = match self.claim_typed().await {
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(None),
            claimed => claimed?,
        };
        let next = claimed.keep_if_ok(claimed.next_queued().await).await?;
        if next.is_none_or(|next| next.call.id != call.0) {
            claimed.writer.release().await;
            return Ok(None);
        }
        self.begin(claimed, warm, Command::new(Action::Wake), deps, Mode::Run).await.map(Some)
    }

    /// With no host about, the run before this one would never be recovered or woken, and input whose
    /// caller has gone would never be run. It goes on by itself, as its outcome is not this call's.
    fn wake_for_others(&self, summary: &Summary) {
        let is_timer_due = summary.wake_at.is_some_and(|at| Time::from(at).is_past());
        if summary.status != Status::Paused || is_timer_due || summary.awaits_signal() {
            tokio::spawn(self.wake().shared().into_future());
        }
    }
}

impl Claimed {
    pub fn takes_queued(&self) -> bool {
        let thread = self.writer.thread();
        thread.facts().takes_queued(thread.status())
    }

    /// The input that has waited longest, if it is its turn.
    pub async fn next_queued(&self) -> Result<Option<Queued>, Error> {
        if self.takes_queued() { self.oldest_queued().await } else { Ok(None) }
    }

    pub async fn oldest_queued(&self) -> Result<Option<Queued>, Error> {
        while self.has_messages
            && let Some(queued) = self.log.queued(1).await?.pop()
        {
            {
                let (mut thread, message) =
                    (self.writer.thread(), CallId(queued.call.id).message());
                let is_known =
                    queued.request.is_some_and(|it| thread.facts().requests.contains(it));
                if !is_known && !thread.has_taken(message) {
                    return Ok(Some(queued));
                }
                thread.drop_double(message);
            }
            self.writer.flush().await?;
        }
        Ok(None)
    }
}

impl<G: DurableGraph> Beginning<'_, G> {
    /// Begins queued input, with the waker's `settings` where it has none. Input that is refused now
    /// leaves the queue all the same, and its call is recorded as failed.
    pub async fn dequeue(
        &mut self,
        queued: Queued,
        settings: RunSettings,
    ) -> Result<Begun<G>, Error> {
        let Queued { call, input, request, context, amendment, from, if_at, .. } = queued;
        let message = CallId(call.id).message();
        let begun = async {
            let update = codec::read(input.0.as_bytes()).map_err(|why| {
                Error::new(
                    ErrorKind::InvalidInput,
                    format!("the queued input no longer fits: {why}"),
                )
            })?;
            let command = Command {
                from,
                if_at,
                if_unfinished: IfUnfinished::Queue,
                caller: call.caller.clone(),
                context: context.map(|context| context.0),
                settings: queued.settings.or(settings),
                amendment: amendment.unwrap_or_default(),
                ..Command::new(Action::Input(update))
            };
            let opening = Opening { request, dequeued: Some(message), ..self.opening(&command)? };
            Box::pin(self.act(command, call.clone(), opening)).await
        };
        let begun = contain("the call", pin!(begun)).await.flatten();
        let refusal = match begun {
            Ok(ready) => return Ok(Begun::Ready(Box::new(ready))),
            // That is no fault of the input, which other code or a later try may run.
            Err(error) if !is_refusal(&error) || self.claimed.writer.thread().is_spoilt() => {
                return Err(error);
            }
            Err(refusal) => refusal,
        };
        {
            let mut thread = self.claimed.writer.thread();
            thread.archive(CallRecord::never_begun(call, Some((&refusal).into())))?;
            thread.note([Note::RefusedInput(input)])?;
            thread.discard([message]);
        }
        self.claimed.writer.flush().await.and(Err(refusal))
    }
}

fn is_refusal(error: &Error) -> bool {
    use ErrorKind::*;
    !matches!(error.kind(), Storage | Lost | Incompatible | Corrupt)
}
