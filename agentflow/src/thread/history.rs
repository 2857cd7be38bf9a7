//! Reading a thread. None of this needs a claim, so it works during a run.

use super::{Change, Snapshot, Thread, load::Trail};
use crate::{error::Error, graph::DurableGraph};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

/// How many records the timeline reads at a time.
const PAGE: u64 = 128;

impl<G: DurableGraph> Thread<G> {
    /// The thread as it is now, or `None` if it does not exist.
    pub async fn snapshot(&self) -> Result<Option<Snapshot<G::State>>, Error> {
        self.history().try_next().await
    }

    /// The thread at one step, or `None` if it has no such step or that was pruned.
    pub async fn at(&self, step: u64) -> Result<Option<Snapshot<G::State>>, Error> {
        Ok(self.history_from(step).try_next().await?.filter(|snapshot| snapshot.step == step))
    }

    /// The thread at each of its steps, newest first. Each is loaded only when it is asked for.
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
            stream::try_unfold((self.log.clone(), None), move |(log, newer)| async move {
                let next = match newer {
                    Some(newer) => Trail::back(newer, &log).await?.map(|trail| (trail, false)),
                    None => Trail::newest(&log, step).await?,
                };
                next.map(|(trail, is_latest)| {
                    Ok((trail.snapshot::<G>(is_latest)?, (log, Some(trail))))
                })
                .transpose()
            });
        let log = self.log.clone();
        snapshots.map_err(move |error| log.blame(error)).boxed()
    }

    /// What each step did, newest first. It loads no state, so it is quick however large that is.
    pub fn timeline(&self) -> impl Stream<Item = Result<Change, Error>> + Send + Unpin + use<G> {
        self.timeline_from(u64::MAX)
    }

    /// The [`timeline`](Self::timeline) from `step` back.
    pub fn timeline_from(
        &self,
        step: u64,
    ) -> impl Stream<Item = Result<Change, Error>> + Send + Unpin + use<G> {
        let pages = stream::try_unfold((self.log.clone(), None), move |(log, end)| async move {
            let end = match end {
                Some(end) => end,
                None => log.newest(step).await?.map_or(0, |(last, _)| last.seq + 1),
            };
            let records = log.read(u64::saturating_sub(end, PAGE)..end).await?;
            let Some(first) = records.first().map(|first| first.seq) else { return Ok(None) };
            let changes =
                records.iter().rev().filter_map(|it| Some(Change::of::<G>(it, it.checkpoint()?)));
            Ok(Some((stream::iter(changes.collect::<Vec<_>>()), (log, Some(first)))))
        });
        let log = self.log.clone();
        pages
            .map_err(|error: Error| error)
            .try_flatten()
            .map_err(move |error| log.blame(error))
            .boxed()
    }
}
