//! Going on from an earlier step: as a branch of the same thread, or as a new thread.

use super::{AnyThread, Thread, begin::Beginning, claim::Claimed, load::Trail, steps::Typed};
use crate::{
    checkpoint::{Amendment, Status},
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{Base, CallId, Caller, Cause, Checkpoint, Id, Opening, Place, RunSettings, RunStart},
};

/// The step that a command goes on from.
pub struct Origin<S> {
    pub typed: Typed<S>,
    /// Its stored frontier.
    pub next: Vec<u8>,
    /// The latest run at that step.
    pub run: Option<RunStart>,
}

/// A run that takes over the frontier of `source`. The nodes still need its context.
pub fn new_run(source: Option<RunStart>, caller: Option<Caller>) -> RunStart {
    let (context, starter) = source.map(|run| (run.context, run.caller)).unwrap_or_default();
    let (id, settings) = (CallId::random().0, RunSettings::default());
    RunStart { id, context, caller: caller.or(starter), settings }
}

impl<G: DurableGraph> Beginning<'_, G> {
    /// `from`, or else the latest step.
    pub async fn origin(&mut self, from: Option<Place>) -> Result<Origin<G::State>, Error> {
        let start = || Origin { typed: Typed::initial(), next: Vec::new(), run: None };
        let step = match from {
            Some(Place::Start) => return Ok(start()),
            Some(Place::Step(step)) => step,
            None => {
                let typed = match (self.warm.take(), &self.claimed.trail) {
                    (Some(warm), _) => Some(warm),
                    (None, Some(trail)) => {
                        trail.restore()?.as_ref().map(Typed::restore).transpose()?
                    }
                    (None, None) => None,
                };
                let thread = self.claimed.writer.thread();
                let next = thread.head().map(|head| head.next.clone()).unwrap_or_default();
                let run = thread.facts().run.as_ref().map(|run| run.start.clone());
                return Ok(typed.map_or_else(start, |typed| Origin { typed, next, run }));
            }
        };
        let (trail, _) = self.thread.source(step).await?;
        let Some(restored) = trail.restore()? else { return Ok(start()) };
        let typed = Typed { needs_base: true, ..Typed::restore(&restored)? };
        let run = trail.facts()?.run.map(|run| run.start);
        Ok(Origin { typed, next: restored.head.next.to_vec(), run })
    }
}

impl AnyThread {
    /// The trail of `step`, and whether that is the latest.
    pub(super) async fn source(&self, step: u64) -> Result<(Trail, bool), Error> {
        let found = self.trail_from(step).await?;
        found.filter(|(trail, _)| trail.last().header.step == Some(step)).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no step {step} to fork from"))
        })
    }

    /// Makes the thread `id` from this one's `step`, with its labels and metadata and then `amendment`.
    /// It belongs to `caller`, or else to this one's owner.
    pub async fn fork_as(
        &self,
        step: u64,
        id: impl AsRef<str>,
        caller: Option<Caller>,
        amendment: &Amendment,
    ) -> Result<Self, Error> {
        let (source, is_latest) = self.blamed(self.source(step).await)?;
        let mut summary = self.summary().await?.ok_or_else(super::any::no_thread)?;
        summary.amend(amendment);
        let fork = Self { access: self.access, ..Self::new(self.log.checkpointer.clone(), id) };
        let forked = async {
            let caller = caller.or(summary.owner.clone().map(Caller::new));
            let amendment = super::amend::needed(super::amend::copy_of(&summary), None)?;
            super::amend::check(&Amendment::default(), None, caller.as_ref())?;
            let claimed = fork.claim_new("it exists already; fork into a new id").await?;
            claimed
                .writer
                .thread()
                .set_graph(self.access.graph().map_or(&summary.graph, |it| it.name));
            let opening = Opening { caller, amendment, ..Opening::default() };
            claimed.end(claimed.copy(&source, Copy::Fork { is_latest }, opening)).await
        };
        fork.blamed(forked.await)?;
        Ok(fork)
    }

    /// Claims a thread that must not exist.
    pub(super) async fn claim_new(&self, refusal: &'static str) -> Result<Claimed, Error> {
        let exists = || Error::new(ErrorKind::AlreadyExists, refusal);
        if self.log.summary().await?.is_some() {
            return Err(exists());
        }
        let claimed = self.claim().await?;
        claimed.keep_if_ok(claimed.summary.as_ref().map_or(Ok(()), |_| Err(exists()))).await?;
        Ok(claimed)
    }
}

pub enum Copy {
    /// To a new thread. Of the source's latest step, that takes the subgraphs in flight too.
    Fork {
        is_latest: bool,
    },
    Rewind,
}

impl Claimed {
    /// Records the state and the frontier of `source` as a new step. It needs no types, so it works
    /// on a state that this code cannot open.
    pub fn copy(&self, source: &Trail, copy: Copy, mut opening: Opening) -> Result<(), Error> {
        let Some(restored) = source.restore()? else { return Ok(()) };
        let (facts, state, next) = (source.facts()?, restored.image.to_bytes(), restored.head.next);
        let status = if next.is_empty() { Status::Done } else { Status::Stopped };
        let run = facts.run.map(|run| run.start);
        let mut thread = self.writer.thread();
        let (step, id, parent, caller) = match copy {
            Copy::Fork { .. } => (restored.step, Id::random(), Place::Start, None),
            Copy::Rewind => (
                thread.next_step(),
                restored.id,
                Place::Step(restored.step),
                opening.caller.clone(),
            ),
        };
        opening.run = (!next.is_empty()).then(|| new_run(run, caller));
        let base = Some(Base { id, version: restored.image.version(), state: &state[..] });
        let checkpoint =
            Checkpoint { next, base, parent: Some(parent), ..Checkpoint::bare(Cause::Fork, step) };
        match copy {
            Copy::Rewind => thread.checkpoint(checkpoint, Some(opening), status),
            Copy::Fork { is_latest } => {
                let has_children = is_latest && facts.step.children().next().is_some();
                let in_flight =
                    has_children.then(|| facts.step.forked(restored.id, restored.head.visit));
                thread.fork(checkpoint, in_flight, opening, status)
            }
        }
    }
}

impl<G: DurableGraph> Thread<G> {
    /// Makes the thread `id` with this one's state at `step`, what was to run after it, and its
    /// labels and owner. A fork of the latest step goes on where its subgraphs are. The two share
    /// nothing: the fork's history starts there, and it asks its questions anew.
    pub async fn fork(&self, step: u64, id: impl AsRef<str>) -> Result<Self, Error> {
        let any = self.fork_as(step, id, None, &Amendment::default()).await?;
        Ok(Self { app: self.app.clone(), any })
    }
}
