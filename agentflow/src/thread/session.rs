use super::load::Trail;
use crate::{
    checkpoint::Claim,
    error::{Error, ErrorKind},
    log::{Ledger, Log, Notes, Position, Writer},
    run::contain,
};
use std::{pin::pin, sync::Arc};

/// A claimed thread. Dropping this gives it up, whatever tasks of the run are still winding down.
pub struct Session {
    pub writer: Arc<Writer>,
    pub ledger: Arc<Ledger>,
}

impl Session {
    /// Claims and loads a thread, and does `work` on it. The claim outlives only work that succeeds.
    pub async fn open<T, F: Future<Output = Result<T, Error>>>(
        log: &Log,
        graph: &'static str,
        work: impl FnOnce(Arc<Self>, Option<Trail>) -> F,
    ) -> Result<T, Error> {
        let claim = log.claim().await.map_err(|error| log.blame(error))?;
        Self::with_claim(log, graph, claim, work).await
    }

    /// The same, for a thread that is claimed already.
    pub async fn with_claim<T, F: Future<Output = Result<T, Error>>>(
        log: &Log,
        graph: &'static str,
        claim: Box<dyn Claim>,
        work: impl FnOnce(Arc<Self>, Option<Trail>) -> F,
    ) -> Result<T, Error> {
        let loaded = Trail::latest(log).await.and_then(|trail| {
            let notes = trail.as_ref().map_or_else(|| Ok(Notes::default()), Trail::notes)?;
            Ok((trail, notes))
        });
        let (trail, notes) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => {
                _ = claim.release().await;
                return Err(log.blame(error));
            }
        };
        let position = trail.as_ref().map_or_else(Position::default, |it| it.position(&notes));
        let writer = Arc::new(Writer::new(log.clone(), graph, claim, position));
        let session =
            Arc::new(Self { ledger: Arc::new(Ledger::new(notes, writer.clone())), writer });
        let error = match contain("the call", pin!(work(session.clone(), trail))).await.flatten() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        session.release().await;
        Err(log.blame(error))
    }

    /// The same, for work after which the thread is given up.
    pub async fn edit<T, F: Future<Output = Result<T, Error>>>(
        log: &Log,
        graph: &'static str,
        work: impl FnOnce(Arc<Self>, Option<Trail>) -> F,
    ) -> Result<T, Error> {
        Self::open(log, graph, async |session: Arc<Self>, trail| {
            let value = work(session.clone(), trail).await?;
            session.release().await;
            Ok(value)
        })
        .await
    }

    pub async fn release(&self) {
        if let Some(claim) = self.writer.close() {
            // All is synced by now, and a claim that cannot be released runs out by itself.
            _ = claim.release().await;
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.writer.close();
    }
}

pub fn existing(trail: Option<Trail>) -> Result<Trail, Error> {
    trail.ok_or_else(no_thread)
}

pub fn no_thread() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such thread; `run` starts one")
}
