use super::{
    CodecError, Stored,
    scan::{self, Frame, Head},
};
use serde::{Serialize, Serializer, de::DeserializeOwned, ser::Error as _};
use std::fmt;

/// A value whose type only its sender knows: a custom event, or what a question shows.
///
/// It serializes as the value that it holds.
#[derive(Clone, PartialEq, Eq)]
pub struct Payload(Box<[u8]>);

impl Payload {
    /// Holds a copy of `value`.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self, CodecError> {
        let mut bytes = Vec::with_capacity(64);
        super::write_checked_by(value, &mut bytes, 0, |_| Ok(()))?;
        Ok(Self(bytes.into()))
    }

    /// Reads the value as a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, CodecError> {
        super::read(&self.0)
    }

    /// The same as [`Payload::new`], once the value has proved that it can be read back.
    pub(crate) fn checked<T: Stored>(value: &T) -> Result<Self, CodecError> {
        let mut bytes = Vec::with_capacity(64);
        super::write_checked(value, &mut bytes, 0)?;
        Ok(Self(bytes.into()))
    }

    pub(crate) fn text(text: &str) -> Self {
        let mut bytes = Vec::new();
        bytes.put_text(text);
        Self(bytes.into())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_transcode::transcode(
            &mut super::reader(&self.0).map_err(S::Error::custom)?,
            serializer,
        )
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match super::reader(&self.0) {
            Ok(_) => Shown(&self.0).fmt(f),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

/// A value that has passed the scan.
struct Shown<'a>(&'a [u8]);

impl fmt::Debug for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        let head = scan::head(&mut rest).map_err(|_| fmt::Error)?;
        let mut part = || scan::value(&mut rest, 0).ok().map(Shown);
        match head {
            Head::List(_) => f.debug_list().entries(std::iter::from_fn(part)).finish(),
            Head::Map(_) => {
                f.debug_map().entries(std::iter::from_fn(|| part().zip(part()))).finish()
            }
            Head::Text(text) => String::from_utf8_lossy(text).fmt(f),
            Head::Other => {
                let mut reader = super::reader(self.0).map_err(|_| fmt::Error)?;
                if super::read::<()>(self.0).is_ok() {
                    f.write_str("null")
                } else if serde_transcode::transcode(&mut reader, &mut *f).is_ok() {
                    Ok(())
                } else {
                    write!(f, "<{} bytes>", self.0.len())
                }
            }
        }
    }
}
