//! What clients, the workflow and workers tell each other. Temporal stores these.

use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// All that Temporal learns of a thread.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub graph: String,
    pub thread: String,
    pub takeover: Duration,
    /// Until when to sleep first.
    pub wake_at: Option<SystemTime>,
}

/// What a client tells the workflow. Only the latest counts.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nudge {
    /// The log has changed, so look at it.
    Wake,
    /// Take the thread from its worker. No client sends this, but open workflows may have heard it.
    Hold,
}

/// How a worker left the thread.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// It has steps to take.
    HandedOver,
    /// It needs no worker before this time: that of a timer, or the end of a recovery's backoff.
    Sleeping(SystemTime),
    /// It needs no worker until a client says so.
    Idle,
    Failed,
}
