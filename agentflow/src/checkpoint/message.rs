//! What is sent to a thread without its claim.

use crate::codec::scan;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use std::sync::Arc;

/// One message in a thread's inbox.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Chosen at random by the sender.
    pub id: u64,
    /// The queue that it waits in.
    pub topic: Topic,
    /// Its contents.
    pub bytes: Arc<[u8]>,
}

impl Message {
    /// A message with these parts.
    pub fn new(id: u64, topic: Topic, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { id, topic, bytes: bytes.into() }
    }
}

/// Names one queue of an inbox: the signals of one key, queued input, or requests to cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Topic(pub u64);

impl Topic {
    /// Only ever awaited, and then any signal will do. A summary of schema 1 does not say which
    /// signals its thread waits for, so its `awaits_signal` reads as this.
    pub const ANY_SIGNAL: Self = Self(0);
    /// Input that waits its turn.
    pub const QUEUE: Self = Self(1);
    /// Requests to cancel a call.
    pub const CANCEL: Self = Self(2);

    /// That of the signals with this key. It is from 16 to `i64::MAX`.
    pub fn signal(key: &str) -> Self {
        Self((SipHasher13::new().hash(key.as_bytes()) >> 1).max(16))
    }

    /// That of a message which was stored in schema 1, where messages have no topic.
    pub fn of_schema_1(mut bytes: &[u8]) -> Self {
        let key = scan::head(&mut bytes).and_then(|_| scan::text(&mut bytes));
        Self::signal(key.unwrap_or_default())
    }

    /// Whether a thread that awaits `self` is due once it has a message of the topic `posted`.
    pub fn matches(self, posted: Self) -> bool {
        self == posted || self == Self::ANY_SIGNAL && posted.is_signal()
    }

    pub(super) fn is_signal(self) -> bool {
        self == Self::ANY_SIGNAL || self.0 >= 16
    }
}
