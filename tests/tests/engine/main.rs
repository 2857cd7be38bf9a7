//! The superstep loop, in memory.

mod costs;
mod failures;
mod limits;
mod policies;
mod steps;
mod streams;
mod unit;

use agentflow::prelude::*;
use agentflow_tests::Probe;

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    #[reducer(append)]
    seen: Vec<String>,
    #[reducer(sum)]
    total: u32,
    items: u32,
}

pub type Cx = Ctx<Probe>;
pub type Adds = Update![Trail: seen, total];

pub fn saw(what: impl ToString) -> Result<Adds> {
    Ok(Trail::update().seen([what.to_string()]).total(1))
}

pub fn with_items(items: u32) -> Trail {
    Trail { items, ..Trail::default() }
}

/// Marks its name when it is dropped.
pub struct Dropped(Probe, &'static str);

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.mark(self.1);
    }
}
