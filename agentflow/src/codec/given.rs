//! Reads a value that comes from outside, perhaps as JSON, as the type that a node waits for.

use super::{
    CodecError, Payload,
    scan::{self, Head},
};
use rmp_serde::decode::Error;
use serde::{
    Deserializer,
    de::{
        DeserializeOwned, Error as _, IntoDeserializer, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
};
use std::str::FromStr;

/// Stricter than [`read`](super::read). That takes a number for the variant in that place, so `0`,
/// meant as "no", would be the `Approve` of `enum { Approve, Reject }`. It also wraps a negative
/// `u128`.
pub(crate) fn read_given<T: DeserializeOwned>(value: &Payload) -> Result<T, CodecError> {
    let bytes = scan::value(&mut value.as_bytes(), 0)?;
    T::deserialize(Strict { bytes, is_key: false }).map_err(CodecError::misread)
}

/// One value that has passed the scan. It hands out its parts itself, so that they are strict too.
#[derive(Clone, Copy)]
struct Strict<'a> {
    bytes: &'a [u8],
    is_key: bool,
}

impl<'a> Strict<'a> {
    fn head(self) -> Head<'a> {
        scan::head(&mut { self.bytes }).unwrap_or(Head::Other)
    }

    fn parts(self) -> impl Iterator<Item = Self> {
        let mut rest = self.bytes;
        _ = scan::head(&mut rest);
        let parts = std::iter::from_fn(move || scan::value(&mut rest, 0).ok());
        parts.map(|bytes| Self { bytes, is_key: false })
    }

    fn entries(self) -> MapDeserializer<'a, impl Iterator<Item = (Self, Self)>, Error> {
        let mut parts = self.parts();
        let key = |part| Self { is_key: true, ..part };
        MapDeserializer::new(std::iter::from_fn(move || parts.next().map(key).zip(parts.next())))
    }

    /// JSON has only texts for keys, so it spells numbers and booleans out.
    fn spelled<T: FromStr>(self) -> Option<T> {
        scan::text(&mut { self.bytes }).ok().filter(|_| self.is_key)?.parse().ok()
    }

    fn lenient(self) -> Result<super::Reader<'a>, Error> {
        super::reader(self.bytes).map_err(Error::custom)
    }
}

fn unnamed() -> Error {
    Error::custom("a variant or a field is given by its name")
}

macro_rules! by_parts {
    ($($method:ident($($argument:ident: $ty:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $ty,)* visitor: V) -> Result<V::Value, Error> {
            match self.head() {
                Head::List(_) => SeqDeserializer::new(self.parts()).deserialize_any(visitor),
                Head::Map(_) => self.entries().deserialize_any(visitor),
                Head::Text(_) | Head::Other => self.lenient()?.$method($($argument,)* visitor),
            }
        }
    )*};
}

macro_rules! scalars {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match (self.spelled(), rmp::decode::read_int(&mut { self.bytes })) {
                (Some(key), _) => visitor.$visit(key),
                (None, Ok(number)) => visitor.visit_i64(number),
                (None, Err(_)) => self.lenient()?.$method(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Strict<'de> {
    type Error = Error;

    by_parts! {
        deserialize_any()
        deserialize_seq()
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
    }

    scalars! {
        deserialize_bool visit_bool
        deserialize_i8 visit_i8
        deserialize_i16 visit_i16
        deserialize_i32 visit_i32
        deserialize_i64 visit_i64
        deserialize_i128 visit_i128
        deserialize_u8 visit_u8
        deserialize_u16 visit_u16
        deserialize_u32 visit_u32
        deserialize_u64 visit_u64
        deserialize_u128 visit_u128
        deserialize_f32 visit_f32
        deserialize_f64 visit_f64
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match rmp::decode::read_nil(&mut { self.bytes }) {
            Ok(()) => visitor.visit_none(),
            Err(_) => visitor.visit_some(self),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.lenient()?.deserialize_unit_struct(name, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.head() {
            Head::Map(1) => visitor.visit_enum(MapAccessDeserializer::new(self.entries())),
            Head::Text(_) => self.lenient()?.deserialize_enum(name, variants, visitor),
            _ => Err(unnamed()),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.head() {
            Head::Text(_) => self.deserialize_any(visitor),
            _ => Err(unnamed()),
        }
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit map struct
        ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Strict<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
