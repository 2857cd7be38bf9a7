//! Values to and from MessagePack, with their nesting bounded in both directions.

mod given;
mod payload;
pub(crate) mod scan;
mod walk;

pub(crate) use given::read_given;
pub use payload::Payload;
pub(crate) use walk::fingerprint;

use serde::{Deserializer, Serialize, de::DeserializeOwned};
use std::{error::Error, fmt, io::Write};

/// How deep the lists, maps, structs and enums of a stored value may nest.
pub(crate) const MAX_DEPTH: usize = 128;

/// A value that a thread can write and read back.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a thread",
    note = "add `#[derive(Serialize, Deserialize)]` to it"
)]
pub trait Stored: Serialize + Owned {}

impl<T: Serialize + Owned> Stored for T {}

/// `DeserializeOwned` without the lifetime, which makes two bounds on one type ambiguous.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read back from a thread",
    note = "add `#[derive(Deserialize)]` to it"
)]
pub trait Owned: Sized {
    /// The same as `Deserialize::deserialize`.
    fn owned<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error>;
}

impl<T: DeserializeOwned> Owned for T {
    fn owned<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::deserialize(from)
    }
}

/// Why a value could not be written or read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodecError(Box<str>);

impl CodecError {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string().into())
    }

    /// A decoder's error, in words that need no knowledge of MessagePack.
    pub(crate) fn misread(error: rmp_serde::decode::Error) -> Self {
        use rmp::Marker::*;
        let rmp_serde::decode::Error::TypeMismatch(marker) = error else { return Self::new(error) };
        let found = match marker {
            Null => "null",
            True | False => "a boolean",
            FixStr(_) | Str8 | Str16 | Str32 => "a text",
            FixArray(_) | Array16 | Array32 => "a list",
            FixMap(_) | Map16 | Map32 => "a map",
            _ => "a value",
        };
        Self::new(format_args!("found {found} where another type belongs"))
    }

    fn too_deep() -> Self {
        Self::new(format_args!("it nests more than {MAX_DEPTH} levels deep"))
    }
}

impl fmt::Display for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for CodecError {}

impl serde::ser::Error for CodecError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

pub(crate) type Reader<'a> = rmp_serde::Deserializer<
    rmp_serde::decode::ReadRefReader<'a, [u8]>,
    rmp_serde::config::HumanReadableConfig<rmp_serde::config::DefaultConfig>,
>;

pub(crate) fn write<T: Serialize + ?Sized>(value: &T, out: impl Write) -> Result<(), CodecError> {
    // The serializer recurses without a limit, so a deep value would overflow the stack.
    walk::check_depth(value)?;
    let mut serializer = rmp_serde::Serializer::new(out).with_struct_map().with_human_readable();
    value.serialize(&mut serializer).map_err(CodecError::new)
}

/// Writes a value that will sit `depth` levels down, and proves that `read` can read it back.
pub(crate) fn write_checked_by<T: Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
    depth: usize,
    read: impl FnOnce(&mut Reader<'_>) -> Result<(), rmp_serde::decode::Error>,
) -> Result<(), CodecError> {
    let start = out.len();
    write(value, &mut *out)?;
    read(&mut reader_at(&out[start..], depth)?)
        .map_err(|error| CodecError::new(format_args!("it could not be read back: {error}")))
}

pub(crate) fn write_checked<T: Stored>(
    value: &T,
    out: &mut Vec<u8>,
    depth: usize,
) -> Result<(), CodecError> {
    write_checked_by(value, out, depth, |reader| T::owned(reader).map(drop))
}

pub(crate) fn reader(bytes: &[u8]) -> Result<Reader<'_>, CodecError> {
    reader_at(bytes, 0)
}

fn reader_at(bytes: &[u8], depth: usize) -> Result<Reader<'_>, CodecError> {
    // The deserializer's own depth limit misses recursive enums.
    let mut rest = bytes;
    scan::value(&mut rest, depth)?;
    if !rest.is_empty() {
        return Err(CodecError::new("bytes are left over after the value"));
    }
    Ok(rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable())
}

pub(crate) fn read<T: Owned>(bytes: &[u8]) -> Result<T, CodecError> {
    T::owned(&mut reader(bytes)?).map_err(CodecError::misread)
}
