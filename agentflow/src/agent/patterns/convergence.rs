use serde::{Deserialize, Serialize};

/// One try, with its score. Higher is better, so negate a loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate<T> {
    /// What was tried.
    pub value: T,
    /// How good it is.
    pub score: f64,
    #[serde(default)]
    min_gain: f64,
}

impl<T> Candidate<T> {
    /// A try that counts as progress if it beats the best so far at all.
    pub fn new(value: T, score: f64) -> Self {
        Self { value, score, min_gain: 0.0 }
    }

    /// Counts it as progress only if it beats the last progress by more than `gain`. With less it
    /// can still be the best.
    #[must_use]
    pub fn min_gain(self, gain: f64) -> Self {
        Self { min_gain: gain, ..self }
    }
}

/// When a [`Convergence`] is over.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Stopping {
    patience: u32,
    target: Option<f64>,
    max_tries: Option<u32>,
}

impl Stopping {
    /// Stops after this many tries in a row, one at least, that make no progress.
    pub fn patience(tries: u32) -> Self {
        Self { patience: tries.max(1), target: None, max_tries: None }
    }

    /// Also stops at this score.
    pub fn target(self, score: f64) -> Self {
        Self { target: Some(score), ..self }
    }

    /// Also stops after this many tries in all.
    pub fn max_tries(self, tries: u32) -> Self {
        Self { max_tries: Some(tries), ..self }
    }
}

/// Whether a [`Convergence`] should go on. Of the reasons to stop, the first that holds is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    /// Another try may do better.
    Improving,
    /// The best try has the target score.
    Reached,
    /// Patience has run out.
    Converged,
    /// The tries have run out.
    Exhausted,
}

/// The best try so far, and how long ago the last progress was.
///
/// Fold it with `#[reducer(with = Convergence::record, update = Candidate<T>)]`. Any number of
/// tasks may try in one step, and each counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convergence<T> {
    best: Option<Candidate<T>>,
    /// The score of the last try that made progress, so that small gains add up.
    mark: Option<f64>,
    tries: u32,
    tries_since_progress: u32,
}

impl<T> Default for Convergence<T> {
    fn default() -> Self {
        Self { best: None, mark: None, tries: 0, tries_since_progress: 0 }
    }
}

impl<T> Convergence<T> {
    /// The reducer: counts one try. Of equal scores the first stays the best, and NaN never is.
    pub fn record(&mut self, candidate: Candidate<T>) {
        self.tries = self.tries.saturating_add(1);
        self.tries_since_progress = self.tries_since_progress.saturating_add(1);
        let score = candidate.score;
        if score.is_nan() || self.best.as_ref().is_some_and(|best| score <= best.score) {
            return;
        }
        if self.mark.is_none_or(|mark| score > mark + candidate.min_gain) {
            (self.mark, self.tries_since_progress) = (Some(score), 0);
        }
        self.best = Some(candidate);
    }

    /// The try with the highest score, which need not be the last.
    pub fn best(&self) -> Option<&Candidate<T>> {
        self.best.as_ref()
    }

    /// How many tries there have been.
    pub fn tries(&self) -> u32 {
        self.tries
    }

    /// Whether to go on.
    pub fn trend(&self, stopping: Stopping) -> Trend {
        if self.best().zip(stopping.target).is_some_and(|(best, target)| best.score >= target) {
            Trend::Reached
        } else if self.tries_since_progress >= stopping.patience {
            Trend::Converged
        } else if stopping.max_tries.is_some_and(|most| self.tries >= most) {
            Trend::Exhausted
        } else {
            Trend::Improving
        }
    }
}
