//! Folds a step's updates into the state, a field at a time.

use super::{
    FieldInfo,
    failure::{FoldError, FoldFailure, Problem},
    journal::Journal,
};

/// An update, and the number of the node that made it.
pub struct Written<U> {
    pub by: usize,
    pub update: U,
}

/// A fold in progress. It knows where it is, so that a failure or a panic can be blamed.
pub struct Fold<'a, J> {
    fields: &'static [FieldInfo],
    field: usize,
    by: usize,
    journal: &'a mut J,
}

type Folded = Result<(), FoldError>;

impl<'a, J: Journal> Fold<'a, J> {
    #[inline]
    pub(crate) fn new(fields: &'static [FieldInfo], journal: &'a mut J) -> Self {
        Self { fields, field: 0, by: 0, journal }
    }

    /// The field that is being folded, and the node whose update it is.
    pub(crate) fn place(&self) -> (&'static str, usize) {
        (self.fields.get(self.field).map_or("", |field| field.name), self.by)
    }

    pub(crate) fn journal(&mut self) -> &mut J {
        self.journal
    }

    #[cold]
    fn blame(&self, problem: Problem) -> FoldError {
        let (field, by) = self.place();
        FoldError(Box::new(FoldFailure { field, by, problem }))
    }

    /// Overwrites a field, which only one task may do.
    #[inline]
    pub fn set<T, U>(
        &mut self,
        index: usize,
        field: &mut T,
        updates: &mut [Written<U>],
        take: impl Fn(&mut U) -> Option<T>,
    ) -> Folded {
        let mut first = None;
        self.each(index, updates, take, |fold, value| {
            if let Some(first_by) = first.replace(fold.by) {
                return Err(Problem::WrittenTwice { first_by });
            }
            *field = value;
            fold.journal.indexes().forget(index);
            fold.journal.whole(index, fold.by);
            Ok(())
        })
    }

    /// Folds by a reducer after which the field is stored whole.
    #[inline]
    pub fn whole<T, U, V>(
        &mut self,
        index: usize,
        field: &mut T,
        updates: &mut [Written<U>],
        take: impl Fn(&mut U) -> Option<V>,
        reduce: impl Fn(&mut T, V) -> Result<(), Problem>,
    ) -> Folded {
        self.each(index, updates, take, |fold, value| {
            fold.journal.whole(index, fold.by);
            reduce(field, value)
        })
    }

    /// Folds by a reducer that reports its changes.
    #[inline]
    pub fn parts<T, U, V>(
        &mut self,
        index: usize,
        field: &mut T,
        updates: &mut [Written<U>],
        take: impl Fn(&mut U) -> Option<V>,
        reduce: impl Fn(&mut T, V, &mut J) -> Result<(), Problem>,
    ) -> Folded {
        self.each(index, updates, take, |fold, value| {
            fold.journal.open(index, fold.by);
            fold.journal.indexes().open = Some(index);
            reduce(field, value, fold.journal)?;
            fold.journal.close();
            Ok(())
        })
    }

    /// Fails if the writes of one update overflowed as they were added up.
    #[inline]
    pub fn overflow<U>(
        &mut self,
        index: usize,
        updates: &mut [Written<U>],
        take: impl Fn(&mut U) -> Option<()>,
    ) -> Folded {
        self.each(index, updates, take, |_, ()| Err(Problem::Overflow))
    }

    #[inline]
    fn each<U, V>(
        &mut self,
        index: usize,
        updates: &mut [Written<U>],
        take: impl Fn(&mut U) -> Option<V>,
        mut fold_one: impl FnMut(&mut Self, V) -> Result<(), Problem>,
    ) -> Folded {
        for written in updates {
            if let Some(value) = take(&mut written.update) {
                (self.field, self.by) = (index, written.by);
                fold_one(self, value).map_err(|problem| self.blame(problem))?;
            }
        }
        Ok(())
    }
}

/// Moves what a node's tasks add to a list into the first of their updates, as far as removals
/// allow, so that a reducer that searches the list does so once and not once a task.
pub fn gather<U, I, T>(
    updates: &mut [Written<U>],
    slots: impl Fn(&mut U) -> (Option<&mut Option<Vec<I>>>, &mut Option<T>),
    absorb: fn(&mut T, T),
) {
    fn pour<T>(into: &mut Option<T>, from: &mut Option<T>, absorb: fn(&mut T, T)) {
        match (into, from.take()) {
            (Some(into), Some(more)) => absorb(into, more),
            (into @ None, more) => *into = more,
            (Some(_), None) => {}
        }
    }

    let mut updates = updates.iter_mut();
    let Some(mut target) = updates.next() else { return };
    for written in updates {
        let same_node = written.by == target.by;
        let (removed, added) = slots(&mut written.update);
        let (all_removed, all_added) = slots(&mut target.update);
        let removes = removed.as_ref().is_some_and(|removed| removed.is_some());
        if !same_node || (removes && all_added.is_some()) {
            target = written;
            continue;
        }
        if let Some((all_removed, removed)) = all_removed.zip(removed) {
            pour(all_removed, removed, Vec::extend);
        }
        pour(all_added, added, absorb);
    }
}

/// What [`gather`] is given for a reducer that cannot remove.
pub fn no_removals<'a>() -> Option<&'a mut Option<Vec<()>>> {
    None
}
