//! Caching work by its input.

use super::{Namespace, path};
use crate::{
    Error, ErrorKind, NodeError, Payload,
    codec::{CodecError, fingerprint},
    plumbing::lock,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

#[derive(Serialize, Deserialize)]
struct Cached<T> {
    /// Anyone can work out an input's key, and so could look for two inputs that share one. The
    /// proof is a second fingerprint, under a salt that they do not know.
    salt: u64,
    proof: String,
    result: T,
}

impl Namespace {
    /// The result that is stored for `input`, or else that of `work`, which is then stored.
    ///
    /// Inputs are compared as values, whatever the order of their maps and hash sets. Calls on one
    /// store with one input take turns, so they do the work once. An error is not stored, and a
    /// stored result that no longer fits `T` is worked out again. Work that asks for its own
    /// result gets an [`ErrorKind::InvalidInput`].
    ///
    /// ```
    /// use agentflow::store::Store;
    /// use std::time::Duration;
    ///
    /// # #[tokio::main] async fn main() -> agentflow::Result<()> {
    /// let pages = Store::memory().namespace(["pages"]).expiring(Duration::from_secs(3600));
    /// assert_eq!(pages.cached("/tides", async { Ok(1) }).await?, 1);
    /// assert_eq!(pages.cached("/tides", async { Ok(2) }).await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn cached<I: Serialize + ?Sized, T: Serialize + DeserializeOwned>(
        &self,
        input: &I,
        work: impl Future<Output = Result<T, NodeError>>,
    ) -> Result<T, NodeError> {
        let key = digest(input, 0)?;
        let place = self.store.0.in_flight.join(path::join(&self.parts, &key)?);
        let mut held = HELD.try_with(Vec::clone).unwrap_or_default();
        if held.iter().any(|turn| Arc::ptr_eq(turn, &place.turn)) {
            let message = "cached work asks for its own input; give each its own namespace";
            return Err(Error::new(ErrorKind::InvalidInput, message).into());
        }
        held.push(place.turn.clone());
        let work = HELD.scope(held, work);
        let _turn = place.turn.lock().await;
        if let Some(item) = self.item(&key).await?
            && let Ok(Cached { salt, proof, result }) = item.decode()
            && proof == digest(input, salt)?
        {
            return Ok(result);
        }
        let salt = crate::plumbing::random() as u64;
        let cached = Cached { salt, proof: digest(input, salt)?, result: work.await? };
        // A result that cannot be read back would miss every time, and nobody would know.
        Payload::checked(&cached).map_err(|cause| unstorable("result", cause))?;
        self.put(&key, &cached).await?;
        Ok(cached.result)
    }
}

fn digest<I: Serialize + ?Sized>(input: &I, salt: u64) -> Result<String, Error> {
    let digest = fingerprint(input, salt.into()).map_err(|cause| unstorable("input", cause))?;
    Ok(format!("{digest:032x}"))
}

fn unstorable(what: &str, cause: CodecError) -> Error {
    Error::new(ErrorKind::Unstorable, format!("the {what} cannot be cached: {cause}"))
}

type Turn = Arc<tokio::sync::Mutex<()>>;

tokio::task_local! {
    /// The turns of the calls whose work this is. To wait for one would never end.
    static HELD: Vec<Turn>;
}

/// The paths that calls are working on or waiting for, and how many calls.
#[derive(Default)]
pub(super) struct InFlight(Mutex<HashMap<Vec<u8>, (Turn, usize)>>);

struct Place<'a> {
    in_flight: &'a InFlight,
    path: Vec<u8>,
    turn: Turn,
}

impl InFlight {
    fn join(&self, path: Vec<u8>) -> Place<'_> {
        let mut paths = lock(&self.0);
        let (turn, calls) = paths.entry(path.clone()).or_default();
        *calls += 1;
        Place { in_flight: self, path, turn: turn.clone() }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut paths = lock(&self.in_flight.0);
        if let Some((_, calls)) = paths.get_mut(&self.path) {
            *calls -= 1;
            if *calls == 0 {
                paths.remove(&self.path);
            }
        }
    }
}
