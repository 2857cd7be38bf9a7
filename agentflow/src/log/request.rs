//! The ids by which callers make a call safe to repeat.

use super::{Id, Note};
use std::collections::VecDeque;

/// How many request ids a thread remembers. Each record with a whole state lists them all.
const REMEMBERED: usize = 100;

/// What the log keeps of a caller's request id. It is also the message id of that request's signal.
pub fn request_number(id: &str) -> u64 {
    Id(0).child(&[b"request", id.as_bytes()]).0 as u64
}

/// The latest requests that a thread has taken, oldest first.
#[derive(Default)]
pub struct Requests(VecDeque<u64>);

impl Requests {
    pub fn contains(&self, request: u64) -> bool {
        self.0.contains(&request)
    }

    pub fn remember(&mut self, request: u64) {
        self.0.retain(|&other| other != request);
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(request);
    }

    /// The note that carries them all past a whole state, before which no load reads.
    pub fn note(&self) -> Option<Note> {
        (!self.0.is_empty()).then(|| Note::Requests(self.0.iter().copied().collect()))
    }
}
