//! Small types for a state's fields, which nodes write and rules route on.
//!
//! None of them runs a loop, so every loop shows in its graph. Their limits are arguments in the
//! rule, not stored values, so a change to one holds for threads that are under way.

mod budget;
mod convergence;
mod gate;

pub use budget::{Balance, TokenBudget};
pub use convergence::{Candidate, Convergence, Stopping, Trend};
pub use gate::{QualityGate, Review, Verdict};
