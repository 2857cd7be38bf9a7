//! Joins a setter's value to what its update already has for the field.

use super::reducers::{Map, Reduced};

/// Folds `value` into the pending one. Only a sum can fail at that, which `overflowed` then tells.
#[inline]
pub fn join<T>(
    pending: Option<T>,
    value: T,
    overflowed: &mut Option<()>,
    reduce: impl FnOnce(&mut T, T) -> Reduced,
) -> T {
    let Some(mut pending) = pending else { return value };
    if reduce(&mut pending, value).is_err() {
        *overflowed = Some(());
    }
    pending
}

/// Collects a map, in which the values of a key that is given twice fold.
pub fn join_entries<M: Map + Default>(
    entries: impl IntoIterator<Item = (M::Key, M::Value)>,
    overflowed: &mut Option<()>,
    reduce: impl Fn(&mut M::Value, M::Value) -> Reduced,
) -> M {
    let mut map = M::default();
    if entries.into_iter().try_for_each(|entry| map.put(entry, &reduce)).is_err() {
        *overflowed = Some(());
    }
    map
}

/// Puts `value` behind the pending one. A user's function can only fold into the field itself.
#[inline]
pub fn queue<T>(pending: Option<T>, value: T, more: &mut Option<Vec<T>>) -> Option<T> {
    if pending.is_none() && more.is_none() {
        return Some(value);
    }
    more.get_or_insert_default().push(value);
    pending
}

/// Collects a map up to the first key that is given twice, and the rest as further maps.
pub fn queue_entries<M: Map + Default>(
    entries: impl IntoIterator<Item = (M::Key, M::Value)>,
) -> (M, Vec<M>) {
    let (mut first, mut more) = (M::default(), Vec::new());
    for entry in entries {
        if more.last().unwrap_or(&first).holds(&entry.0) {
            more.push(M::default());
        }
        _ = more.last_mut().unwrap_or(&mut first).put(entry, |_, _| Ok(()));
    }
    (first, more)
}

pub fn queue_all<T>(values: Vec<T>, more: &mut Option<Vec<T>>) {
    if !values.is_empty() {
        more.get_or_insert_default().extend(values);
    }
}

/// Folds an update's write to a field, then those that were queued behind it.
#[inline]
pub fn in_turn<T>(
    (first, more): (Option<T>, Option<Vec<T>>),
    reduce: impl FnMut(T) -> Reduced,
) -> Reduced {
    first.into_iter().chain(more.into_iter().flatten()).try_for_each(reduce)
}
