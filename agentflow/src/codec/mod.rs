//! Values to and from MessagePack: each comes back as it went in, or is refused.

mod access;
pub(crate) mod check;
mod drift;
mod fingerprint;
pub(crate) mod omitted;
mod parts;
mod payload;
mod reader;
mod retired;
pub(crate) mod scan;
pub(crate) mod token;
mod writer;

pub(crate) use check::{write_checked, write_checked_by, write_compared};
pub(crate) use drift::{Defaults, Loaded};
pub(crate) use fingerprint::fingerprint;
pub use payload::Payload;
pub use reader::Reader;
pub use retired::Retired;
pub use writer::Writer;

use serde::{Deserializer, Serialize, de::DeserializeOwned};
use std::{error::Error, fmt};

/// How deep the lists, maps, structs and enums of a stored value may nest.
pub(crate) const MAX_DEPTH: usize = 128;

/// Options and newtypes recurse, though they do not nest in the encoding.
const MAX_RECURSION: usize = 4 * MAX_DEPTH;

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

    /// For the stored field at `path`, which is within a value.
    pub(crate) fn unknown_field(path: &str) -> Self {
        let path = path.trim_start_matches('.');
        let name = path.rsplit('.').next().unwrap_or(path);
        Self::new(format_args!(
            "the stored field `{path}` is not in its type; if it was renamed, put \
             `#[serde(alias = \"{name}\")]` on the new field, and to drop it, keep it as \
             `{name}: agentflow::state::Retired`"
        ))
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

impl serde::de::Error for CodecError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

pub(crate) fn write<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
    value.serialize(&mut Writer::new(out, 0))
}

/// Reads all of a stored value: a field that `T` does not know is an error.
pub(crate) fn read<T: Stored>(bytes: &[u8]) -> Result<T, CodecError> {
    let (value, loaded) = Loaded::read(bytes, |reader| T::owned(reader))?;
    match loaded.unknown_field(&value, &|from, to| check::reread::<T>(from, to).map(|_| false)) {
        Some(path) => Err(CodecError::unknown_field(&path)),
        None => Ok(value),
    }
}

/// Reads a value that comes from outside, perhaps as JSON, as the type that a node waits for.
///
/// A variant must be given by its name. A number would pick the one in that place, so `0`, meant
/// as "no", would be the `Approve` of `enum { Approve, Reject }`.
pub(crate) fn read_given<T: DeserializeOwned>(value: &Payload) -> Result<T, CodecError> {
    read_foreign(value.as_bytes(), true)
}

/// Reads what may have been written as another type, and so was never proved to come back.
fn read_foreign<T: DeserializeOwned>(bytes: &[u8], is_given: bool) -> Result<T, CodecError> {
    let attempt = |drops_somes| {
        let mut reader = Reader::new(bytes);
        (reader.is_given, reader.drops_somes) = (is_given, drops_somes);
        (reader.whole(|reader| T::deserialize(reader)), reader.reading.met_some_nil)
    };
    match attempt(false) {
        // The type may take a bare null for `Some(None)`, or have one `Option` fewer.
        (Err(error), true) => attempt(true).0.or(Err(error)),
        (result, _) => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde::Deserialize;
    use std::collections::BTreeMap;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Marker;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Kind {
        Unit,
        Newtype(Option<Marker>),
        Tuple(u128, i128, i128),
        Struct { keys: BTreeMap<(u128, char), f32> },
    }

    #[test]
    fn the_values_of_format_1_keep_their_meaning() {
        let value = vec![
            Kind::Unit,
            Kind::Newtype(Some(Marker)),
            Kind::Newtype(None),
            Kind::Tuple(u128::MAX, i128::MIN, -1),
            Kind::Struct { keys: [((5, 'é'), 0.1)].into() },
        ];
        let mut bytes = Vec::new();
        let serializer = rmp_serde::Serializer::new(&mut bytes);
        value.serialize(&mut serializer.with_struct_map().with_human_readable()).unwrap();
        assert_eq!(read::<Vec<Kind>>(&bytes).unwrap(), value);
        // They are spelled otherwise today, so no change may be spliced in by its key.
        assert!(!Defaults::default().learn(&bytes, &value));
    }
}
