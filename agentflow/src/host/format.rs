use crate::{
    codec::{self, Payload, Stored},
    error::{Error, ErrorKind},
};
use serde::Serialize;

/// The form in which a host takes and gives states and updates, such as JSON.
pub trait Format: Send + Sync + 'static {
    /// A state or an update in this form.
    type Value: Send + Sync + 'static;

    /// Writes a state or an update.
    fn write<T: Serialize + ?Sized>(value: &T) -> Result<Self::Value, Error>;

    /// Reads an update. `T::owned(deserializer)` is `Deserialize::deserialize`.
    fn read<T: Stored>(value: &Self::Value) -> Result<T, Error>;
}

/// States and updates as [`Payload`]s.
#[derive(Debug)]
pub enum Payloads {}

impl Format for Payloads {
    type Value = Payload;

    fn write<T: Serialize + ?Sized>(value: &T) -> Result<Payload, Error> {
        Payload::new(value).map_err(|why| Error::new(ErrorKind::Unstorable, why))
    }

    fn read<T: Stored>(value: &Payload) -> Result<T, Error> {
        codec::read(value.as_bytes()).map_err(|why| Error::new(ErrorKind::InvalidInput, why))
    }
}
