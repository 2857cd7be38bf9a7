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
    #[serde(default)]
    pub request: Option<u64>,
}

impl Signal {
    pub fn seal(&self) -> Result<Message, Error> {
        let mut bytes = Vec::new();
        encode(self, &mut bytes);
        Record::check_size(bytes.len())?;
        let id = self.request.unwrap_or_else(|| Id::random().0 as u64);
        Ok(Message { id, bytes: bytes.into() })
    }

    pub fn open(message: &Message) -> Result<Self, Error> {
        rmp_serde::from_slice(&message.bytes).map_err(|error| {
            Error::new(ErrorKind::Corrupt, format!("a signal is damaged: {error}"))
        })
    }
}
