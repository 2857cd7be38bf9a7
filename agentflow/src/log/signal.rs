use super::{Blob, Id, Record, Time, encode};
use crate::{
    checkpoint::Message,
    error::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize};

/// What a message of the inbox holds.
#[derive(Serialize, Deserialize)]
pub struct Signal {
    pub key: String,
    pub at: Time,
    pub value: Blob,
}

impl Signal {
    pub fn seal(&self) -> Result<Message, Error> {
        let mut bytes = Vec::new();
        encode(self, &mut bytes);
        Record::check_size(bytes.len())?;
        Ok(Message { id: Id::random().0 as u64, bytes: bytes.into() })
    }

    pub fn open(message: &Message) -> Result<Self, Error> {
        rmp_serde::from_slice(&message.bytes).map_err(|error| {
            Error::new(ErrorKind::Corrupt, format!("a signal is damaged: {error}"))
        })
    }
}
