//! What reducers report as they fold, so that a thread can store the change alone.

use super::{Indexes, failure::Problem};
use crate::codec::check::Differ;

/// A change to part of a stored value. The numbers are part of the stored format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Op {
    End = 0,
    Set = 1,
    Append = 2,
    Upsert = 3,
    Remove = 4,
    Entry = 5,
    /// Sets a field to its default, after which it counts as unwritten.
    Reset = 6,
}

pub trait Journal {
    /// What the run has learned of the state's lists.
    fn indexes(&mut self) -> &mut Indexes;

    /// The field must be stored whole once the fold is over.
    fn whole(&mut self, _field: usize, _by: usize) {}

    /// Begins a run of changes to one field.
    fn open(&mut self, _field: usize, _by: usize) {}

    /// Ends the changes to a field or map entry.
    fn close(&mut self) {}

    /// Begins a change that applies at these positions of a list.
    fn positions(&mut self, _op: Op, _positions: &[usize]) {}

    /// Begins a change whose operand follows.
    fn op(&mut self, _op: Op) {}
}

/// A journal that can take a `T`. Only a thread's journal needs serde for that.
pub trait Records<T>: Journal {
    fn operand(&mut self, _value: &T, _: Differ<T>) -> Result<(), Problem> {
        Ok(())
    }

    /// Begins the changes to a map's entry.
    fn enter(&mut self, _key: &T, _: Differ<T>) -> Result<(), Problem> {
        Ok(())
    }

    /// Ends the changes to a map's entry, which now holds `value`.
    fn leave(&mut self, _value: &T, _: Differ<T>) -> Result<(), Problem> {
        Ok(())
    }

    #[inline]
    fn record(&mut self, op: Op, value: &T, differ: Differ<T>) -> Result<(), Problem> {
        self.op(op);
        self.operand(value, differ)
    }
}

/// The journal of a run in memory.
#[derive(Default)]
pub struct Silent(Indexes);

impl Journal for Silent {
    #[inline]
    fn indexes(&mut self) -> &mut Indexes {
        &mut self.0
    }
}

impl<T> Records<T> for Silent {}
