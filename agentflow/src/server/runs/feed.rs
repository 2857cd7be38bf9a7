//! The latest events of one run. The run never waits for a reader, and readers share one copy.

use crate::server::wire::run::Mode;
use axum::body::Bytes;
use futures_util::{Stream, stream};
use serde::Serialize;
use serde_json::value::RawValue;
use std::collections::VecDeque;
use tokio::sync::watch;
use uuid::Uuid;

/// How many events are kept however large they are, so that a reader who keeps up misses none of
/// a step of a large state.
const FEWEST: usize = 8;

/// What keeping an event costs beyond its bytes.
const OVERHEAD: usize = 64;

pub struct Feed {
    /// Tells this feed's event ids from those that the run had before a restart.
    epoch: u32,
    limit: usize,
    kept: watch::Sender<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Each with its mode, if it is not for every reader.
    events: VecDeque<(Option<Mode>, Bytes)>,
    /// The number of the first.
    first: u64,
    bytes: usize,
    is_closed: bool,
}

impl Kept {
    fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }
}

/// One server-sent event. Neither `name` nor compact JSON holds a line break.
pub fn event(name: &str, data: &RawValue) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}

pub fn is_named(event: &[u8], name: &str) -> bool {
    event.strip_prefix(b"event: ").and_then(|it| it.split(|&byte| byte == b'\n').next())
        == Some(name.as_bytes())
}

#[derive(Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Gap {
    Expired,
    UnknownId,
}

impl Gap {
    pub fn event(&self) -> Bytes {
        event("gap", &serde_json::value::to_raw_value(self).expect("a gap is JSON"))
    }
}

impl Feed {
    pub fn new(limit: usize) -> Self {
        // The end of such an id is random.
        Self { epoch: Uuid::now_v7().as_u128() as u32, limit, kept: watch::Sender::default() }
    }

    pub fn push(&self, mode: Option<Mode>, name: &str, data: &RawValue) {
        self.kept.send_modify(|kept| {
            let (epoch, number) = (self.epoch, kept.end());
            let text = format!("event: {name}\ndata: {data}\nid: {epoch}-{number}\n\n");
            kept.bytes += text.len() + OVERHEAD;
            kept.events.push_back((mode, text.into_bytes().into_boxed_slice().into()));
            while kept.bytes > self.limit && kept.events.len() > FEWEST {
                kept.bytes -= kept.events.pop_front().map_or(0, |(_, it)| it.len() + OVERHEAD);
                kept.first += 1;
            }
        });
    }

    /// Ends the readers' streams, once they have caught up. Gives the bytes that are kept.
    pub fn close(&self) -> usize {
        self.kept.send_modify(|kept| kept.is_closed = true);
        self.kept.borrow().bytes
    }

    /// Drops the events, even if a stalled reader still holds the feed.
    pub fn clear(&self) {
        self.kept.send_modify(|kept| {
            *kept = Kept { first: kept.end(), is_closed: true, ..Kept::default() };
        });
    }

    /// The events after the one with the id `after`, or all. No `modes` means every mode.
    pub fn read(&self, after: Option<&str>, modes: Vec<Mode>) -> impl Stream<Item = Bytes> + use<> {
        let next = match after {
            None | Some("-1") => Some(0),
            Some(id) => id
                .strip_prefix(&format!("{}-", self.epoch))
                .and_then(|number| number.parse::<u64>().ok())
                .filter(|&number| number < self.kept.borrow().end())
                .map(|number| number + 1),
        };
        let reader = Reader { kept: self.kept.subscribe(), next, modes };
        stream::unfold(reader, async |mut reader| Some((reader.next().await?, reader)))
    }
}

struct Reader {
    kept: watch::Receiver<Kept>,
    /// `None` until the reader has been told that its id is unknown.
    next: Option<u64>,
    modes: Vec<Mode>,
}

impl Reader {
    async fn next(&mut self) -> Option<Bytes> {
        let Some(next) = &mut self.next else {
            self.next = Some(self.kept.borrow().first);
            return Some(Gap::UnknownId.event());
        };
        loop {
            let kept =
                self.kept.wait_for(|kept| kept.is_closed || kept.end() > *next).await.ok()?;
            let Some(index) = next.checked_sub(kept.first) else {
                *next = kept.first;
                return Some(Gap::Expired.event());
            };
            let (mode, event) = kept.events.get(index as usize)?;
            *next += 1;
            if self.modes.is_empty() || mode.is_none_or(|mode| self.modes.contains(&mode)) {
                return Some(event.clone());
            }
        }
    }
}
