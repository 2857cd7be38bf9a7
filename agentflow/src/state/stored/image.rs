//! Between a state and its stored fields, across renames, retirements and versions.

use super::{Durable, effects::Effects, fields::FieldOf};
use crate::codec::{self, CodecError, Loaded, scan::Frame, token::put_unwritten};
use serde::de::DeserializeOwned;
use std::{borrow::Cow, fmt, marker::PhantomData};

/// A state at one step, as bytes per stored name.
pub struct Image<'a> {
    pub(super) version: u32,
    pub(super) fields: Vec<StoredField<'a>>,
}

pub(super) struct StoredField<'a> {
    pub name: &'a str,
    pub bytes: Cow<'a, [u8]>,
    /// If not, it holds a default, and code that does not know it loses nothing.
    pub is_written: bool,
}

/// Why the code cannot take a stored state.
#[derive(Debug)]
pub enum LoadError {
    UnknownField(String),
    /// A field within one of the state's, by its path.
    UnknownPart(String),
    StoredTwice(String),
    Field(String, CodecError),
    Old(CodecError),
    Version {
        stored: u32,
        code: u32,
    },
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
            Self::UnknownPart(path) => CodecError::unknown_field(path).fmt(f),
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
        // After a rename, older code may have stored a field beside the newer code's default.
        let with = |is_written| self.fields.iter().filter(move |it| it.is_written == is_written);
        for StoredField { name, bytes, is_written } in with(true).chain(with(false)) {
            let index = match S::position(name) {
                Some(index) => index,
                None if !is_written || S::RETIRED.contains(name) => continue,
                None => return Err(LoadError::UnknownField((*name).into())),
            };
            match std::mem::replace(&mut seen[index], true) {
                true if *is_written => {
                    return Err(LoadError::StoredTwice(S::NAMES[index].current.into()));
                }
                is_seen if is_seen || S::NAMES[index].skipped => continue,
                _ => {}
            }
            let ((), loaded) = Loaded::read(bytes, |from| state.deserialize_field(index, from))
                .map_err(|cause| LoadError::Field((*name).into(), cause))?;
            if *is_written
                && let Some(path) = loaded.unknown_field(&FieldOf(&state, index), &|from, to| {
                    state.reread_field(index, from, to)
                })
            {
                return Err(LoadError::UnknownPart(format!("{name}{path}")));
            }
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
        for field in &self.fields {
            put_name(&mut bytes, field.name, field.is_written);
            bytes.extend_from_slice(&field.bytes);
        }
        bytes
    }

    pub(crate) fn size(&self) -> usize {
        self.fields.iter().map(|field| field.bytes.len()).sum()
    }
}

pub(super) fn put_name(out: &mut Vec<u8>, name: &str, is_written: bool) {
    if is_written { out.put_text(name) } else { put_unwritten(out, name.as_bytes()) }
}

pub(super) fn stored_fields<S: Durable>() -> impl Iterator<Item = usize> {
    (0..S::NAMES.len()).filter(|&index| !S::NAMES[index].skipped)
}

/// The whole state, as a map from stored names to values. `effects` has seen its every change.
pub(crate) fn write_state<S: Durable>(
    state: &S,
    effects: &mut Effects,
) -> Result<Vec<u8>, (&'static str, CodecError)> {
    effects.layout.write(state)
}

/// About how many bytes [`write_state`] would give.
pub(crate) fn state_size<S: Durable>(state: &S) -> usize {
    let mut bytes = Vec::new();
    let size = |index| {
        bytes.clear();
        codec::write(&FieldOf(state, index), &mut bytes).map_or(0, |()| bytes.len())
    };
    stored_fields::<S>().map(size).sum()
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
        let bytes = image.to_bytes();
        let (old, loaded) =
            Loaded::read(&bytes, |it| T::deserialize(it)).map_err(LoadError::Old)?;
        let Some(path) = loaded.passed_over() else { return Ok(old) };
        let path = path.trim_start_matches('.');
        Err(LoadError::Old(CodecError::new(format_args!(
            "the type that it takes has no field `{path}`"
        ))))
    }
}
