use crate::agent::Usage;
use serde::{Deserialize, Serialize};

/// How a [`TokenBudget`] stands against a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balance {
    /// There is room for two more calls as large as the largest so far.
    Enough,
    /// Some tokens are left, but not that many: time for a last call that wraps up.
    Low,
    /// The limit has been reached.
    Spent,
}

/// The tokens that a thread has spent.
///
/// Fold it with `#[reducer(with = TokenBudget::spend, update = Usage)]`. Only a rule stops the
/// spending, so the calls of one step can go past the limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenBudget {
    spent: Usage,
    largest: u64,
}

impl TokenBudget {
    /// The reducer: adds what one call cost.
    pub fn spend(&mut self, usage: Usage) {
        self.spent += usage;
        self.largest = self.largest.max(usage.total());
    }

    /// What all calls have cost.
    pub fn spent(&self) -> Usage {
        self.spent
    }

    /// How many of `limit` tokens are left.
    pub fn left(&self, limit: u64) -> u64 {
        limit.saturating_sub(self.spent.total())
    }

    /// How it stands against `limit` tokens, input and output together.
    pub fn balance(&self, limit: u64) -> Balance {
        match self.left(limit) {
            0 => Balance::Spent,
            left if left / 2 < self.largest => Balance::Low,
            _ => Balance::Enough,
        }
    }
}
