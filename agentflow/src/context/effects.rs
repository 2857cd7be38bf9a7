//! Work on the outside world that a rerun must not repeat.

use super::{Ctx, check_key, unstorable};
use crate::{
    codec::{self, Payload, Stored},
    error::{Error, ErrorKind, NodeError},
    log::{Blob, Note},
};

impl<D> Ctx<D> {
    /// Runs `effect` and records its result, which this task's retries, answers and resumes then
    /// reuse. An error is not recorded. Within a task, one key is one effect: put the counter of
    /// a loop into the key.
    ///
    /// A crash between the effect and the record repeats the effect; give the outside service an
    /// [`idempotency_key`](Self::idempotency_key) to cover that.
    pub async fn once<T: Stored>(
        &self,
        key: &str,
        effect: impl Future<Output = Result<T, NodeError>>,
    ) -> Result<T, Error> {
        check_key(key)?;
        let local = self.task.local();
        let (id, ledger) = (local.id.child(&[b"once", key.as_bytes()]), &local.ledger);
        let _turn = ledger.take_turn(id).await;
        let recorded = ledger.notes().settled.get(&id).cloned().flatten();
        let result = match recorded {
            Some(result) => result,
            None => {
                let result = effect.await.map_err(NodeError::into_error)?;
                let result = Payload::checked(&result)
                    .map_err(|cause| unstorable(format_args!("the result of {key:?}"), cause))?;
                ledger.note([Note::Settled { id, value: Some(Blob(result.clone())) }])?;
                result
            }
        };
        ledger.flush().await?;
        // From the record the first time too, so that a rerun sees just what this run does.
        codec::read(result.as_bytes()).map_err(|cause| {
            let message = format!("the recorded result of {key:?} does not fit its type: {cause}");
            Error::new(ErrorKind::Incompatible, message)
        })
    }

    /// 32 hex digits that are the same across this task's retries, answers, resumes and edits, and
    /// new for each key, visit to the node, item and fork.
    pub fn idempotency_key(&self, key: &str) -> String {
        self.task.local().id.child(&[b"idempotency", key.as_bytes()]).to_string()
    }
}
