//! Reads a value, and notes where its type may have left part of it unread.

use super::{
    CodecError, MAX_DEPTH, MAX_RECURSION,
    access::{Entries, Items, Variant},
    omitted::OMITTED,
    scan,
    token::Token,
};
use serde::{
    Deserializer,
    de::{Error as _, Visitor},
};
use std::{any::type_name, str::FromStr};

type Result<T> = std::result::Result<T, CodecError>;

/// What a type did as it read.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading<'a> {
    /// The bytes from the first value that a struct passed over as it had no field for it.
    pub passed_over: Option<&'a [u8]>,
    /// It took values unseen: serde buffers those of `flatten`, and of tagged and untagged enums.
    pub unseen: bool,
    /// A struct had a field for which there was no value.
    pub defaulted: bool,
    pub met_some_nil: bool,
}

/// The deserializer of stored values.
pub struct Reader<'a> {
    pub(super) rest: &'a [u8],
    /// What is left of a token that serde takes in several calls, the next one last.
    pub(super) pending: Vec<Token<'a>>,
    depth: usize,
    recursion: usize,
    /// The value comes from outside, perhaps as JSON. See [`read_given`](super::read_given).
    pub(super) is_given: bool,
    /// `Some(None)` is read as a bare nil.
    pub(super) drops_somes: bool,
    /// How many bytes were left at the last key, and at the last value that was ignored.
    pub(super) key_at: usize,
    pub(super) ignored_at: usize,
    pub(super) reading: Reading<'a>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            pending: Vec::new(),
            depth: 0,
            recursion: 0,
            is_given: false,
            drops_somes: false,
            key_at: usize::MAX,
            ignored_at: usize::MAX,
            reading: Reading::default(),
        }
    }

    /// Reads one value that must take all the bytes.
    pub(super) fn whole<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = read(self)?;
        let left_over = || CodecError::new("bytes are left over after the value");
        self.rest.is_empty().then_some(value).ok_or_else(left_over)
    }

    #[inline]
    fn next(&mut self) -> Result<Token<'a>> {
        self.pending.pop().map_or_else(|| Token::read(&mut self.rest), Ok)
    }

    #[inline]
    fn peek(&self) -> Result<Token<'a>> {
        self.pending.last().map_or_else(|| Token::of(self.rest), |&token| Ok(token))
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(CodecError::too_deep());
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    fn wrapped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.recursion == MAX_RECURSION {
            return Err(CodecError::too_deep());
        }
        self.recursion += 1;
        let value = read(self);
        self.recursion -= 1;
        value
    }

    /// Whether a [`Token::SomeNil`] is a `Some`. If so, what it holds comes next.
    fn open_some(&mut self, levels: u8) -> bool {
        self.reading.met_some_nil = true;
        if !self.drops_somes {
            self.pending.push(if levels == 1 { Token::Nil } else { Token::SomeNil(levels - 1) });
        }
        !self.drops_somes
    }

    fn visit<V: Visitor<'a>>(
        &mut self,
        token: Token<'a>,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value> {
        match token {
            Token::Text(text) | Token::Unwritten(text) => match str::from_utf8(text) {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(text),
            },
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::SomeNil(levels) if self.open_some(levels) => visitor.visit_some(self),
            Token::SomeNil(_) | Token::Omitted => visitor.visit_unit(),
            Token::List(len) => self.nested(|reader| {
                let mut items = Items { reader, left: len };
                let value = visitor.visit_seq(&mut items)?;
                all_taken(len, items.left).map(|()| value)
            }),
            Token::Map(len) => self.nested(|reader| {
                reader.reading.defaulted |= fields.is_some_and(|fields| fields.len() > len);
                let mut entries = Entries { reader, left: len, fields, key: &[] };
                let value = visitor.visit_map(&mut entries)?;
                all_taken(len, entries.left).map(|()| value)
            }),
            Token::Ext(kind, data) => {
                let kind = Token::Negative(kind.into());
                self.pending.extend([Token::Bytes(data), kind, Token::List(2)]);
                visitor.visit_newtype_struct(self)
            }
            scalar => visit_scalar(scalar, visitor),
        }
    }

    /// Bytes serve as a list of numbers too.
    fn next_list(&mut self) -> Result<Token<'a>> {
        let token = self.next()?;
        let Token::Bytes(bytes) = token else { return Ok(token) };
        self.pending.extend(bytes.iter().rev().map(|&byte| Token::Natural(byte.into())));
        Ok(Token::List(bytes.len()))
    }

    /// JSON has only texts for keys, so it spells numbers and booleans out.
    fn spelled<T: FromStr>(&mut self) -> Option<T> {
        if !self.is_given || self.key_at != self.rest.len() {
            return None;
        }
        let mut rest = self.rest;
        let key = scan::text(&mut rest).ok()?.parse().ok()?;
        self.rest = rest;
        Some(key)
    }
}

fn all_taken(len: usize, left: usize) -> Result<()> {
    match left {
        0 => Ok(()),
        _ => Err(CodecError::new(format_args!("found {len} items where {} belong", len - left))),
    }
}

/// A number goes to the visitor in its narrowest type, from which serde widens it.
fn visit_scalar<'a, V: Visitor<'a>>(token: Token<'_>, visitor: V) -> Result<V::Value> {
    let found = match token {
        Token::Nil => return visitor.visit_unit(),
        Token::Bool(value) => return visitor.visit_bool(value),
        Token::Natural(number @ ..=0xff) => return visitor.visit_u8(number as u8),
        Token::Natural(number @ ..=0xffff) => return visitor.visit_u16(number as u16),
        Token::Natural(number @ ..=0xffff_ffff) => return visitor.visit_u32(number as u32),
        Token::Natural(number) => return visitor.visit_u64(number),
        Token::Negative(number @ -0x80..) => return visitor.visit_i8(number as i8),
        Token::Negative(number @ -0x8000..) => return visitor.visit_i16(number as i16),
        Token::Negative(number @ -0x8000_0000..) => return visitor.visit_i32(number as i32),
        Token::Negative(number) => return visitor.visit_i64(number),
        Token::U128(number) => return visitor.visit_u128(number),
        Token::I128(number) => return visitor.visit_i128(number),
        Token::F32(number) => return visitor.visit_f32(number),
        Token::F64(number) => return visitor.visit_f64(number),
        Token::SomeNil(_) | Token::Omitted => "null",
        Token::Text(_) | Token::Unwritten(_) => "a text",
        Token::List(_) => "a list",
        Token::Map(_) => "a map",
        Token::Bytes(_) | Token::Ext(..) => "a value",
    };
    Err(CodecError::new(format_args!("found {found} where another type belongs")))
}

fn unnamed() -> CodecError {
    CodecError::custom("a variant or a field is given by its name")
}

macro_rules! scalars {
    ($($method:ident $visit:ident $(or $wide:ty)?,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            if let Some(key) = self.spelled() {
                return visitor.$visit(key);
            }
            match self.next()? {
                // Format 1 has every 128-bit number as 16 bytes.
                $(Token::Bytes(bytes) if let Ok(bytes) = bytes.try_into() => {
                    visitor.$visit(<$wide>::from_be_bytes(bytes))
                })?
                token => visit_scalar(token, visitor),
            }
        }
    )*};
}

macro_rules! as_found {
    ($next:ident: $($method:ident($($ty:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, $(_: $ty,)* visitor: V) -> Result<V::Value> {
            let token = self.$next()?;
            self.visit(token, None, visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = CodecError;

    scalars! {
        deserialize_bool visit_bool,
        deserialize_i8 visit_i8,
        deserialize_i16 visit_i16,
        deserialize_i32 visit_i32,
        deserialize_i64 visit_i64,
        deserialize_i128 visit_i128 or i128,
        deserialize_u8 visit_u8,
        deserialize_u16 visit_u16,
        deserialize_u32 visit_u32,
        deserialize_u64 visit_u64,
        deserialize_u128 visit_u128 or u128,
        deserialize_f32 visit_f32,
        deserialize_f64 visit_f64,
    }

    as_found! {
        next: deserialize_char() deserialize_str() deserialize_string() deserialize_bytes()
        deserialize_byte_buf() deserialize_map()
    }

    as_found! {
        next_list: deserialize_seq() deserialize_tuple(usize)
        deserialize_tuple_struct(&'static str, usize)
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        // Serde's buffers are private, so their names are all that tells them from a JSON value.
        self.reading.unseen = self.reading.unseen || type_name::<V>().contains("Content");
        let token = self.next()?;
        self.visit(token, None, visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let token = self.next_list()?;
        self.visit(token, Some(fields), visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            Token::Nil | Token::Omitted | Token::SomeNil(_) => match self.next()? {
                Token::SomeNil(levels) if self.open_some(levels) => visitor.visit_some(self),
                _ => visitor.visit_none(),
            },
            _ => self.wrapped(|reader| visitor.visit_some(reader)),
        }
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.next()? {
            // Format 1 has a unit struct as an empty list.
            Token::SomeNil(_) | Token::List(0) => visitor.visit_unit(),
            token => self.visit(token, None, visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            OMITTED if matches!(self.peek()?, Token::Omitted) => self.deserialize_option(visitor),
            rmp_serde::MSGPACK_EXT_STRUCT_NAME => self.deserialize_any(visitor),
            _ => self.wrapped(|reader| visitor.visit_newtype_struct(reader)),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if !matches!(self.peek()?, Token::Map(1)) {
            return visitor.visit_enum(Variant { reader: self, has_value: false });
        }
        self.next()?;
        self.nested(|reader| visitor.visit_enum(Variant { reader, has_value: true }))
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.next()? {
            token @ (Token::Text(_) | Token::Unwritten(_)) => self.visit(token, None, visitor),
            _ if self.is_given => Err(unnamed()),
            token => self.visit(token, None, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if !self.pending.is_empty() {
            return self.deserialize_any(visitor);
        }
        self.ignored_at = self.rest.len();
        scan::value(&mut self.rest, self.depth)?;
        visitor.visit_unit()
    }
}
