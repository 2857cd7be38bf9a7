//! Looks into values that have no type, and compares them.

use super::{scan, token::Token};
use std::fmt::Write;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A map's key and its value.
pub(super) type Entry<'a> = (&'a [u8], &'a [u8]);

/// The items of a list, or the keys and values of a map in turn.
pub(super) fn items(mut value: &[u8]) -> impl Iterator<Item = &[u8]> {
    _ = scan::head(&mut value);
    std::iter::from_fn(move || (!value.is_empty()).then(|| scan::value(&mut value, 0).ok())?)
}

pub(super) fn entries(value: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut items = items(value);
    std::iter::from_fn(move || items.next().zip(items.next()))
}

/// What tells a key from the others of its map.
pub(super) fn name(key: &[u8]) -> &[u8] {
    match Token::of(key) {
        Ok(Token::Text(name) | Token::Unwritten(name)) => name,
        _ => key,
    }
}

pub(super) fn is_unwritten(key: &[u8]) -> bool {
    matches!(Token::of(key), Ok(Token::Unwritten(_)))
}

/// Whether code that does not know this field loses nothing by that.
pub(super) fn may_pass_over(key: &[u8], value: &[u8]) -> bool {
    is_unwritten(key) || matches!(Token::of(value), Ok(Token::Nil))
}

/// Where `part` begins within `whole`.
pub(super) fn offset(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// The way to the value that begins `at` bytes into `value`, as in `.orders[2].iban`.
pub(super) fn path(mut value: &[u8], mut at: usize) -> String {
    let mut path = String::new();
    while at > 0 {
        let ends_after = |part: &[u8]| offset(value, part) + part.len() > at;
        let part = match Token::of(value) {
            Ok(Token::Map(_)) => entries(value).find(|it| ends_after(it.1)).map(|(key, part)| {
                _ = match Token::of(key) {
                    Ok(Token::Text(name) | Token::Unwritten(name)) => {
                        write!(path, ".{}", String::from_utf8_lossy(name))
                    }
                    _ => write!(path, "[{:?}]", super::payload::Shown(key)),
                };
                part
            }),
            _ => items(value).enumerate().find(|it| ends_after(it.1)).map(|(index, part)| {
                _ = write!(path, "[{index}]");
                part
            }),
        };
        let Some(part) = part else { break };
        (value, at) = (part, at.saturating_sub(offset(value, part)));
    }
    path
}

/// How closely two values must agree. Order never counts: a hash map has another each time, also
/// where it is written as a list or within a text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    Values,
    /// The same, less the fields that are marked as unwritten.
    WrittenValues,
    /// The lists, maps and keys, for a value that is written differently each time.
    Structure,
}

impl Likeness {
    pub fn holds(self, a: &[u8], b: &[u8]) -> bool {
        a == b || self.digest(&mut { a }) == self.digest(&mut { b })
    }

    /// Of a value whose depth has been checked.
    pub fn digest(self, input: &mut &[u8]) -> u64 {
        let whole = *input;
        let Ok(token) = Token::read(input) else { return 0 };
        let (seed, sum) = match token {
            Token::List(len) => {
                (1, (0..len).map(|_| self.digest(input)).fold(0, u64::wrapping_add))
            }
            Token::Map(len) => (2, (0..len).map(|_| self.entry(input)).fold(0, u64::wrapping_add)),
            _ if self == Self::Structure => (3, 0),
            Token::Nil | Token::SomeNil(_) => (4, 0),
            Token::Text(text) => {
                let spread = |&byte: &u8| (u64::from(byte) + 0x9e37_79b9).wrapping_pow(5);
                (5, text.iter().map(spread).fold(0, u64::wrapping_add))
            }
            _ => (6, xxh3_64_with_seed(&whole[..whole.len() - input.len()], 0)),
        };
        xxh3_64_with_seed(&sum.to_le_bytes(), seed)
    }

    fn entry(self, input: &mut &[u8]) -> u64 {
        let Ok(key) = scan::value(input, 0) else { return 0 };
        let value = self.digest(input);
        match Token::of(key) {
            Ok(Token::Unwritten(_)) if self == Self::WrittenValues => 0,
            Ok(Token::List(_) | Token::Map(_)) => {
                xxh3_64_with_seed(&Self::Values.digest(&mut { key }).to_le_bytes(), value)
            }
            _ => xxh3_64_with_seed(name(key), value),
        }
    }

    /// The innermost part of `a` that has no like in `b`.
    pub fn difference<'a>(self, a: &'a [u8], b: &[u8]) -> &'a [u8] {
        let differs = |(a, b): &(&[u8], &[u8])| !self.holds(a, b);
        let inner = match (Token::of(a), Token::of(b)) {
            (Ok(Token::List(len)), Ok(Token::List(other))) if len == other => {
                items(a).zip(items(b)).find(differs)
            }
            (Ok(Token::Map(_)), Ok(Token::Map(_))) => {
                let others: std::collections::HashMap<_, _> = entries(b).collect();
                let paired = |(key, value)| (value, others.get(key).copied().unwrap_or_default());
                entries(a).map(paired).find(differs)
            }
            _ => None,
        };
        inner.map_or(a, |(a, b)| self.difference(a, b))
    }
}
