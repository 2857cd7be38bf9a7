//! Whether a value from outside is of the type that a node waits for.

use super::{CodecError, Payload};
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, Visitor},
};

/// Stricter than decoding, which takes a number for the variant in that place: `0`, meant as "no",
/// would be the `Approve` of `enum { Approve, Reject }`.
pub(crate) fn fits<T: DeserializeOwned>(value: &Payload) -> Result<(), CodecError> {
    let mut is_enum = false;
    _ = T::deserialize(EnumProbe(&mut is_enum));
    if is_enum && value.decode::<u64>().is_ok() {
        return Err(CodecError::new("it is a number, and a variant is given by its name"));
    }
    value.decode::<T>().map(drop)
}

/// Learns whether a type reads an enum.
struct EnumProbe<'a>(&'a mut bool);

impl<'de> Deserializer<'de> for EnumProbe<'_> {
    type Error = de::value::Error;

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = true;
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only the kind is asked for"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
