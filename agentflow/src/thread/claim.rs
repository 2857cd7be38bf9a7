//! Taking a thread, and giving it up again.

use super::{AnyThread, Thread, load::Trail, steps::Typed};
use crate::{
    checkpoint::{self, Claim, Summary},
    error::{Error, ErrorKind},
    graph::DurableGraph,
    log::{ClaimGuard, Log, OpenThread, Record, Tip, Writer},
};
use std::sync::Arc;

/// A thread that this call holds. Dropping it gives the thread up.
pub struct Claimed {
    pub log: Log,
    pub writer: ClaimGuard,
    /// As it was when the claim was taken.
    pub summary: Option<Summary>,
    /// The records that it was loaded from, unless it was warm or is new.
    pub trail: Option<Trail>,
    pub has_messages: bool,
    /// This claim found the run's last attempt dead, and failed the run.
    pub has_crashed: bool,
}

impl AnyThread {
    pub(super) async fn claim(&self) -> Result<Claimed, Error> {
        self.claim_warm(|_| None).await
    }

    /// `warm` may give the thread for its last record, which spares the load.
    async fn claim_warm(
        &self,
        warm: impl FnOnce(&Record) -> Option<OpenThread>,
    ) -> Result<Claimed, Error> {
        let checkpoint::Claimed { claim, head, has_messages, took_over } = self.log.claim().await?;
        let claim: Arc<dyn Claim> = claim.into();
        let loaded = async {
            let Some(tip) = self.log.open_head(head).await? else {
                return Ok((OpenThread::empty(), None, None));
            };
            self.access.check(&tip.summary)?;
            let (thread, trail) = match warm(&tip.last) {
                Some(thread) => (thread, None),
                None => self.load(&tip).await.map(|(thread, trail)| (thread, Some(trail)))?,
            };
            Ok((thread, trail, Some(tip.summary)))
        };
        let (mut thread, trail, summary) = match loaded.await {
            Ok(loaded) => loaded,
            Err(error) => {
                _ = claim.release().await;
                return Err(error);
            }
        };
        summary.as_ref().inspect(|summary| thread.adopt(summary));
        self.access.graph().inspect(|graph| thread.set_graph(graph.name));
        let (log, writer) = (self.log.clone(), Writer::claimed(self.log.clone(), thread, claim));
        let mut claimed = Claimed { log, writer, summary, trail, has_messages, has_crashed: false };
        let mut settled = claimed.settle_cancels().await;
        if took_over && settled.is_ok() {
            settled = claimed.count_death().await;
        }
        claimed.keep_if_ok(settled).await?;
        Ok(claimed)
    }

    async fn load(&self, tip: &Tip) -> Result<(OpenThread, Trail), Error> {
        let missing =
            || Error::new(ErrorKind::Corrupt, format!("record {} is missing", tip.last.seq));
        let trail = Trail::up_to(&self.log, tip.last.clone()).await?.ok_or_else(missing)?;
        Ok((trail.open(tip)?, trail))
    }
}

impl<G: DurableGraph> Thread<G> {
    /// Also gives the state, if the thread was warm.
    pub(super) async fn claim_typed(&self) -> Result<(Claimed, Option<Typed<G::State>>), Error> {
        let mut typed = None;
        let warm = |last: &Record| {
            let (thread, state) = self.app.warm.take(self.id(), last)?;
            typed = Some(state);
            Some(thread)
        };
        let claimed = self.claim_warm(warm).await?;
        Ok((claimed, typed))
    }
}

impl Claimed {
    /// After an error, gives the thread up with nothing more written.
    pub async fn keep_if_ok<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        if result.is_err() {
            self.writer.release().await;
        }
        result
    }

    /// Stores what the work has recorded, if it went well, and gives the thread up.
    pub async fn end<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        let value = self.keep_if_ok(result).await?;
        self.writer.finish().await.map(|()| value)
    }
}
