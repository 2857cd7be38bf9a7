//! A field of a state that its `skip_serializing_if` leaves out, and so keeps from its `with`.

use serde::{Deserialize, Deserializer, Serializer, de::Visitor};
use std::{fmt, marker::PhantomData};

/// Only this crate's reader and writer know the name. To any other format it is a plain null.
pub(super) const OMITTED: &str = "$agentflow::Omitted";

/// Writes that the field is left out.
pub fn omit<S: Serializer>(to: S) -> Result<S::Ok, S::Error> {
    to.serialize_unit_struct(OMITTED)
}

/// Reads a field, or `None` if it was left out.
pub fn unless_omitted<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    from.deserialize_newtype_struct(OMITTED, Present(PhantomData))
}

struct Present<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Present<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field's value")
    }

    fn visit_none<E>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<Option<T>, D::Error> {
        T::deserialize(from).map(Some)
    }
}
