use std::time::Duration;

/// What a server takes from its clients and keeps for them, and how long it waits.
///
/// ```
/// use agentflow::server::Limits;
///
/// let limits = Limits { body_bytes: 16 << 20, ..Limits::default() };
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most bytes in a request's body: 2 MiB. A larger one is a 413.
    pub body_bytes: usize,
    /// The most items in a page: 1,000. To ask for more is a 422.
    pub page_items: usize,
    /// The most bytes of states or store items in a page: 32 MiB. A larger page is a 422.
    pub page_bytes: usize,
    /// The most open connections: 16,384. One more is closed at once.
    pub connections: usize,
    /// The most runs at once: 4,096. One more is a 429.
    pub runs: usize,
    /// How many bytes of its latest events a run keeps for its readers: 4 MiB. A reader that is
    /// further behind gets a `gap` event.
    pub stream_bytes: usize,
    /// How many bytes of events all the runs that ended in the last minute keep: 32 MiB.
    pub ended_bytes: usize,
    /// How long a client may take to send a request's head, and again its body, and how long it
    /// may take nothing of a response: 60 seconds.
    pub request_time: Duration,
    /// How long a shutdown waits for the steps in flight before it drops them: 25 seconds.
    pub shutdown_time: Duration,
    /// How long a stream or a wait may be silent before it sends a heartbeat: 10 seconds.
    pub heartbeat: Duration,
    /// How long the thread of a run that was started without one is kept after that run, so that the
    /// run can still be joined: 5 minutes.
    pub temporary_time: Duration,
    /// How often to look for due timers, dead runners and expired threads: each second.
    pub wake_every: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 2 << 20,
            page_items: 1000,
            page_bytes: 32 << 20,
            connections: 16_384,
            runs: 4096,
            stream_bytes: 4 << 20,
            ended_bytes: 32 << 20,
            request_time: Duration::from_secs(60),
            shutdown_time: Duration::from_secs(25),
            heartbeat: Duration::from_secs(10),
            temporary_time: Duration::from_secs(300),
            wake_every: Duration::from_secs(1),
        }
    }
}
