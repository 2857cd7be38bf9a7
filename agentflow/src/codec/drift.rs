//! How a stored value differs from what today's type makes of it.

use super::{
    CodecError, Reader, Writer,
    check::Reread,
    parts::{Entry, Likeness, entries, is_unwritten, items, may_pass_over, name, offset, path},
    reader::Reading,
    scan::{self, Frame},
    token::{Token, put_ext, put_unwritten},
};
use serde::Serialize;
use std::collections::HashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A stored map, beside the one that was written from it.
struct Pair<'p, 'a> {
    depth: usize,
    stored: &'p [Entry<'a>],
    /// The entries whose keys only the stored map has, and those that only the new one has.
    gone: &'p [Entry<'a>],
    added: &'p [Entry<'a>],
}

/// Visits the maps that differ, outer ones first.
fn align<'a>(stored: &'a [u8], new: &'a [u8], depth: usize, visit: &mut impl FnMut(Pair<'_, 'a>)) {
    match (Token::of(stored), Token::of(new)) {
        _ if stored == new => {}
        (Ok(Token::List(_)), Ok(Token::List(_))) => {
            items(stored).zip(items(new)).for_each(|(a, b)| align(a, b, depth + 1, visit));
        }
        (Ok(Token::Map(_)), Ok(Token::Map(_))) => {
            let stored: Vec<_> = entries(stored).collect();
            let mut new: Vec<_> = entries(new).map(|it| (name(it.0), it, false)).collect();
            new.sort_unstable_by_key(|it| it.0);
            let (mut gone, mut inner) = (Vec::new(), Vec::new());
            for &(key, value) in &stored {
                match new.binary_search_by_key(&name(key), |it| it.0) {
                    Ok(at) => {
                        new[at].2 = true;
                        inner.push((value, new[at].1.1));
                    }
                    Err(_) => gone.push((key, value)),
                }
            }
            let added: Vec<_> = new.iter().filter(|it| !it.2).map(|it| it.1).collect();
            visit(Pair { depth, stored: &stored, gone: &gone, added: &added });
            inner.extend(gone.iter().filter_map(|it| Some((it.1, successor(it.1, &added)?))));
            inner.into_iter().for_each(|(a, b)| align(a, b, depth + 1, visit));
        }
        _ => {}
    }
}

/// The most fields of one struct among which the new name of a renamed one is looked for.
const RENAMED: usize = 64;

/// Where a value went whose key has an alias: to the new entry that begins most like it.
fn successor<'a>(value: &[u8], added: &[Entry<'a>]) -> Option<&'a [u8]> {
    let kind = |value| Token::of(value).ok().as_ref().map(std::mem::discriminant);
    let alike = added.iter().take(RENAMED).map(|it| it.1).filter(|it| kind(it) == kind(value));
    alike.max_by_key(|other| other.iter().zip(value).skip(1).take_while(|(a, b)| a == b).count())
}

fn written<T: Serialize + ?Sized>(value: &T, capacity: usize) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::with_capacity(capacity);
    super::write(value, &mut bytes).map(|()| bytes)
}

/// A value that has been read, and what its type did with the bytes.
pub(crate) struct Loaded<'a> {
    bytes: &'a [u8],
    reading: Reading<'a>,
}

impl<'a> Loaded<'a> {
    pub fn read<T>(
        bytes: &'a [u8],
        read: impl FnOnce(&mut Reader<'a>) -> Result<T, CodecError>,
    ) -> Result<(T, Self), CodecError> {
        let mut reader = Reader::new(bytes);
        let value = reader.whole(read)?;
        Ok((value, Self { bytes, reading: reader.reading }))
    }

    /// The path of a field that a struct passed over, for a type that cannot be written.
    pub fn passed_over(&self) -> Option<String> {
        self.reading.passed_over.map(|value| path(self.bytes, offset(self.bytes, value)))
    }

    /// The path of a stored field that the type of `value` does not know.
    ///
    /// A key that is not written again may also have an alias or a `skip_serializing_if`. It is
    /// unknown if the type reads the same whatever stands under it.
    pub fn unknown_field<T: Serialize + ?Sized>(
        &self,
        value: &T,
        reread: Reread<'_>,
    ) -> Option<String> {
        if !self.reading.unseen && self.reading.passed_over.is_none() {
            return None;
        }
        let Ok(new) = written(value, self.bytes.len()) else { return self.passed_over() };
        let (mut seen, mut suspects) = (HashSet::new(), Vec::new());
        align(self.bytes, &new, 0, &mut |Pair { depth, stored, gone, added }| {
            if gone.is_empty() {
                return;
            }
            // A long list has the same struct many times, and one probe answers for them all.
            let keys = |entries: &[Entry<'_>], seed| {
                entries.iter().fold(seed, |seed, it| xxh3_64_with_seed(name(it.0), seed))
            };
            let shape = keys(added, keys(stored, depth as u64));
            for &(key, value) in gone.iter().filter(|it| !may_pass_over(it.0, it.1)) {
                let has_moved = successor(value, added) == Some(value);
                if seen.insert((shape, key, has_moved)) {
                    suspects.push(value);
                }
            }
        });
        if suspects.is_empty() {
            return None;
        }
        let trip = |bytes: &[u8]| {
            let mut back = Vec::new();
            let mut writer = Writer::new(&mut back, 0);
            Reader::new(bytes).whole(|reader| reread(reader, &mut writer)).ok()?;
            Some((writer.kinds, back))
        };
        let (kinds, again) = trip(self.bytes)?;
        let is_steady = Likeness::Values.holds(&new, &again);
        let likeness = if is_steady { Likeness::Values } else { Likeness::Structure };
        let is_unread = |value: &&[u8]| {
            let at = offset(self.bytes, value);
            let mut probe = self.bytes[..at].to_vec();
            put_ext(&mut probe, i8::MAX, &[0xff]);
            probe.extend_from_slice(&self.bytes[at + value.len()..]);
            trip(&probe).is_some_and(|it| it.0 == kinds && likeness.holds(&it.1, &again))
        };
        suspects.into_iter().find(is_unread).map(|it| path(self.bytes, offset(self.bytes, it)))
    }
}

/// The fields within a value that hold what a load filled in, and nothing that was written.
#[derive(Default)]
pub(crate) struct Defaults(HashSet<u64>);

impl Defaults {
    fn id(depth: usize, (key, value): Entry<'_>) -> u64 {
        xxh3_64_with_seed(name(key), Likeness::Values.digest(&mut { value }) ^ depth as u64)
    }

    /// Learns them from a value and the bytes that it was loaded from. Says whether it would be
    /// stored as it is stored, so that its changes can be spliced into those bytes.
    pub fn learn<T: Serialize + ?Sized>(&mut self, stored: &[u8], value: &T) -> bool {
        let Ok(new) = written(value, stored.len()) else { return false };
        if stored == new {
            return true;
        }
        align(stored, &new, 0, &mut |Pair { depth, stored, gone, added }| {
            // Beside a key that is gone, a new one may be its new name.
            let added = if gone.iter().all(|it| is_unwritten(it.0)) { added } else { &[] };
            let marked = stored.iter().filter(|it| is_unwritten(it.0));
            self.0.extend(marked.chain(added).map(|&entry| Self::id(depth, entry)));
        });
        let is_unsteady = || written(value, 0).is_ok_and(|it| !Likeness::Values.holds(&new, &it));
        Likeness::Values.holds(stored, &new)
            || Likeness::WrittenValues.holds(stored, &new)
            || (is_unsteady() && Likeness::Structure.holds(stored, &new))
    }

    /// Marks them in the value that `out` holds from `start` on, which sits `depth` levels down.
    pub fn mark(&self, out: &mut Vec<u8>, start: usize, depth: usize) {
        if !self.0.is_empty() {
            let value = out.split_off(start);
            self.copy(&value, depth, out);
        }
    }

    fn copy(&self, value: &[u8], depth: usize, out: &mut Vec<u8>) {
        match scan::head(&mut { value }) {
            Ok(scan::Head::List(len)) => {
                out.put_list_len(len);
                items(value).for_each(|item| self.copy(item, depth + 1, out));
            }
            Ok(scan::Head::Map(len)) => {
                out.put_map_len(len);
                for (key, value) in entries(value) {
                    match Token::of(key) {
                        Ok(Token::Text(name))
                            if self.0.contains(&Self::id(depth, (key, value))) =>
                        {
                            put_unwritten(out, name);
                        }
                        _ => out.extend_from_slice(key),
                    }
                    self.copy(value, depth + 1, out);
                }
            }
            _ => out.extend_from_slice(value),
        }
    }
}
