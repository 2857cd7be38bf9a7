//! The log's own structures as MessagePack.

use crate::codec::{CodecError, Payload, scan};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Appends one of the log's own structures. They are flat, so nothing in them can fail.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    rmp_serde::encode::write(out, value).expect("the log's own types always serialize");
}

/// Reads back what a series of [`encode`] calls wrote.
pub fn parts<'a, T: Deserialize<'a>>(
    mut bytes: &'a [u8],
) -> impl Iterator<Item = Result<T, CodecError>> {
    std::iter::from_fn(move || {
        let part = (!bytes.is_empty()).then(|| scan::value(&mut bytes, 0))?;
        Some(part.and_then(|part| rmp_serde::from_slice(part).map_err(CodecError::new)))
    })
}

/// An encoded value, which the log passes through as bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Blob(pub Payload);

impl From<&[u8]> for Blob {
    fn from(bytes: &[u8]) -> Self {
        Self(Payload::from_bytes(bytes))
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from)
    }
}

/// Bytes that serde writes as such, and not as a list of numbers.
pub struct Bin<'a>(pub &'a [u8]);

impl Serialize for Bin<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}
