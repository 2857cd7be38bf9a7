//! Between a state and its stored fields, across renames, retirements and versions.

use super::{Durable, effects::write_field, fields::FieldOf};
use crate::codec::{self, CodecError, scan::Frame};
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, Visitor},
};
use std::{borrow::Cow, fmt, io, marker::PhantomData};

/// A state at one step, as bytes per stored name.
pub struct Image<'a> {
    pub(super) version: u32,
    pub(super) fields: Vec<(&'a str, Cow<'a, [u8]>)>,
}

/// Why the code cannot take a stored state.
#[derive(Debug)]
pub enum LoadError {
    UnknownField(String),
    StoredTwice(String),
    Field(String, CodecError),
    Old(CodecError),
    Version { stored: u32, code: u32 },
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownField(name) => write!(
                f,
                "the stored field `{name}` is not in the state; if it was renamed, put \
                 `#[serde(alias = \"{name}\")]` on the new field, and to drop it, put \
                 `#[state(retired({name}))]` on the state"
            ),
            Self::StoredTwice(name) => write!(
                f,
                "the field `{name}` is stored under two of its names; retire one, or migrate"
            ),
            Self::Field(name, cause) => write!(
                f,
                "the stored field `{name}` does not fit its type ({cause}); to change a type, use \
                 `#[state(version = .., migrate = ..)]`"
            ),
            Self::Old(cause) => write!(f, "the stored state does not fit `migrate`: {cause}"),
            Self::Version { stored, code } if stored > code => write!(
                f,
                "the state was stored at version {stored}, and this code has only version {code}"
            ),
            Self::Version { stored, code } => write!(
                f,
                "the state was stored at version {stored}, and no `migrate` leads from there to \
                 version {code}"
            ),
        }
    }
}

impl Image<'_> {
    pub(crate) fn load<S: Durable>(&self) -> Result<S, LoadError> {
        if self.version != S::VERSION {
            let migrated = if self.version < S::VERSION { S::migrate(self) } else { None };
            return migrated
                .unwrap_or(Err(LoadError::Version { stored: self.version, code: S::VERSION }));
        }
        let mut state = S::unstored();
        let mut seen = vec![false; S::NAMES.len()];
        for (name, bytes) in &self.fields {
            let index = match S::position(name) {
                Some(index) => index,
                None if S::RETIRED.contains(name) => continue,
                None => return Err(LoadError::UnknownField((*name).into())),
            };
            if std::mem::replace(&mut seen[index], true) {
                return Err(LoadError::StoredTwice(S::NAMES[index].current.into()));
            }
            let misfit = |cause| LoadError::Field((*name).into(), cause);
            S::deserialize_field(
                Some(&mut state),
                index,
                &mut codec::reader(bytes).map_err(misfit)?,
            )
            .map_err(|cause| misfit(CodecError::misread(cause)))?;
        }
        Ok(state)
    }

    pub(crate) fn version(&self) -> u32 {
        self.version
    }

    /// As one map from stored names to values.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        bytes.put_map_len(self.fields.len());
        for (name, value) in &self.fields {
            bytes.put_text(name);
            bytes.extend_from_slice(value);
        }
        bytes
    }

    pub(crate) fn size(&self) -> usize {
        self.fields.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    /// Whether today's code would store `state` as this image, so that its effects can go on top.
    pub(crate) fn has_shape_of<S: Durable>(&self, state: &S) -> bool {
        self.version == S::VERSION
            && self.fields.len() == stored_fields::<S>().count()
            && self.fields.iter().all(|(name, bytes)| {
                let mut stored = Tally::default();
                stored.add(bytes);
                let index = stored_fields::<S>().find(|&index| S::NAMES[index].current == *name);
                index.is_some_and(|index| Tally::of(state, index) == Ok(stored))
            })
    }
}

fn stored_fields<S: Durable>() -> impl Iterator<Item = usize> {
    (0..S::NAMES.len()).filter(|&index| !S::NAMES[index].skipped)
}

/// The whole state, as a map from stored names to values.
pub(crate) fn write_state<S: Durable>(state: &S) -> Result<Vec<u8>, (&'static str, CodecError)> {
    let mut bytes = Vec::new();
    bytes.put_map_len(stored_fields::<S>().count());
    for index in stored_fields::<S>() {
        bytes.put_text(S::NAMES[index].current);
        write_field(state, index, &mut bytes).map_err(|error| (S::FIELDS[index].name, error))?;
    }
    Ok(bytes)
}

/// About how many bytes [`write_state`] would give.
pub(crate) fn state_size<S: Durable>(state: &S) -> usize {
    stored_fields::<S>()
        .filter_map(|index| Tally::of(state, index).ok())
        .map(|tally| tally.len)
        .sum()
}

/// Sums up bytes in a way that the order of a hash map's entries does not change.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tally {
    len: usize,
    squares: u32,
}

impl Tally {
    fn of<S: Durable>(state: &S, index: usize) -> Result<Self, CodecError> {
        let mut tally = Self::default();
        codec::write(&FieldOf(state, index), &mut tally)?;
        Ok(tally)
    }

    #[inline]
    fn add(&mut self, bytes: &[u8]) {
        self.len += bytes.len();
        let squares = bytes.iter().map(|&byte| u32::from(byte) * u32::from(byte));
        self.squares = squares.fold(self.squares, u32::wrapping_add);
    }
}

impl io::Write for Tally {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Loads what a `migrate` function takes: a state with versions of its own if it is one, else any
/// struct with serde. Method lookup tries `&Old` before it borrows again, which makes that choice.
pub struct Old<T>(PhantomData<T>);

impl<T> Old<T> {
    pub fn taken_by<S>(_migrate: &impl FnOnce(T) -> S) -> Self {
        Self(PhantomData)
    }
}

pub trait OldState<T> {
    fn load(&self, image: &Image<'_>, _new: u32) -> Result<T, LoadError>;
}

impl<T: Durable> OldState<T> for Old<T> {
    fn load(&self, image: &Image<'_>, _: u32) -> Result<T, LoadError> {
        image.load()
    }
}

pub trait OldStruct<T> {
    fn load(&self, image: &Image<'_>, new: u32) -> Result<T, LoadError>;
}

impl<T: DeserializeOwned> OldStruct<T> for &Old<T> {
    fn load(&self, image: &Image<'_>, new: u32) -> Result<T, LoadError> {
        if image.version + 1 != new {
            return Err(LoadError::Version { stored: image.version, code: new });
        }
        // Serde would drop a field that the struct lacks without a word.
        let mut known = None;
        _ = T::deserialize(FieldNames(&mut known));
        let is_unknown = |name: &&str| known.is_some_and(|known| !known.contains(name));
        if let Some(name) = image.fields.iter().map(|(name, _)| *name).find(is_unknown) {
            let cause = format_args!("the type that it takes has no field `{name}`");
            return Err(LoadError::Old(CodecError::new(cause)));
        }
        codec::read(&image.to_bytes()).map_err(LoadError::Old)
    }
}

/// Learns the names that a struct's `Deserialize` accepts.
struct FieldNames<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = Some(fields);
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only names are asked for"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
