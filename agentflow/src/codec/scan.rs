//! Finds the parts of MessagePack without decoding them.

use super::{CodecError, MAX_DEPTH};
use rmp::Marker;

type Result<T> = std::result::Result<T, CodecError>;

/// The start of a value.
pub(crate) enum Head<'a> {
    List(usize),
    Map(usize),
    Text(&'a [u8]),
    Other,
}

fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    input.split_off(..len).ok_or_else(|| CodecError::new("a value is cut short"))
}

fn length(input: &mut &[u8], width: usize) -> Result<usize> {
    Ok(take(input, width)?.iter().fold(0, |len, &byte| len << 8 | usize::from(byte)))
}

fn sized<'a>(input: &mut &'a [u8], width: usize, extra: usize) -> Result<&'a [u8]> {
    let len = length(input, width)?;
    take(input, len.saturating_add(extra))
}

/// Reads a scalar whole, or the header of a list or map.
#[inline]
pub(crate) fn head<'a>(input: &mut &'a [u8]) -> Result<Head<'a>> {
    use Marker::*;
    let other = |_| Head::Other;
    match Marker::from_u8(take(input, 1)?[0]) {
        FixPos(_) | FixNeg(_) | Null | True | False => Ok(Head::Other),
        U8 | I8 => take(input, 1).map(other),
        U16 | I16 | FixExt1 => take(input, 2).map(other),
        FixExt2 => take(input, 3).map(other),
        U32 | I32 | F32 => take(input, 4).map(other),
        FixExt4 => take(input, 5).map(other),
        U64 | I64 | F64 => take(input, 8).map(other),
        FixExt8 => take(input, 9).map(other),
        FixExt16 => take(input, 17).map(other),
        Bin8 => sized(input, 1, 0).map(other),
        Bin16 => sized(input, 2, 0).map(other),
        Bin32 => sized(input, 4, 0).map(other),
        Ext8 => sized(input, 1, 1).map(other),
        Ext16 => sized(input, 2, 1).map(other),
        Ext32 => sized(input, 4, 1).map(other),
        FixStr(len) => take(input, len.into()).map(Head::Text),
        Str8 => sized(input, 1, 0).map(Head::Text),
        Str16 => sized(input, 2, 0).map(Head::Text),
        Str32 => sized(input, 4, 0).map(Head::Text),
        FixArray(len) => Ok(Head::List(len.into())),
        Array16 => length(input, 2).map(Head::List),
        Array32 => length(input, 4).map(Head::List),
        FixMap(len) => Ok(Head::Map(len.into())),
        Map16 => length(input, 2).map(Head::Map),
        Map32 => length(input, 4).map(Head::Map),
        Reserved => Err(CodecError::new("a value starts with a reserved byte")),
    }
}

/// Splits off one whole value that sits `depth` levels down.
///
/// Once this has passed, no length in the value claims more than its bytes hold.
pub(crate) fn value<'a>(input: &mut &'a [u8], depth: usize) -> Result<&'a [u8]> {
    let whole = *input;
    skip(input, 1, depth)?;
    Ok(&whole[..whole.len() - input.len()])
}

fn skip(input: &mut &[u8], count: usize, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(CodecError::too_deep());
    }
    for _ in 0..count {
        match head(input)? {
            Head::List(len) => skip(input, len, depth + 1)?,
            Head::Map(len) => skip(input, len.saturating_mul(2), depth + 1)?,
            Head::Text(_) | Head::Other => {}
        }
    }
    Ok(())
}

pub(crate) fn number(input: &mut &[u8]) -> Result<usize> {
    rmp::decode::read_int(input).map_err(CodecError::new)
}

pub(crate) fn text<'a>(input: &mut &'a [u8]) -> Result<&'a str> {
    match head(input)? {
        Head::Text(bytes) => str::from_utf8(bytes).map_err(CodecError::new),
        _ => Err(CodecError::new("a name is not text")),
    }
}

/// Writes MessagePack's framing into a buffer, which cannot fail.
pub(crate) trait Frame {
    fn put_number(&mut self, number: usize);
    fn put_text(&mut self, text: &str);
    fn put_text_len(&mut self, len: usize);
    fn put_list_len(&mut self, len: usize);
    fn put_map_len(&mut self, len: usize);
}

// A length past `u32` saturates. What it frames is far past the record limit, and is refused there.
fn narrow(len: usize) -> u32 {
    u32::try_from(len).unwrap_or(u32::MAX)
}

impl Frame for Vec<u8> {
    fn put_number(&mut self, number: usize) {
        _ = rmp::encode::write_uint(self, number as u64);
    }

    fn put_text(&mut self, text: &str) {
        _ = rmp::encode::write_str(self, text);
    }

    fn put_text_len(&mut self, len: usize) {
        _ = rmp::encode::write_str_len(self, narrow(len));
    }

    fn put_list_len(&mut self, len: usize) {
        _ = rmp::encode::write_array_len(self, narrow(len));
    }

    fn put_map_len(&mut self, len: usize) {
        _ = rmp::encode::write_map_len(self, narrow(len));
    }
}
