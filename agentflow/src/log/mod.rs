//! A thread's log: its records, the facts that they add up to, and the one writer that appends
//! them. `docs/format.md` describes the bytes.

mod budget;
mod call_state;
mod encoding;
mod facts;
mod format_1;
pub(crate) mod frontier;
mod id;
mod inbox;
mod note;
mod open;
mod outbox;
mod recent;
mod record;
mod run;
mod step;
mod storage;
mod time;
mod wait;
mod writer;

pub(crate) use budget::{RECORD_COST, ReplayBudget};
pub(crate) use call_state::{Answer, Opening};
pub(crate) use encoding::{Blob, encode, parts};
pub(crate) use facts::{Discarded, Facts, Replayed};
pub use id::{CallId, RunId};
pub(crate) use id::{Id, request_number};
pub(crate) use inbox::{Cancel, Queued, Signal};
pub(crate) use note::{ChildStep, Note, Past, TaskId, TaskNote};
pub(crate) use open::{HeadStep, OpenThread};
pub(crate) use record::{Base, Checkpoint, Header, Ran, Record, Stamp};
pub use record::{Cause, Place};
pub use run::{CallKind, Caller, RunSettings, RunStatus};
pub(crate) use run::{CallRecord, CallStart, End, Failure, RunRecord, RunStart};
pub(crate) use step::{Child, EffectEnd, Settled, StepFacts, TaskFacts};
pub(crate) use storage::{Backwards, Log, Tip};
pub(crate) use time::Time;
pub(crate) use wait::{Asked, Parked, Wait, WaitsOn};
pub use wait::{AskedAgain, Segment};
pub(crate) use writer::{ClaimGuard, Writer};
