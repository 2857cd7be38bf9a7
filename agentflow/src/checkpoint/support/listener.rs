//! One connection that hears of changes for all of a handle's watches, while there are any.

use super::{
    background, transient,
    watching::{Interest, SAFETY_TICK},
};
use crate::{
    checkpoint::{
        StorageError, StorageErrorKind, Watch,
        watch::{POLL_ALL, POLL_ONE},
        watchers::{Audience, Key, Watchers},
    },
    plumbing::lock,
};
use futures_util::future::select;
use std::{
    convert::Infallible,
    pin::pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

/// How often the connection is tested, and what nobody watches any more is given up.
const REVIEW: Duration = Duration::from_secs(5);

/// How long a request on the connection may take.
const ANSWER_WAIT: Duration = Duration::from_secs(10);

/// The pause before connecting again, after a failure that may pass and after any other.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(60)];

impl Key {
    /// As a notice has it. A `!` after it means [`Audience::All`].
    pub(in crate::checkpoint) fn to_notice(self) -> String {
        self.0.to_string()
    }
}

/// A server that tells of changes.
pub(in crate::checkpoint) trait Source:
    Clone + Send + Sync + 'static
{
    /// Connects, and passes notices on until the connection fails.
    fn listen(&self, ear: &Ear) -> impl Future<Output = Result<Infallible, StorageError>> + Send;
}

pub(in crate::checkpoint) async fn within<T>(
    request: impl Future<Output = Result<T, StorageError>>,
) -> Result<T, StorageError> {
    timeout(ANSWER_WAIT, request).await.unwrap_or_else(|_| Err(transient("no answer")))
}

#[derive(Default)]
pub(in crate::checkpoint) struct Ear {
    watchers: Arc<Watchers>,
    state: Mutex<State>,
    wants_more: Notify,
}

#[derive(Default)]
struct State {
    /// Who watches, or did a moment ago. A task is listening unless that is nobody.
    wanted: Interest,
    /// Whose notices arrive. The others are woken by the clock.
    heard: Interest,
}

impl Ear {
    pub(in crate::checkpoint) fn watch(
        self: &Arc<Self>,
        source: &impl Source,
        thread: Option<&str>,
    ) -> Watch {
        let watch = self.watchers.watch(thread, SAFETY_TICK);
        let mut state = lock(&self.state);
        let before = state.wanted;
        *if thread.is_some() { &mut state.wanted.in_a_thread } else { &mut state.wanted.in_all } =
            true;
        if before.is_none() {
            let (ear, source) = (self.clone(), source.clone());
            background::spawn(async move {
                select(pin!(ear.keep_time()), pin!(ear.keep_listening(&source))).await;
            });
        } else if state.wanted != before {
            self.wants_more.notify_one();
        }
        watch
    }

    pub(in crate::checkpoint) fn wanted(&self) -> Interest {
        lock(&self.state).wanted
    }

    pub(in crate::checkpoint) fn hear(&self, notice: &str) {
        let all = notice.strip_suffix('!').map(|key| (key, Audience::All));
        let (key, audience) = all.unwrap_or((notice, Audience::Thread));
        if let Ok(key) = key.parse() {
            self.watchers.wake(Key(key), audience);
        }
    }

    /// Says whose notices now arrive, and waits until the connection is to be looked at again.
    pub(in crate::checkpoint) async fn hearing(&self, heard: Interest) {
        let before = std::mem::replace(&mut lock(&self.state).heard, heard);
        if heard.exceeds(before) {
            // Anything may have happened until now.
            self.watchers.wake_each(true);
        }
        let _ = timeout(REVIEW, self.wants_more.notified()).await;
    }

    async fn keep_listening(&self, source: &impl Source) {
        loop {
            let Err(error) = source.listen(self).await;
            lock(&self.state).heard = Interest::default();
            sleep(PAUSES[usize::from(error.kind() != StorageErrorKind::Transient)]).await;
        }
    }

    /// Wakes those whose notices do not arrive. Ends when nobody watches.
    async fn keep_time(&self) {
        let (mut reviewed, mut woke_all) = (Instant::now(), Instant::now());
        loop {
            sleep(POLL_ONE).await;
            let mut state = lock(&self.state);
            if reviewed.elapsed() >= REVIEW {
                (state.wanted, reviewed) = (self.watchers.interest(), Instant::now());
                if state.wanted.is_none() {
                    state.heard = Interest::default();
                    return;
                }
            }
            let all = state.wanted.in_all && !state.heard.in_all && woke_all.elapsed() >= POLL_ALL;
            if all {
                woke_all = Instant::now();
            }
            if all || state.wanted.in_a_thread && !state.heard.in_a_thread {
                self.watchers.wake_each(all);
            }
        }
    }
}
