use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// How many ids of one kind a thread remembers. Each snapshot lists them all.
const REMEMBERED: usize = 100;

/// The latest ids that a thread has taken, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recent(VecDeque<u64>);

impl Recent {
    pub fn contains(&self, id: u64) -> bool {
        self.0.contains(&id)
    }

    pub fn remember(&mut self, id: u64) {
        self.0.retain(|&other| other != id);
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(id);
    }
}
