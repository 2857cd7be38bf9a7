//! A thread's log: its records, the one writer that appends them, and the notes of the step in
//! flight. `docs/format.md` describes the bytes.

mod id;
mod ledger;
mod note;
mod notes;
mod record;
mod request;
mod signal;
mod storage;
mod writer;

pub(crate) use id::Id;
pub(crate) use ledger::Ledger;
pub(crate) use note::{Asked, Blob, Failure, Note, Parked, Time, Wait, WaitsOn};
pub use note::{AskedAgain, Segment};
pub(crate) use notes::{Child, Notes};
pub use record::Cause;
pub(crate) use record::{Base, Checkpoint, Header, Ran, Record, encode, parts};
pub(crate) use request::{Requests, request_number};
pub(crate) use signal::Signal;
pub(crate) use storage::Log;
pub(crate) use writer::{Position, Standing, Writer};
