//! Applies effects to stored values by splicing their bytes, so no user code runs.

use super::image::{Image, StoredField};
use crate::{
    codec::{
        CodecError, MAX_DEPTH,
        scan::{self, Frame, Head},
        token::field_name,
    },
    state::{journal::Op, upsert::remove_at},
};
use indexmap::IndexMap;
use std::borrow::Cow;

type Result<T> = std::result::Result<T, CodecError>;

/// A stored value, split only as far as its effects have needed.
enum Value<'a> {
    /// A map's new entry, until its first `Set`.
    Missing,
    Whole(&'a [u8]),
    Text(Vec<&'a [u8]>),
    /// `len` items in all. A run holds any number of them, or just one if `runs.len() == len`.
    List {
        runs: Vec<&'a [u8]>,
        len: usize,
    },
    Map(IndexMap<&'a [u8], Value<'a>>),
}

fn misfit() -> CodecError {
    CodecError::new("an effect does not fit the stored value")
}

fn values(mut bytes: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| scan::value(&mut bytes, 0)))
}

/// The length of a list, and its items' bytes.
fn list(mut bytes: &[u8]) -> Result<(usize, &[u8])> {
    match scan::head(&mut bytes)? {
        Head::List(len) => Ok((len, bytes)),
        _ => Err(misfit()),
    }
}

fn positions(effects: &mut &[u8]) -> Result<Vec<usize>> {
    let (len, mut numbers) = list(scan::value(effects, 0)?)?;
    (0..len).map(|_| scan::number(&mut numbers)).collect()
}

fn op(effects: &mut &[u8]) -> Result<Op> {
    let number = scan::number(effects)?;
    [Op::End, Op::Set, Op::Append, Op::Upsert, Op::Remove, Op::Entry, Op::Reset]
        .into_iter()
        .find(|&op| op as usize == number)
        .ok_or_else(|| CodecError::new(format_args!("effect {number} is unknown")))
}

impl<'a> Value<'a> {
    fn split(&mut self) -> Result<&mut Self> {
        if let Self::Whole(mut bytes) = *self {
            *self = match scan::head(&mut bytes)? {
                Head::Text(text) => Self::Text(vec![text]),
                Head::List(0) => Self::List { runs: Vec::new(), len: 0 },
                Head::List(len) => Self::List { runs: vec![bytes], len },
                Head::Map(len) => {
                    let mut next = || scan::value(&mut bytes, 0);
                    let entries = (0..len).map(|_| Ok((next()?, Self::Whole(next()?))));
                    Self::Map(entries.collect::<Result<_>>()?)
                }
                Head::Other => return Err(misfit()),
            };
        }
        Ok(self)
    }

    /// Changes a list whose runs are single items.
    fn edit_items(&mut self, edit: impl FnOnce(&mut Vec<&'a [u8]>) -> Result<()>) -> Result<()> {
        let Self::List { runs, len } = self.split()? else { return Err(misfit()) };
        if runs.len() != *len {
            *runs = runs.iter().copied().flat_map(values).collect::<Result<_>>()?;
        }
        edit(runs)?;
        *len = runs.len();
        Ok(())
    }

    fn append(&mut self, mut more: &'a [u8]) -> Result<()> {
        match (self.split()?, scan::head(&mut more)?) {
            (Self::Text(parts), Head::Text(text)) => parts.push(text),
            (Self::List { .. }, Head::List(0)) => {}
            (Self::List { runs, len }, Head::List(added)) => {
                runs.push(more);
                *len += added;
            }
            _ => return Err(misfit()),
        }
        Ok(())
    }

    /// Applies changes up to their `End`.
    fn apply(&mut self, effects: &mut &'a [u8], depth: usize) -> Result<()> {
        loop {
            match op(effects)? {
                Op::End if matches!(self, Self::Missing) => return Err(misfit()),
                Op::End => return Ok(()),
                Op::Set | Op::Reset => *self = Self::Whole(scan::value(effects, depth)?),
                Op::Append => self.append(scan::value(effects, depth)?)?,
                Op::Upsert => {
                    let positions = positions(effects)?;
                    let (len, items) = list(scan::value(effects, depth)?)?;
                    if len != positions.len() {
                        return Err(misfit());
                    }
                    self.edit_items(|list| {
                        for (position, item) in positions.into_iter().zip(values(items)) {
                            if position == list.len() {
                                list.push(item?);
                            } else {
                                *list.get_mut(position).ok_or_else(misfit)? = item?;
                            }
                        }
                        Ok(())
                    })?;
                }
                Op::Remove => {
                    let positions = positions(effects)?;
                    self.edit_items(|list| {
                        let fits = positions.is_sorted_by(|a, b| a < b)
                            && positions.last().is_none_or(|&last| last < list.len());
                        fits.then(|| remove_at(list, &positions)).ok_or_else(misfit)
                    })?;
                }
                Op::Entry => match self.split()? {
                    Self::Map(entries) if depth < MAX_DEPTH => {
                        let entry = entries.entry(scan::value(effects, depth + 1)?);
                        entry.or_insert(Self::Missing).apply(effects, depth + 1)?;
                    }
                    _ => return Err(misfit()),
                },
            }
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let total = |parts: &[&[u8]]| parts.iter().map(|part| part.len()).sum();
        let parts = match self {
            Self::Missing => return,
            Self::Whole(bytes) => return out.extend_from_slice(bytes),
            Self::Text(parts) => {
                out.put_text_len(total(parts));
                parts
            }
            Self::List { runs, len } => {
                out.put_list_len(*len);
                runs
            }
            Self::Map(entries) => {
                out.put_map_len(entries.len());
                for (key, value) in entries {
                    out.extend_from_slice(key);
                    value.write(out);
                }
                return;
            }
        };
        out.reserve(total(parts));
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }
}

/// A stored state, and the effects that have been applied to it.
pub(crate) struct Replay<'a> {
    version: u32,
    /// Each with whether it has been written.
    fields: IndexMap<&'a str, (Value<'a>, bool)>,
}

impl<'a> Replay<'a> {
    pub fn new(version: u32, mut state: &'a [u8]) -> Result<Self> {
        let Head::Map(len) = scan::head(&mut state)? else {
            return Err(CodecError::new("the state is not a map"));
        };
        let mut field = || {
            let (name, is_unwritten) = field_name(&mut state)?;
            Ok((name, (Value::Whole(scan::value(&mut state, 0)?), !is_unwritten)))
        };
        Ok(Self { version, fields: (0..len).map(|_| field()).collect::<Result<_>>()? })
    }

    pub fn apply(&mut self, mut effects: &'a [u8]) -> Result<()> {
        while !effects.is_empty() {
            scan::number(&mut effects)?;
            let name = scan::text(&mut effects)?;
            let field = self.fields.get_mut(name).ok_or_else(misfit);
            field
                .and_then(|(value, is_written)| {
                    *is_written = effects.first() != Some(&(Op::Reset as u8));
                    value.apply(&mut effects, 0)
                })
                .map_err(|error| CodecError::new(format_args!("field `{name}`: {error}")))?;
        }
        Ok(())
    }

    pub fn image(&self) -> Image<'a> {
        let fields = self.fields.iter().map(|(&name, &(ref value, is_written))| {
            let bytes = match value {
                Value::Whole(bytes) => Cow::Borrowed(*bytes),
                changed => {
                    let mut bytes = Vec::new();
                    changed.write(&mut bytes);
                    Cow::Owned(bytes)
                }
            };
            StoredField { name, bytes, is_written }
        });
        Image { version: self.version, fields: fields.collect() }
    }
}

/// Who wrote which field, in the order stored.
pub(crate) fn writers(mut effects: &[u8]) -> Result<Vec<(usize, &str)>> {
    let mut writers = Vec::new();
    while !effects.is_empty() {
        writers.push((scan::number(&mut effects)?, scan::text(&mut effects)?));
        let mut open = 1_usize;
        while open > 0 {
            let operands = match op(&mut effects)? {
                Op::End => {
                    open -= 1;
                    0
                }
                Op::Entry => {
                    open += 1;
                    1
                }
                Op::Set | Op::Reset | Op::Append | Op::Remove => 1,
                Op::Upsert => 2,
            };
            for _ in 0..operands {
                scan::value(&mut effects, 0)?;
            }
        }
    }
    Ok(writers)
}
