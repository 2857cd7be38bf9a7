//! What the messages of a thread's inbox hold.

use super::{Blob, CallId, CallStart, Id, Place, Record, RunSettings, Time, encode};
use crate::{
    checkpoint::{Amendment, Message, Topic},
    error::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Clone, Serialize, Deserialize)]
pub struct Signal {
    pub key: String,
    pub at: Time,
    pub value: Blob,
    #[serde(default)]
    pub request: Option<u64>,
    /// An earlier try to post it may have landed, and been received already.
    #[serde(default)]
    pub is_retry: bool,
}

/// Input that waits its turn, with all that its call brought.
#[derive(Serialize, Deserialize)]
pub struct Queued {
    pub call: CallStart,
    pub input: Blob,
    pub request: Option<u64>,
    pub context: Option<Blob>,
    pub settings: RunSettings,
    pub amendment: Option<Amendment>,
    pub from: Option<Place>,
    pub if_at: Option<Place>,
}

/// A request to cancel a call, queued or running.
#[derive(Serialize, Deserialize)]
pub struct Cancel {
    pub call: Id,
    /// Whether to drop its run as well, which otherwise stays stopped.
    pub abandons: bool,
}

impl Signal {
    pub fn seal(&self, id: u64) -> Result<Message, Error> {
        seal(id, Topic::signal(&self.key), self)
    }
}

impl Queued {
    pub fn seal(&self) -> Result<Message, Error> {
        seal(CallId(self.call.id).message(), Topic::QUEUE, self)
    }
}

impl Cancel {
    pub fn seal(&self) -> Result<Message, Error> {
        seal(Id::random().0 as u64, Topic::CANCEL, self)
    }
}

fn seal(id: u64, topic: Topic, contents: &impl Serialize) -> Result<Message, Error> {
    let mut bytes = Vec::new();
    encode(contents, &mut bytes);
    Record::check_size(bytes.len())?;
    Ok(Message::new(id, topic, bytes))
}

pub fn open<T: DeserializeOwned>(message: &Message) -> Result<(u64, T), Error> {
    let damaged = |why| format!("a signal or a queued input is damaged: {why}");
    let contents = rmp_serde::from_slice(&message.bytes);
    Ok((message.id, contents.map_err(|why| Error::new(ErrorKind::Corrupt, damaged(why)))?))
}
