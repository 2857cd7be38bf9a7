//! Whether a value from outside is of the type that a node waits for.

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

/// Stricter than decoding. That takes a number for the variant in that place, so `0`, meant as "no",
/// would be the `Approve` of `enum { Approve, Reject }`. It also wraps a negative `u128`.
pub(crate) fn fits<T: DeserializeOwned>(value: &Payload) -> Result<(), CodecError> {
    value.decode::<T>()?;
    T::deserialize(Strict(value.as_bytes())).map(drop).map_err(CodecError::misread)
}

/// One value that has passed the scan. It hands out its parts itself, so that they are strict too.
#[derive(Clone, Copy)]
struct Strict<'a>(&'a [u8]);

impl<'a> Strict<'a> {
    fn head(self) -> Head<'a> {
        scan::head(&mut { self.0 }).unwrap_or(Head::Other)
    }

    fn parts(self) -> impl Iterator<Item = Self> {
        let mut rest = self.0;
        _ = scan::head(&mut rest);
        std::iter::from_fn(move || scan::value(&mut rest, 0).ok().map(Strict))
    }

    fn entries(self) -> MapDeserializer<'a, impl Iterator<Item = (Self, Self)>, Error> {
        let mut parts = self.parts();
        MapDeserializer::new(std::iter::from_fn(move || parts.next().zip(parts.next())))
    }

    fn lenient(self) -> Result<super::Reader<'a>, Error> {
        super::reader(self.0).map_err(Error::custom)
    }
}

fn unnamed() -> Error {
    Error::custom("it has a number for a variant or a field, and each is given by its name")
}

macro_rules! by_parts {
    ($($method:ident($($argument:ident: $ty:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $ty,)* visitor: V) -> Result<V::Value, Error> {
            match self.head() {
                Head::List(_) => visitor.visit_seq(SeqDeserializer::new(self.parts())),
                Head::Map(_) => visitor.visit_map(self.entries()),
                Head::Text(_) | Head::Other => self.lenient()?.$method($($argument,)* visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Strict<'de> {
    type Error = Error;

    by_parts! {
        deserialize_any()
        deserialize_i128()
        deserialize_seq()
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match super::read::<i64>(self.0) {
            Ok(number) => visitor.visit_i64(number),
            Err(_) => self.lenient()?.deserialize_u128(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match rmp::decode::read_nil(&mut { self.0 }) {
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
            Head::Map(_) => visitor.visit_enum(MapAccessDeserializer::new(self.entries())),
            Head::Text(_) => self.lenient()?.deserialize_enum(name, variants, visitor),
            Head::List(_) | Head::Other => Err(unnamed()),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.head() {
            Head::Text(_) => self.deserialize_any(visitor),
            _ => Err(unnamed()),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit map struct
        ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Strict<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
