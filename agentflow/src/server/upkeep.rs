//! What the server does unasked, beside all that its host does.

use super::{
    Hub,
    migration::Migration,
    runs::{Runs, narrator::Narrator},
    threads::summary::{self, MARKED, TEMPORARY},
};
use crate::{
    Error, ErrorKind,
    checkpoint::{Listing, Status},
    host::{Call, Listener, Sink},
    server::json::Json,
};
use futures_util::future::{BoxFuture, join};
use std::sync::Arc;

/// What the host tells of its calls, and asks before it wakes a thread.
pub struct Hooks {
    pub runs: Arc<Runs>,
    pub migration: Arc<Migration>,
}

impl Listener<Json> for Hooks {
    fn begin(&self, call: &Call) -> Option<Box<dyn Sink<Json>>> {
        Some(Box::new(Narrator::begin(self.runs.clone(), call)))
    }

    fn before_wake<'a>(&'a self, thread: &'a Listing) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            if summary::is_temporary(&thread.summary) && thread.summary.status != Status::Running {
                return Err(Error::new(ErrorKind::NotDue, "its only run has ended"));
            }
            self.migration.finish_thread(&thread.id).await
        })
    }

    fn trouble(&self, error: &Error) {
        tracing::warn!(%error, "cannot wake or erase threads");
    }
}

pub async fn keep_up(hub: Arc<Hub>) {
    let tidying = async {
        loop {
            hub.runs.forget_old();
            // The host erases only the threads that are done.
            let unfinished = [Status::Paused, Status::Stopped, Status::Failed];
            let threads = hub.host.threads().label(TEMPORARY, MARKED).statuses(unfinished);
            if let Err(error) = threads.expired().including_unfinished().erase().await {
                tracing::warn!(%error, "cannot erase the threads of runs that had none");
            }
            tokio::time::sleep(hub.limits.wake_every).await;
        }
    };
    tokio::select! {
        () = hub.host.shutting_down() => {}
        _ = join(hub.migration.keep_moving(), tidying) => {}
    }
}
