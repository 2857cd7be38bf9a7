use crate::plumbing::lock;
use futures_util::future::BoxFuture;
use std::{sync::Mutex, task::Context};

/// The future given to `stop_on`, which the run and its subgraphs each look at between steps.
pub struct Stop(Mutex<Option<BoxFuture<'static, ()>>>);

impl Stop {
    pub fn new(future: impl Future<Output: Sized> + Send + 'static) -> Self {
        // Out of budget, a channel would look empty when it is not, and the stop would come late.
        let future = tokio::task::coop::unconstrained(async move { drop(future.await) });
        Self(Mutex::new(Some(Box::pin(future))))
    }

    pub fn has_come(&self, cx: &mut Context<'_>) -> bool {
        let mut future = lock(&self.0);
        future.take_if(|future| future.as_mut().poll(cx).is_ready());
        future.is_none()
    }
}
