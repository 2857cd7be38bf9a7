//! The pieces that a stored value is made of: MessagePack's own, and five extension types.

use super::{
    CodecError,
    scan::{self, Head},
};
use rmp::Marker;

/// The numbers of the extension types, which are part of the stored format.
pub(super) mod ext {
    pub const SOME: i8 = 120;
    pub const U128: i8 = 121;
    pub const I128: i8 = 122;
    pub const OMITTED: i8 = 123;
    pub const UNWRITTEN: i8 = 124;
}

#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    Nil,
    /// A nil within this many `Some`s.
    SomeNil(u8),
    /// A field of a state that its `skip_serializing_if` left out.
    Omitted,
    Bool(bool),
    Natural(u64),
    Negative(i64),
    U128(u128),
    I128(i128),
    F32(f32),
    F64(f64),
    Text(&'a [u8]),
    /// The name of a field that holds a default, and that nothing has written.
    Unwritten(&'a [u8]),
    Bytes(&'a [u8]),
    List(usize),
    Map(usize),
    /// An extension type of the user's own.
    Ext(i8, &'a [u8]),
}

fn array<const N: usize>(bytes: &[u8]) -> Result<[u8; N], CodecError> {
    bytes.try_into().map_err(|_| CodecError::new("a value has the wrong length"))
}

impl<'a> Token<'a> {
    /// Reads a scalar whole, or the header of a list or map.
    #[inline]
    pub fn read(input: &mut &'a [u8]) -> Result<Self, CodecError> {
        let whole = *input;
        match scan::head(input)? {
            Head::List(len) => Ok(Self::List(len)),
            Head::Map(len) => Ok(Self::Map(len)),
            Head::Text(text) => Ok(Self::Text(text)),
            Head::Other => Self::scalar(whole[0], &whole[1..whole.len() - input.len()]),
        }
    }

    pub fn of(mut value: &'a [u8]) -> Result<Self, CodecError> {
        Self::read(&mut value)
    }

    fn scalar(marker: u8, body: &'a [u8]) -> Result<Self, CodecError> {
        use Marker::*;
        let signed = |number| u64::try_from(number).map_or(Self::Negative(number), Self::Natural);
        Ok(match Marker::from_u8(marker) {
            Null => Self::Nil,
            True => Self::Bool(true),
            False => Self::Bool(false),
            FixPos(number) => Self::Natural(number.into()),
            FixNeg(number) => Self::Negative(number.into()),
            U8 | U16 | U32 | U64 => {
                Self::Natural(body.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
            I8 => signed(i8::from_be_bytes(array(body)?).into()),
            I16 => signed(i16::from_be_bytes(array(body)?).into()),
            I32 => signed(i32::from_be_bytes(array(body)?).into()),
            I64 => signed(i64::from_be_bytes(array(body)?)),
            F32 => Self::F32(f32::from_be_bytes(array(body)?)),
            F64 => Self::F64(f64::from_be_bytes(array(body)?)),
            Bin8 => Self::Bytes(&body[1..]),
            Bin16 => Self::Bytes(&body[2..]),
            Bin32 => Self::Bytes(&body[4..]),
            Ext8 => Self::extension(&body[1..])?,
            Ext16 => Self::extension(&body[2..])?,
            Ext32 => Self::extension(&body[4..])?,
            _ => Self::extension(body)?,
        })
    }

    fn extension(body: &'a [u8]) -> Result<Self, CodecError> {
        Ok(match (body[0].cast_signed(), &body[1..]) {
            (ext::SOME, &[levels @ 1..=u8::MAX]) => Self::SomeNil(levels),
            (ext::U128, data) => Self::U128(u128::from_be_bytes(array(data)?)),
            (ext::I128, data) => Self::I128(i128::from_be_bytes(array(data)?)),
            (ext::OMITTED, _) => Self::Omitted,
            (ext::UNWRITTEN, name) => Self::Unwritten(name),
            (kind, data) => Self::Ext(kind, data),
        })
    }
}

pub(super) fn put_ext(out: &mut Vec<u8>, kind: i8, data: &[u8]) {
    _ = rmp::encode::write_ext_meta(out, data.len() as u32, kind);
    out.extend_from_slice(data);
}

/// Writes the name of a field that code which does not know it may pass over.
pub(crate) fn put_unwritten(out: &mut Vec<u8>, name: &[u8]) {
    put_ext(out, ext::UNWRITTEN, name);
}

/// Reads a field's name, and whether it is marked as unwritten.
pub(crate) fn field_name<'a>(input: &mut &'a [u8]) -> Result<(&'a str, bool), CodecError> {
    let (name, is_unwritten) = match Token::read(input)? {
        Token::Text(name) => (name, false),
        Token::Unwritten(name) => (name, true),
        _ => return Err(CodecError::new("a name is not text")),
    };
    Ok((str::from_utf8(name).map_err(CodecError::new)?, is_unwritten))
}
