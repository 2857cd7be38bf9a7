//! Reading a thread's steps. None of this needs a claim, so it works during a run.

use super::{AnyThread, Change, Snapshot, Thread, load::Trail, snapshot};
use crate::{
    context::Question,
    error::Error,
    graph::DurableGraph,
    log::{Backwards, Log, Record},
    run::PauseReason,
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};

impl<G: DurableGraph> Thread<G> {
    /// The thread as it is now, or `None` if it has no step.
    pub async fn snapshot(&self) -> Result<Option<Snapshot<G::State>>, Error> {
        self.history().try_next().await
    }

    /// The thread at one step, or `None` if it has no such step or that was pruned.
    pub async fn at(&self, step: u64) -> Result<Option<Snapshot<G::State>>, Error> {
        Ok(self.history_from(step).try_next().await?.filter(|snapshot| snapshot.step == step))
    }

    /// The thread at each of its steps, on all branches, newest first. Each is loaded only when it
    /// is asked for.
    pub fn history(
        &self,
    ) -> impl Stream<Item = Result<Snapshot<G::State>, Error>> + Send + Unpin + use<G> {
        self.history_from(u64::MAX)
    }

    /// The [`history`](Self::history) from `step` back.
    pub fn history_from(
        &self,
        step: u64,
    ) -> impl Stream<Item = Result<Snapshot<G::State>, Error>> + Send + Unpin + use<G> {
        let snapshots =
            stream::try_unfold((self.any.clone(), None), move |(thread, newer)| async move {
                let next = match newer {
                    Some(newer) => {
                        Trail::back(newer, &thread.log).await?.map(|trail| (trail, false))
                    }
                    None => thread.trail_from(step).await?,
                };
                let Some((trail, is_latest)) = next else { return Ok(None) };
                Ok(trail
                    .snapshot::<G>(is_latest)?
                    .map(|snapshot| (snapshot, (thread, Some(trail)))))
            });
        self.blamed_stream(snapshots)
    }
}

impl AnyThread {
    /// The questions that are open now. No state is decoded.
    pub async fn questions(&self) -> Result<Vec<Question>, Error> {
        let questions = async {
            let Some(trail) = self.trail().await? else { return Ok(Vec::new()) };
            let (facts, graph) = (trail.facts()?, self.access.graph());
            Ok(snapshot::pause(PauseReason::Waiting, 0, &[], &facts.step, graph)?.questions)
        };
        self.blamed(questions.await)
    }

    /// What each step did, newest first. It loads no state, so it is quick however large that is.
    pub fn timeline(&self) -> BoxStream<'static, Result<Change, Error>> {
        self.timeline_from(u64::MAX)
    }

    /// The [`timeline`](Self::timeline) from `step` back.
    pub fn timeline_from(&self, step: u64) -> BoxStream<'static, Result<Change, Error>> {
        let graph = self.access.graph();
        let commits = self.records_from(step, true).try_filter_map(move |record| {
            let change = record.checkpoint().and_then(|_| Change::of(&record, graph));
            std::future::ready(change.transpose())
        });
        self.blamed_stream(commits)
    }

    /// The records from the checkpoint of `step` back, or from the newest if no step follows that.
    /// With `skips_notes`, records without a checkpoint may be left out.
    pub(super) fn records_from(
        &self,
        step: u64,
        skips_notes: bool,
    ) -> BoxStream<'static, Result<Record, Error>> {
        let pages = stream::try_unfold((self.clone(), None), move |(thread, walk)| async move {
            let (page, mut walk) = match walk {
                Some(mut walk) => (Backwards::page(&mut walk, &thread.log).await?, walk),
                None => {
                    let first = match thread.tip().await?.map(|tip| tip.last) {
                        Some(last) if last.header.step > Some(step) => {
                            thread.log.find(step, &last).await?
                        }
                        last => last,
                    };
                    let walk = Log::backwards(first.as_ref().map_or(0, |first| first.seq));
                    (Vec::from_iter(first), walk)
                }
            };
            let Some(oldest) = page.last() else { return Ok(None) };
            if skips_notes && let Some(head) = oldest.header.head {
                walk.end = walk.end.min(head + 1);
            }
            Ok::<_, Error>(Some((stream::iter(page).map(Ok), (thread, Some(walk)))))
        });
        pages.try_flatten().boxed()
    }

    pub(super) fn blamed_stream<T>(
        &self,
        items: impl Stream<Item = Result<T, Error>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Error>> {
        let log = self.log.clone();
        items.map_err(move |error| log.blame(error)).boxed()
    }
}
