//! What holds only for the call at hand, and is never stored.

use super::{Blob, CallStart, Caller, Id, RunSettings, RunStart, Signal};
use crate::{checkpoint::Amendment, error::Error};
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet, VecDeque};

/// All that a command records beside its checkpoint. It lands as part of one record.
#[derive(Default)]
pub struct Opening {
    pub request: Option<u64>,
    /// A new run, in place of the last.
    pub run: Option<RunStart>,
    pub call: Option<CallStart>,
    /// For a run that goes on: the settings and the context that it has from now on.
    pub settings: Option<RunSettings>,
    pub context: Option<Blob>,
    /// By the ids of their questions.
    pub answers: IndexMap<Id, Answer>,
    /// A task, and the version and the update that it is given by hand.
    pub completed: Option<(Id, u32, Blob)>,
    /// Who makes the command. On a new thread that is its owner.
    pub caller: Option<Caller>,
    pub amendment: Option<Amendment>,
    /// The message in the queue that this command came from.
    pub dequeued: Option<u64>,
}

impl Opening {
    /// Whether there is nothing to record.
    pub fn is_empty(&self) -> bool {
        let Self { request, run, call, settings, context, answers, completed, amendment, .. } =
            self;
        matches!((request, run, call, settings), (None, None, None, None))
            && matches!((context, completed, amendment), (None, None, None))
            && answers.is_empty()
    }
}

pub struct Answer {
    /// The task that asks.
    pub task: Id,
    pub key: String,
    pub value: Blob,
}

/// A command that is held back until its answers have been seen to fit. Only the nodes know the
/// types, so they first run up to their questions.
pub struct Check {
    pub opening: Opening,
    pub unchecked: HashSet<Id>,
    /// An update goes with the answers, and cannot be folded in while tasks are running.
    pub has_update: bool,
    pub refusal: Option<Error>,
}

#[derive(Default)]
pub struct CallState {
    /// Run every parked task again, as a `resume` with no news asks for.
    pub wakes_all: bool,
    pub check: Option<Check>,
    /// The oldest signals of each key, as of the last look at the inbox.
    pub signals: HashMap<String, VecDeque<(u64, Signal)>>,
    /// The messages that have been used, and that a look at the inbox may still show.
    pub taken: HashSet<u64>,
}
