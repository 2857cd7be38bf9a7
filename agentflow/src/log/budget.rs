//! Decides when to store a snapshot, so that both writing and reading cost what changed.

use super::Record;

/// What reading and applying a record costs beyond its bytes, in bytes' worth of time.
pub const RECORD_COST: usize = 128;

/// What replaying the records since the last snapshot would cost, and how much it may.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplayBudget {
    cost: usize,
    /// The cost at which to consider a new snapshot.
    limit: usize,
    /// The size of the last snapshot.
    size: usize,
}

/// A snapshot is worth storing once replay costs this much.
fn limit_for(snapshot_size: usize) -> usize {
    3 * snapshot_size + 8192
}

impl ReplayBudget {
    /// After a snapshot of `size` bytes, and later records that cost `cost`.
    pub fn new(size: usize, cost: usize) -> Self {
        Self { cost, limit: limit_for(size), size }
    }

    pub fn spend(&mut self, bytes: usize) {
        self.cost += bytes;
    }

    /// An upper bound on the stored size of the state and the facts.
    pub fn stored_size(&self) -> usize {
        self.size + self.cost
    }

    /// Whether to measure a snapshot, and [`weigh`](Self::weigh) it, before `more` bytes are written.
    pub fn is_spent(&self, more: usize) -> bool {
        self.cost + more > self.limit
    }

    /// Whether a snapshot of `size` bytes should go with the `more` bytes to be written.
    pub fn weigh(&mut self, size: usize, more: usize) -> bool {
        let cost = self.cost + more;
        let would_fit = Record::check_size(size + more + (1 << 20)).is_ok();
        // Measuring reads the whole state, so as much must be written before the next time.
        self.limit = limit_for(size).max(cost + size);
        would_fit && cost > limit_for(size)
    }
}
