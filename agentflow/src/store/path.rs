//! A namespace and a key as one string of bytes, which sorts as they do.
//!
//! Each part is followed by [`PART_END`], and the key comes after [`KEY_START`]. So a namespace's
//! items, then the namespaces under it, make one range.

use super::{MAX_DEPTH, MAX_PATH_BYTES};
use crate::{Error, ErrorKind};
use std::ops::Range;

const KEY_START: u8 = 0;
const PART_END: u8 = 1;
/// In a part, stands before any of these three bytes, which then has this much added to it.
const ESCAPE: u8 = 2;
/// No UTF-8 text holds it.
const PAST_ALL: u8 = 0xff;

/// What the paths of all items in and under a namespace start with.
pub(super) fn prefix(parts: &[String]) -> Result<Vec<u8>, Error> {
    check(parts, "")?;
    let mut path = Vec::new();
    for part in parts {
        for byte in part.bytes() {
            if byte <= ESCAPE { path.extend([ESCAPE, byte + ESCAPE]) } else { path.push(byte) }
        }
        path.push(PART_END);
    }
    Ok(path)
}

pub(super) fn join(parts: &[String], key: &str) -> Result<Vec<u8>, Error> {
    check(parts, key)?;
    Ok([&prefix(parts)?, &[KEY_START][..], key.as_bytes()].concat())
}

pub(super) fn split(path: &[u8]) -> Result<(Vec<String>, String), Error> {
    let damaged = || Error::new(ErrorKind::Corrupt, "an item of the store has a damaged path");
    let text = |bytes| String::from_utf8(bytes).map_err(|_| damaged());
    let (mut parts, mut part, mut bytes) = (Vec::new(), Vec::new(), path.iter().copied());
    loop {
        match bytes.next().ok_or_else(damaged)? {
            KEY_START => return Ok((parts, text(bytes.collect())?)),
            PART_END => parts.push(text(std::mem::take(&mut part))?),
            ESCAPE => {
                part.push(bytes.next().and_then(|it| it.checked_sub(ESCAPE)).ok_or_else(damaged)?);
            }
            byte => part.push(byte),
        }
    }
}

/// The paths that start with `start`.
pub(super) fn starting_with(start: Vec<u8>) -> Range<Vec<u8>> {
    let end = [&start, &[PAST_ALL][..]].concat();
    start..end
}

/// The range that holds `path` alone.
pub(super) fn only(path: Vec<u8>) -> Range<Vec<u8>> {
    let end = after(&path);
    path..end
}

/// The least path that is greater than `path`.
pub(super) fn after(path: &[u8]) -> Vec<u8> {
    [path, &[0]].concat()
}

fn check(parts: &[String], key: &str) -> Result<(), Error> {
    let bytes = parts.iter().map(String::len).sum::<usize>() + key.len();
    let message = if parts.len() > MAX_DEPTH {
        format!("a namespace has at most {MAX_DEPTH} parts, and this one has {}", parts.len())
    } else if bytes > MAX_PATH_BYTES {
        format!("a namespace and a key have at most {MAX_PATH_BYTES} bytes, and these have {bytes}")
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidInput, message))
}
