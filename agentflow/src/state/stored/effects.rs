//! The journal of a thread: writes a fold's effects as MessagePack.

use super::{Durable, fields::Name, image::Image, layout::Layout};
use crate::{
    codec::{
        self, Stored,
        check::Differ,
        scan::{self, Frame, Head},
    },
    state::{
        FoldError, Indexes,
        failure::{FoldFailure, Problem},
        journal::{Journal, Op, Records},
    },
};

/// The effects of one checkpoint, and what is known of the state that they go on top of.
///
/// It serves step after step, and must stay with the state that it has restored or begun.
pub struct Effects {
    names: &'static [Name],
    bytes: Vec<u8>,
    /// The fields to store whole, each with its last writer.
    whole: Vec<(usize, usize)>,
    /// The field whose changes are being reported.
    open: usize,
    /// How many fields and entries are open.
    depth: usize,
    /// The depth from which changes are dropped, as the value there will be stored whole.
    muted_from: Option<usize>,
    indexes: Indexes,
    pub(super) layout: Layout,
}

impl Effects {
    pub(crate) fn new<S: Durable>() -> Self {
        Self {
            names: S::NAMES,
            bytes: Vec::new(),
            whole: Vec::new(),
            open: 0,
            depth: 0,
            muted_from: None,
            indexes: Indexes::default(),
            layout: Layout::new::<S>(),
        }
    }

    /// Says that the state begins as its `Default`, and is not one that was given whole.
    pub(crate) fn begin_with_default(&mut self) {
        self.layout.may_be_given = false;
    }

    /// Goes on from a `state` that was loaded from `image`. Says whether today's code would store
    /// it as that image, so that effects can go on top.
    pub(crate) fn restore<S: Durable>(&mut self, image: &Image<'_>, state: &S) -> bool {
        self.layout.restore(image, state)
    }

    /// The field has been put back to its default.
    pub(crate) fn reset(&mut self, field: usize, by: usize) {
        self.whole(field, by);
        self.layout.fields[field].is_written = false;
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.whole.clear();
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds the fields that are stored whole, now that they have their final values.
    pub(crate) fn finish<S: Durable>(&mut self, state: &S) -> Result<(), FoldError> {
        for at in 0..self.whole.len() {
            let (field, by) = self.whole[at];
            self.header(field, by);
            let op = if self.layout.fields[field].is_written { Op::Set } else { Op::Reset };
            self.bytes.push(op as u8);
            self.layout.fields[field].write(state, field, &mut self.bytes).map_err(|error| {
                let (field, problem) = (S::FIELDS[field].name, Problem::Unstorable(error));
                FoldError(Box::new(FoldFailure { field, by, problem }))
            })?;
            self.bytes.push(Op::End as u8);
        }
        Ok(())
    }

    fn header(&mut self, field: usize, by: usize) {
        self.bytes.put_number(by);
        self.bytes.put_text(self.names[field].current);
    }

    fn muted(&self) -> bool {
        self.muted_from.is_some()
    }
}

impl Journal for Effects {
    fn indexes(&mut self) -> &mut Indexes {
        &mut self.indexes
    }

    fn whole(&mut self, field: usize, by: usize) {
        if self.names[field].skipped {
            return;
        }
        self.layout.fields[field].is_written = true;
        // Fields fold in turn, so a field that is here already is the last.
        match self.whole.last_mut() {
            Some((last, writer)) if *last == field => {
                let earlier = std::mem::replace(writer, by);
                if earlier != by {
                    self.header(field, earlier);
                    self.bytes.push(Op::End as u8);
                }
            }
            _ => self.whole.push((field, by)),
        }
    }

    fn open(&mut self, field: usize, by: usize) {
        self.header(field, by);
        self.layout.fields[field].is_written = true;
        (self.open, self.depth) = (field, 1);
        self.muted_from = self.whole.iter().any(|&(whole, _)| whole == field).then_some(1);
    }

    fn close(&mut self) {
        (self.depth, self.muted_from) = (0, None);
        self.bytes.push(Op::End as u8);
    }

    fn positions(&mut self, op: Op, positions: &[usize]) {
        self.op(op);
        if !self.muted() {
            self.bytes.put_list_len(positions.len());
            positions.iter().for_each(|&position| self.bytes.put_number(position));
        }
    }

    fn op(&mut self, op: Op) {
        if !self.muted() {
            self.bytes.push(op as u8);
        }
    }
}

impl<T: Stored> Records<T> for Effects {
    fn operand(&mut self, value: &T, differ: Differ<T>) -> Result<(), Problem> {
        if self.muted() {
            return Ok(());
        }
        let (start, depth) = (self.bytes.len(), self.depth - 1);
        codec::write_compared(value, &mut self.bytes, depth, differ)
            .map_err(Problem::Unstorable)?;
        self.layout.fields[self.open].defaults.mark(&mut self.bytes, start, depth);
        Ok(())
    }

    fn enter(&mut self, key: &T, differ: Differ<T>) -> Result<(), Problem> {
        self.depth += 1;
        let key_at = self.bytes.len() + 1;
        self.record(Op::Entry, key, differ)?;
        // Replay finds an entry by its key's bytes, and a deploy that reorders a key's fields
        // changes those unnoticed. Setting the whole value is right even then.
        if !self.muted()
            && matches!(scan::head(&mut &self.bytes[key_at..]), Ok(Head::Map(_) | Head::List(_)))
        {
            self.muted_from = Some(self.depth);
        }
        Ok(())
    }

    fn leave(&mut self, value: &T, differ: Differ<T>) -> Result<(), Problem> {
        if self.muted_from == Some(self.depth) {
            self.muted_from = None;
            self.record(Op::Set, value, differ)?;
        }
        Journal::op(self, Op::End);
        self.depth -= 1;
        Ok(())
    }
}
