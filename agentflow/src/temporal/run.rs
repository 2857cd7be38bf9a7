use super::{FleetThread, link::Woken};
use crate::{Error, OnThread, Outcome, Question, Run, graph::DurableGraph};
use futures_util::future::BoxFuture;

/// A run on a fleet that has not begun. Await it for its [`Outcome`], or [`submit`](Self::submit) it.
///
/// Once it has begun, dropping it leaves the thread running. [`FleetThread::cancel`] stops that.
#[must_use = "a run does nothing until it is awaited or submitted"]
pub struct FleetRun<G: DurableGraph> {
    pub(super) thread: FleetThread<G>,
    pub(super) run: Run<G, OnThread<G>>,
    /// The questions that it answers.
    pub(super) questions: Vec<String>,
}

impl<G: DurableGraph> FleetRun<G> {
    /// Makes the call safe to repeat, as [`Run::request_id`] does.
    pub fn request_id(self, id: impl AsRef<str>) -> Self {
        Self { run: self.run.request_id(id), ..self }
    }

    /// Returns once the call is recorded and Temporal has been told, even with no worker alive.
    pub async fn submit(self) -> Result<(), Error> {
        self.begin().await.map(drop)
    }

    /// Also gives where the call's records begin.
    async fn begin(self) -> Result<(Woken, Option<u64>), Error> {
        let link = self.thread.link;
        undroppable(async move {
            let since = self.run.record().await?;
            link.wake().await.map(|woken| (woken, since))
        })
        .await
    }
}

/// Finishes `work` even if the caller leaves, so that what is recorded also reaches Temporal.
pub(super) async fn undroppable<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await.map_err(|why| super::failed("the call did not finish", why))?
}

impl<G: DurableGraph> IntoFuture for FleetRun<G> {
    type Output = Result<Outcome<G::State>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        let (thread, answered) = (self.thread.clone(), std::mem::take(&mut self.questions));
        Box::pin(async move {
            let (woken, mut since) = self.begin().await?;
            let outcome = thread.follow(Some(woken), &mut since).await?;
            let Outcome::Paused(pause) = &outcome else { return Ok(outcome) };
            let refused = pause.questions.iter().filter(|it| answered.contains(&it.id));
            let refusal = refused.filter_map(Question::refusal).next();
            refusal.map_or(Ok(outcome), |error| Err(error.on_thread(thread.id())))
        })
    }
}
