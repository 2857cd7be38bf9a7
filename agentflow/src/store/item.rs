use super::{
    backend::{Row, Time},
    path,
};
use crate::{Error, ErrorKind, Payload};
use serde::de::DeserializeOwned;
use std::time::SystemTime;

/// A stored value, with where it is and when it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// The parts of its namespace.
    pub namespace: Vec<String>,
    /// Its key.
    pub key: String,
    /// Its value, which [`Item::decode`] reads.
    pub value: Payload,
    /// When it was first put, or put again after it was deleted or had expired.
    pub created_at: SystemTime,
    /// When it was last put.
    pub updated_at: SystemTime,
    /// When it expires, if ever.
    pub expires_at: Option<SystemTime>,
    pub(super) version: i64,
}

impl Item {
    pub(super) fn from_row(row: &Row) -> Result<Self, Error> {
        let (namespace, key) = path::split(&row.path)?;
        let damaged = || Error::new(ErrorKind::Corrupt, format!("{key:?} has a damaged time"));
        Ok(Self {
            value: Payload::from_bytes(&row.value),
            created_at: row.created.to_system().ok_or_else(damaged)?,
            updated_at: row.updated.to_system().ok_or_else(damaged)?,
            expires_at: row.expires.and_then(Time::to_system),
            version: row.version,
            namespace,
            key,
        })
    }

    /// Reads the value as a `T`, or fails with [`ErrorKind::WrongType`].
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.value.decode().map_err(|cause| {
            let (Self { namespace, key, .. }, name) = (self, std::any::type_name::<T>());
            let message = format!("the item {key:?} in {namespace:?} is no `{name}`: {cause}");
            Error::new(ErrorKind::WrongType, message)
        })
    }
}
