use super::{
    CodecError, Reader, Stored,
    parts::{entries, items},
    scan::{self, Frame},
    token::Token,
};
use serde::{Serialize, Serializer, de::DeserializeOwned};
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
        super::write(value, &mut bytes)?;
        Ok(Self(bytes.into()))
    }

    /// Reads the value as a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, CodecError> {
        super::read_foreign(&self.0, false)
    }

    /// The same as [`Payload::new`], once the value has proved that it comes back as it went in.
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
        serde_transcode::transcode(&mut Reader::new(&self.0), serializer)
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match scan::value(&mut &*self.0, 0) {
            Ok(_) => Shown(&self.0).fmt(f),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

/// A value that has passed the scan.
pub(super) struct Shown<'a>(pub &'a [u8]);

impl fmt::Debug for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Token::of(self.0).map_err(|_| fmt::Error)? {
            Token::List(_) => f.debug_list().entries(items(self.0).map(Shown)).finish(),
            Token::Map(_) => {
                f.debug_map().entries(entries(self.0).map(|it| (Shown(it.0), Shown(it.1)))).finish()
            }
            Token::Text(text) | Token::Unwritten(text) => String::from_utf8_lossy(text).fmt(f),
            Token::Nil | Token::SomeNil(_) | Token::Omitted => f.write_str("null"),
            Token::Bytes(_) | Token::Ext(..) => write!(f, "<{} bytes>", self.0.len()),
            _ => serde_transcode::transcode(&mut Reader::new(self.0), f),
        }
    }
}
