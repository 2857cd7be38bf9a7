//! Changes to a thread from outside its graph. Each claims the thread, so none meets a run.

use super::{
    Thread,
    keeper::Recorder,
    load::{Restored, Trail},
    session::{Session, existing},
};
use crate::{
    checkpoint::{Status, with_retries},
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{Base, Cause, Checkpoint, Header, Id, Log, Note, Record},
    run::{Board, Update},
};
use std::sync::Arc;

impl<G: DurableGraph> Thread<G> {
    /// Folds `update` into the state as a step of its own, and keeps what was to run next and the
    /// open questions. Tasks of that step which had finished will run again, on the new state.
    ///
    /// On a thread that does not exist, this makes one that is done.
    pub async fn update(&self, update: Update<G>) -> Result<(), Error> {
        let edit = |session, trail: Option<Trail>| async move {
            let mut keeper = Recorder::<G>::of(session);
            let restored = trail.as_ref().map(Trail::restore).transpose()?;
            let mut state =
                restored.as_ref().map(|it| keeper.restore(it)).transpose()?.unwrap_or_default();
            keeper.fold_input(&mut state, update, None, false)?;
            let next = restored.as_ref().map(|restored| restored.head.next).unwrap_or_default();
            let status = trail.as_ref().map_or(Status::Done, |trail| trail.last().header.status);
            keeper.append(Cause::Update, &state, next, status).await
        };
        Session::edit(&self.log, G::TOPOLOGY.name, edit).await
    }

    /// Folds `update` in as if `node` had made it. What that node's rule then selects replaces
    /// what was to run next, and the open questions; [`resume`](Self::resume) runs it.
    pub async fn update_as(&self, node: G::Node, update: Update<G>) -> Result<(), Error> {
        let edit = |session, trail: Option<Trail>| async move {
            let mut keeper = Recorder::<G>::of(session);
            let mut state =
                trail.map(|it| keeper.restore(&it.restore()?)).transpose()?.unwrap_or_default();
            keeper.fold_input(&mut state, update, Some(node), false)?;
            let board = Board::<G>::after(Some(node), state, &self.graph.clone().into_deps())?;
            keeper.checkpoint(Cause::UpdateAs, &board, Status::Stopped).await
        };
        Session::edit(&self.log, G::TOPOLOGY.name, edit).await
    }

    /// Drops what was to run next and the open questions, and keeps the state. If the thread is
    /// done, or does not exist, this does nothing.
    pub async fn abandon(&self) -> Result<(), Error> {
        let edit = |session: Arc<Session>, trail: Option<Trail>| async move {
            let last = trail.map(|trail| trail.last().header);
            let Some(Header { step, .. }) = last.filter(|it| it.status != Status::Done) else {
                return Ok(());
            };
            session.ledger.clear().await?;
            let abandon = Checkpoint::bare(Cause::Abandon, step + 1);
            session.writer.queue_checkpoint(step + 1, abandon, &[], Status::Done.into());
            session.writer.flush().await
        };
        Session::edit(&self.log, G::TOPOLOGY.name, edit).await
    }

    /// Marks a thread that was left running as stopped, so that nothing wakes it.
    #[cfg(feature = "server")]
    pub(crate) async fn stop(&self) -> Result<(), Error> {
        let edit = |session: Arc<Session>, trail| async move {
            if existing(trail)?.last().header.status != Status::Running {
                return Err(Error::new(ErrorKind::NotDue, "it was not left running"));
            }
            session.ledger.park(Vec::new(), Some(Status::Stopped))?;
            session.ledger.flush().await
        };
        Session::edit(&self.log, G::TOPOLOGY.name, edit).await
    }

    /// Makes the thread `id` with this one's state at `step`, and what was to run after it. The two
    /// share nothing: the fork's history starts there, and it asks its questions anew.
    pub async fn fork(&self, step: u64, id: impl AsRef<str>) -> Result<Self, Error> {
        let trail = self.trail_at(step).await.map_err(|error| self.log.blame(error))?;
        let source = trail.restore().map_err(|error| self.log.blame(error))?;
        let log = Log { thread: id.as_ref().into(), ..self.log.clone() };
        let edit = |session: Arc<Session>, target: Option<Trail>| async move {
            if target.is_some() {
                return Err(Error::new(
                    ErrorKind::AlreadyExists,
                    "it exists already; fork into a new id",
                ));
            }
            append_fork(&session, step, Id::random(), &source).await
        };
        Session::edit(&log, G::TOPOLOGY.name, edit).await?;
        Ok(Self { graph: self.graph.clone(), log })
    }

    /// Forks within the thread: a new step has the state at `step`, and what was to run after it.
    /// The steps in between stay in the history, and questions are asked anew.
    pub async fn rewind(&self, step: u64) -> Result<(), Error> {
        let edit = |session: Arc<Session>, latest| async move {
            let next_step = existing(latest)?.last().header.step + 1;
            let trail = self.trail_at(step).await?;
            let source = trail.restore()?;
            session.ledger.clear().await?;
            append_fork(&session, next_step, source.id, &source).await
        };
        Session::edit(&self.log, G::TOPOLOGY.name, edit).await
    }

    async fn trail_at(&self, step: u64) -> Result<Trail, Error> {
        Trail::at(&self.log, step).await?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no step {step} to fork from"))
        })
    }

    /// Deletes all but the newest `keep` steps. It keeps at least one, and never parts an `update`
    /// in mid-run from the step before it.
    pub async fn prune(&self, keep: u64) -> Result<(), Error> {
        let edit = |session: Arc<Session>, trail| async move {
            let latest = existing(trail)?;
            let last = latest.last();
            let oldest = (last.header.step + 1).saturating_sub(keep.max(1));
            let Some(record) = self.log.find(oldest, last).await? else { return Ok(()) };
            // The step that chose a kept step's frontier is needed to open that step.
            let oldest = record.checkpoint().map_or(oldest, |checkpoint| checkpoint.visit);
            let Some(record) = self.log.find(oldest, last).await? else { return Ok(()) };
            let (seq, header) = (record.seq, Header { from: record.seq, ..record.header });
            let trail = existing(Trail::up_to(&self.log, record).await?)?;
            let first = trail.restore()?;
            let state = first.image.to_bytes();
            let checkpoint = with_base(first.head, first.id, &first, &state)?;
            let requests = Note::bytes(trail.notes()?.requests.note());
            Ok(session.writer.trim(Record::seal(seq, header, Some(checkpoint), &requests)).await?)
        };
        Session::edit(&self.log, G::TOPOLOGY.name, edit).await
    }

    /// Deletes the thread with its history and signals, even one that no longer opens.
    pub async fn delete(&self) -> Result<(), Error> {
        let claim = self.log.claim().await.map_err(|error| self.log.blame(error))?;
        let deleted = with_retries(|| claim.delete()).await;
        _ = claim.release().await;
        deleted.map_err(|error| self.log.blame(error.into()))
    }
}

async fn append_fork(
    session: &Session,
    step: u64,
    id: Id,
    source: &Restored<'_>,
) -> Result<(), Error> {
    let (state, next) = (source.image.to_bytes(), source.head.next);
    let fork = Checkpoint { next, ..Checkpoint::bare(Cause::Fork, step) };
    let fork = with_base(fork, id, source, &state)?;
    let status = if next.is_empty() { Status::Done } else { Status::Stopped };
    let requests = Note::bytes(session.ledger.notes().requests.note());
    session.writer.queue_checkpoint(step, fork, &requests, status.into());
    session.writer.flush().await
}

fn with_base<'a>(
    checkpoint: Checkpoint<&'a [u8]>,
    id: Id,
    restored: &Restored<'_>,
    state: &'a [u8],
) -> Result<Checkpoint<&'a [u8]>, Error> {
    let base = Some(Base { id, version: restored.image.version(), state });
    let checkpoint = Checkpoint { base, ..checkpoint };
    Record::check_size(checkpoint.size()).map(|()| checkpoint)
}
