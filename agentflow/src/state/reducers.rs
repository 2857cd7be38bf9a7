//! The reducers. `upsert` has a file of its own.

use super::{
    Indexes,
    failure::Problem,
    journal::{Op, Records},
};
use crate::codec::check::Differ;
use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque, btree_map, hash_map},
    error::Error,
    hash::{BuildHasher, Hash},
    time::Duration,
};

pub type Reduced = Result<(), Problem>;

#[inline]
pub fn last<T>(field: &mut T, update: T) -> Reduced {
    *field = update;
    Ok(())
}

/// A type that `#[reducer(sum)]` can add up. Implement it for a total of your own.
#[diagnostic::on_unimplemented(
    message = "the reducer `sum` does not fit a field of type `{Self}`",
    note = "`sum` adds integers, floats, `Duration`s and types that implement `agentflow::state::Sum`",
    note = "the other reducers are `append`, `union`, `merge`, `upsert`, `min`, `max`, `last`, `exclusive` and `with = function`"
)]
pub trait Sum: Sized {
    /// The sum, or `None` if it overflows.
    fn checked_sum(&self, more: Self) -> Option<Self>;
}

macro_rules! sums {
    (exact: $($exact:ty),*; float: $($float:ty),*) => {
        $(#[diagnostic::do_not_recommend]
        impl Sum for $exact {
            #[inline]
            fn checked_sum(&self, more: Self) -> Option<Self> {
                self.checked_add(more)
            }
        })*
        $(#[diagnostic::do_not_recommend]
        impl Sum for $float {
            #[inline]
            fn checked_sum(&self, more: Self) -> Option<Self> {
                let sum = self + more;
                (sum.is_finite() || !self.is_finite() || !more.is_finite()).then_some(sum)
            }
        })*
    };
}

sums!(exact: u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, Duration; float: f32, f64);

#[inline]
pub fn sum<T: Sum>(field: &mut T, update: T) -> Reduced {
    *field = field.checked_sum(update).ok_or(Problem::Overflow)?;
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "the reducers `min` and `max` do not fit a field of type `{Self}`",
    note = "they need a type that implements `PartialOrd`",
    note = "the other reducers are `append`, `union`, `merge`, `upsert`, `sum`, `last`, `exclusive` and `with = function`"
)]
pub trait Ordered {
    fn compare(&self, other: &Self) -> Option<Ordering>;
}

#[diagnostic::do_not_recommend]
impl<T: PartialOrd> Ordered for T {
    fn compare(&self, other: &Self) -> Option<Ordering> {
        self.partial_cmp(other)
    }
}

/// Tells `None` from a value at the place where the field's type is known, aliases included:
/// the inherent method wins over the trait's.
pub struct Maybe<'a, T>(pub &'a T);

impl<T> Maybe<'_, Option<T>> {
    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }
}

pub trait Present {
    fn is_absent(&self) -> bool {
        false
    }
}

impl<T> Present for Maybe<'_, T> {}

/// `min` and `max`. `None` and NaN count as no value, or `min` would keep them for ever.
#[inline]
pub fn extreme<T: Ordered>(
    field: &mut T,
    update: T,
    wanted: Ordering,
    is_absent: impl Fn(&T) -> bool,
) -> Reduced {
    let no_value = |value: &T| is_absent(value) || value.compare(value).is_none();
    if !no_value(&update) && (no_value(field) || update.compare(field) == Some(wanted)) {
        *field = update;
    }
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "a `with` reducer cannot return `{Self}`",
    note = "it changes the field in place, and returns nothing or `Result<(), E>`"
)]
pub trait Verdict {
    fn into_reduced(self) -> Reduced;
}

impl Verdict for () {
    #[inline]
    fn into_reduced(self) -> Reduced {
        Ok(())
    }
}

impl<E: Refusal> Verdict for Result<(), E> {
    fn into_reduced(self) -> Reduced {
        self.map_err(|error| Problem::Refused(error.into_cause()))
    }
}

/// An error that a `with` reducer may return.
pub trait Refusal {
    fn into_cause(self) -> Box<dyn Error + Send + Sync>;
}

impl<E: Into<Box<dyn Error + Send + Sync>>> Refusal for E {
    fn into_cause(self) -> Box<dyn Error + Send + Sync> {
        self.into()
    }
}

#[diagnostic::on_unimplemented(
    message = "the reducer `append` does not fit a field of type `{Self}`",
    note = "`append` extends a `Vec`, a `VecDeque` or a `String`",
    note = "the other reducers are `union`, `merge`, `upsert`, `sum`, `min`, `max`, `last`, `exclusive` and `with = function`"
)]
pub trait Append {
    fn append(&mut self, more: Self);
}

impl<T> Append for Vec<T> {
    #[inline]
    fn append(&mut self, mut more: Self) {
        Vec::append(self, &mut more);
    }
}

impl<T> Append for VecDeque<T> {
    #[inline]
    fn append(&mut self, mut more: Self) {
        VecDeque::append(self, &mut more);
    }
}

impl Append for String {
    #[inline]
    fn append(&mut self, more: Self) {
        self.push_str(&more);
    }
}

#[inline]
pub fn append<T: Append, J: Records<T>>(
    field: &mut T,
    update: T,
    journal: &mut J,
    differ: Differ<T>,
) -> Reduced {
    journal.record(Op::Append, &update, differ)?;
    field.append(update);
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "the reducer `union` does not fit a field of type `{Self}`",
    note = "`union` adds to a `HashSet`, a `BTreeSet`, or a `Vec` whose items are `Hash + Eq`",
    note = "the other reducers are `append`, `merge`, `upsert`, `sum`, `min`, `max`, `last`, `exclusive` and `with = function`"
)]
pub trait Union {
    /// Drops from `update` all that would add nothing.
    fn keep_new(&self, update: &mut Self, indexes: &mut Indexes);

    fn absorb(&mut self, more: Self);
}

impl<T: Hash + Eq, S: BuildHasher> Union for HashSet<T, S> {
    fn absorb(&mut self, more: Self) {
        self.extend(more);
    }

    fn keep_new(&self, update: &mut Self, _: &mut Indexes) {
        update.retain(|item| !self.contains(item));
    }
}

impl<T: Ord> Union for BTreeSet<T> {
    fn absorb(&mut self, more: Self) {
        self.extend(more);
    }

    fn keep_new(&self, update: &mut Self, _: &mut Indexes) {
        update.retain(|item| !self.contains(item));
    }
}

impl<T: Hash + Eq> Union for Vec<T> {
    fn absorb(&mut self, more: Self) {
        self.extend(more);
    }

    fn keep_new(&self, update: &mut Self, indexes: &mut Indexes) {
        let mut positions = indexes.place(self, update, |item| item).into_iter();
        let mut end = self.len();
        update.retain(|_| {
            let is_new = positions.next() == Some(end);
            end += usize::from(is_new);
            is_new
        });
    }
}

pub fn union<T: Union, J: Records<T>>(
    field: &mut T,
    mut update: T,
    journal: &mut J,
    differ: Differ<T>,
) -> Reduced {
    field.keep_new(&mut update, journal.indexes());
    journal.record(Op::Append, &update, differ)?;
    field.absorb(update);
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "the reducer `merge` does not fit a field of type `{Self}`",
    note = "`merge` joins a `HashMap` or a `BTreeMap`",
    note = "the other reducers are `append`, `union`, `upsert`, `sum`, `min`, `max`, `last`, `exclusive` and `with = function`"
)]
pub trait Map {
    const IS_MAP: bool = true;

    type Key;
    type Value;

    /// A new key takes the update's value, unless `empty` gives one to fold that value into.
    fn merge<J: Records<Self::Key> + Records<Self::Value>>(
        &mut self,
        update: Self,
        journal: &mut J,
        differ: (Differ<Self::Key>, Differ<Self::Value>),
        empty: impl Fn() -> Option<Self::Value>,
        reduce: impl Fn(&mut Self::Value, Self::Value, &mut J) -> Reduced,
    ) -> Reduced;

    fn holds(&self, key: &Self::Key) -> bool;

    /// Adds one entry, or folds its value into the one that is there.
    fn put(
        &mut self,
        entry: (Self::Key, Self::Value),
        reduce: impl FnOnce(&mut Self::Value, Self::Value) -> Reduced,
    ) -> Reduced;
}

macro_rules! map_by_entries {
    ($module:ident) => {
        type Key = K;
        type Value = V;

        fn merge<J: Records<K> + Records<V>>(
            &mut self,
            update: Self,
            journal: &mut J,
            differ: (Differ<K>, Differ<V>),
            empty: impl Fn() -> Option<V>,
            reduce: impl Fn(&mut V, V, &mut J) -> Reduced,
        ) -> Reduced {
            journal.indexes().open = None;
            for (key, value) in update {
                let entry = self.entry(key);
                // The map's own key, which may be spelled differently from an equal one.
                journal.enter(entry.key(), differ.0)?;
                let (held, value) = match entry {
                    $module::Entry::Occupied(entry) => (entry.into_mut(), Some(value)),
                    $module::Entry::Vacant(entry) => {
                        let (first, value) = match empty() {
                            Some(empty) => (empty, Some(value)),
                            None => (value, None),
                        };
                        journal.record(Op::Set, &first, differ.1)?;
                        (entry.insert(first), value)
                    }
                };
                if let Some(value) = value {
                    reduce(held, value, journal)?;
                }
                journal.leave(&*held, differ.1)?;
            }
            Ok(())
        }

        fn holds(&self, key: &K) -> bool {
            self.contains_key(key)
        }

        fn put(
            &mut self,
            (key, value): (K, V),
            reduce: impl FnOnce(&mut V, V) -> Reduced,
        ) -> Reduced {
            match self.entry(key) {
                $module::Entry::Occupied(entry) => return reduce(entry.into_mut(), value),
                $module::Entry::Vacant(entry) => entry.insert(value),
            };
            Ok(())
        }
    };
}

impl<K: Hash + Eq, V, S: BuildHasher> Map for HashMap<K, V, S> {
    map_by_entries!(hash_map);
}

impl<K: Ord, V> Map for BTreeMap<K, V> {
    map_by_entries!(btree_map);
}

/// Runs a reducer that reports nothing on a map's value, and reports the result.
#[inline]
pub fn entry<T, J: Records<T>>(
    value: &mut T,
    update: T,
    journal: &mut J,
    differ: Differ<T>,
    reduce: impl Fn(&mut T, T) -> Reduced,
) -> Reduced {
    reduce(value, update)?;
    journal.record(Op::Set, value, differ)
}
