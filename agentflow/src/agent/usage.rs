use serde::{Deserialize, Serialize};
use std::{
    iter::Sum,
    ops::{Add, AddAssign},
};

/// Tokens, as the provider counted them. One that does not count gives zeros.
///
/// In a state, fold it with `#[reducer(sum)]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// The tokens that the model read, cached ones included.
    pub input: u64,
    /// The tokens that the model wrote, reasoning included.
    pub output: u64,
}

impl Usage {
    /// So many tokens read, and so many written.
    pub const fn new(input: u64, output: u64) -> Self {
        Self { input, output }
    }

    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let input = self.input.saturating_add(other.input);
        Self { input, output: self.output.saturating_add(other.output) }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl crate::state::Sum for Usage {
    fn checked_sum(&self, more: Self) -> Option<Self> {
        Some(*self + more)
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Self::add)
    }
}
