//! Serde for a struct's fields one at a time, which states and updates share.

use super::Durable;
use crate::codec::{self, CodecError, Payload, scan::Frame};
use serde::{
    Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, MapAccess, Visitor},
    ser::SerializeMap,
};
use std::fmt;

/// What a field is called where it is stored.
pub struct Name {
    pub current: &'static str,
    pub aliases: &'static [&'static str],
    /// It has `#[serde(skip)]`.
    pub skipped: bool,
}

pub trait Named {
    const NAMES: &'static [Name];

    fn position(name: &str) -> Option<usize> {
        Self::NAMES
            .iter()
            .position(|known| known.current == name)
            .or_else(|| Self::NAMES.iter().position(|known| known.aliases.contains(&name)))
    }
}

pub trait SerializeFields: Named {
    /// Whether the field has a value to serialize.
    fn has_field(&self, index: usize) -> bool;

    fn serialize_field<S: Serializer>(&self, index: usize, to: S) -> Result<S::Ok, S::Error>;

    /// Whether `PartialEq` tells the field from the other's. Only updates are asked.
    fn differs(&self, _index: usize, _other: &Self) -> bool {
        false
    }
}

pub trait DeserializeFields: Named {
    fn deserialize_field<'de, D: Deserializer<'de>>(
        &mut self,
        index: usize,
        from: D,
    ) -> Result<(), D::Error>;
}

pub(crate) struct FieldOf<'a, T>(pub &'a T, pub usize);

impl<T: SerializeFields> Serialize for FieldOf<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.serialize_field(self.1, to)
    }
}

/// Serializes a state as a thread sees it: a map of its stored fields, under their stored names.
///
/// The struct needs no serde of its own, and any that it has is not used.
/// [`Durable::stored_fields`] lists the names.
///
/// ```
/// use agentflow::{Payload, prelude::*, state::{AllFields, Durable}};
///
/// #[derive(State, Default)]
/// struct Tally {
///     letters: u32,
/// }
///
/// let written = Payload::new(&AllFields(&Tally { letters: 8 }))?;
/// assert_eq!(format!("{written:?}"), r#"{"letters": 8}"#);
/// assert!(Tally::stored_fields().map(|field| field.name).eq(["letters"]));
/// # Ok::<(), agentflow::CodecError>(())
/// ```
pub struct AllFields<'a, S>(pub &'a S);

impl<T: Durable> Serialize for AllFields<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        serialize(self.0, to)
    }
}

/// A map without the fields that have no value, so that null stays a value.
pub fn serialize<T: SerializeFields, S: Serializer>(fields: &T, to: S) -> Result<S::Ok, S::Error> {
    let present = || (0..T::NAMES.len()).filter(|&index| fields.has_field(index));
    let mut map = to.serialize_map(Some(present().count()))?;
    for index in present() {
        map.serialize_entry(T::NAMES[index].current, &FieldOf(fields, index))?;
    }
    map.end()
}

/// An update, once each of its writes has proved that it comes back as it went in.
pub(crate) fn write_update<S: Durable>(update: &S::Update) -> Result<Payload, CodecError> {
    let names = <S::Update as Named>::NAMES;
    let present = || (0..names.len()).filter(|&index| update.has_field(index));
    let mut bytes = Vec::with_capacity(64);
    bytes.put_map_len(present().count());
    for index in present() {
        let name = names[index].current;
        bytes.put_text(name);
        codec::write_checked_by(&FieldOf(update, index), &mut bytes, 1, &|from, to| {
            let mut back = S::Update::default();
            back.deserialize_field(index, from)?;
            back.serialize_field(index, to).map(|()| update.differs(index, &back))
        })
        .map_err(|error| CodecError::new(format_args!("field `{name}`: {error}")))?;
    }
    Ok(Payload::from_bytes(&bytes))
}

pub fn deserialize<'de, T, D>(from: D) -> Result<T, D::Error>
where
    T: DeserializeFields + Default,
    D: Deserializer<'de>,
{
    from.deserialize_map(Filling(T::default()))
}

struct Filling<T>(T);

impl<'de, T: DeserializeFields> Visitor<'de> for Filling<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from field names to values")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<T, M::Error> {
        let mut seen = vec![false; T::NAMES.len()];
        while let Some(name) = map.next_key::<String>()? {
            let Some(index) = T::position(&name).filter(|&index| !T::NAMES[index].skipped) else {
                return Err(de::Error::custom(format_args!("unknown field `{name}`")));
            };
            if std::mem::replace(&mut seen[index], true) {
                return Err(de::Error::duplicate_field(T::NAMES[index].current));
            }
            map.next_value_seed(Target(&mut self.0, index))
                .map_err(|error| de::Error::custom(format_args!("field `{name}`: {error}")))?;
        }
        Ok(self.0)
    }
}

struct Target<'a, T>(&'a mut T, usize);

impl<'de, T: DeserializeFields> DeserializeSeed<'de> for Target<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        self.0.deserialize_field(self.1, from)
    }
}
