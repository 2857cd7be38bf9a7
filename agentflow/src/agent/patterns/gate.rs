use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A judgement of one try at some work.
// Its docs reach a model through `extract`, and one that gives its reasons first judges better.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// What must change for the work to pass.
    pub feedback: String,
    /// Whether the work is good enough as it is.
    pub passed: bool,
}

impl Review {
    /// The work is good enough.
    pub fn pass() -> Self {
        Self { feedback: String::new(), passed: true }
    }

    /// The work must be done again, in this way.
    pub fn fail(feedback: impl Into<String>) -> Self {
        Self { feedback: feedback.into(), passed: false }
    }

    /// Passes if all of `reviews` do, and has the feedback of those that do not, one to a line.
    pub fn all(reviews: impl IntoIterator<Item = Self>) -> Self {
        let failed = reviews.into_iter().filter(|review| !review.passed);
        let feedback: Vec<String> = failed.map(|review| review.feedback).collect();
        Self { passed: feedback.is_empty(), feedback: feedback.join("\n") }
    }
}

/// Where a [`QualityGate`] sends the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The last review passed it.
    Pass,
    /// It has not passed, and has tries left.
    Retry,
    /// It has failed every try.
    Escalate,
}

/// Counts the failed reviews of some work, and holds the feedback for its next try.
///
/// Give its field no reducer, and write `state.gate.after(review)` to it. Two reviewers that could
/// overrule each other in one step then do not compile; join them with [`Review::all`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QualityGate {
    failures: u32,
    last: Option<Review>,
}

impl QualityGate {
    /// The gate after one more review. A pass sets the count back, ready for the next work.
    #[must_use]
    pub fn after(&self, review: Review) -> Self {
        let failures = if review.passed { 0 } else { self.failures.saturating_add(1) };
        Self { failures, last: Some(review) }
    }

    /// Where the work goes, if it gets `tries` in all. Work with no review yet never passes.
    pub fn verdict(&self, tries: u32) -> Verdict {
        match &self.last {
            Some(review) if review.passed => Verdict::Pass,
            _ if self.failures < tries => Verdict::Retry,
            _ => Verdict::Escalate,
        }
    }

    /// What the last review asked for, if it failed the work.
    pub fn feedback(&self) -> Option<&str> {
        self.last.as_ref().filter(|review| !review.passed).map(|review| &*review.feedback)
    }

    /// How many reviews in a row have failed the work.
    pub fn failures(&self) -> u32 {
        self.failures
    }
}
