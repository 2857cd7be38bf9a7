//! The reducer of a list whose items replace by key.
//!
//! Changes are reported by position, so replaying them needs no knowledge of keys.

use super::{
    AsKey, Key,
    failure::Problem,
    index::Positions,
    journal::{Journal, Op, Records},
    reducers::Reduced,
};
use crate::codec::check::Differ;
use std::{collections::HashSet, hash::Hash};

#[diagnostic::on_unimplemented(
    message = "the reducer `upsert` does not fit a field of type `{Self}`",
    note = "`upsert(key = id)` needs a `Vec` of structs that have the field `id`",
    note = "the other reducers are `append`, `union`, `merge`, `sum`, `min`, `max`, `last`, `exclusive` and `with = function`"
)]
pub trait List: Sized {
    type Item;

    fn items(&mut self) -> &mut Vec<Self::Item>;

    fn absorb(&mut self, mut more: Self) {
        self.items().append(more.items());
    }
}

impl<T> List for Vec<T> {
    type Item = T;

    fn items(&mut self) -> &mut Self {
        self
    }
}

pub fn upsert<L: List, K: Hash + Eq, J: Records<L>>(
    field: &mut L,
    mut update: L,
    journal: &mut J,
    differ: Differ<L>,
    key: impl Fn(&L::Item) -> &K,
) -> Reduced {
    let list = field.items();
    let positions = journal.indexes().place(list, update.items(), key);
    journal.positions(Op::Upsert, &positions);
    journal.operand(&update, differ)?;
    for (position, item) in positions.into_iter().zip(update.items().drain(..)) {
        match list.get_mut(position) {
            Some(old) => *old = item,
            None => list.push(item),
        }
    }
    Ok(())
}

/// The ids that `remove_FIELD` holds, for items whose keys are `K`.
#[diagnostic::on_unimplemented(
    message = "`upsert` needs to be told that its key has the type `{K}`",
    note = "only whole numbers and texts need no type; write `upsert(key = id: {K})`"
)]
pub trait Id<K>: Sized {
    fn find<'a>(ids: &[Self], keys: impl Iterator<Item = &'a K>) -> Result<Positions, Problem>
    where
        K: 'a;
}

fn find<K: Hash + Eq>(ids: impl Iterator<Item = K>, keys: impl Iterator<Item = K>) -> Positions {
    let ids: HashSet<K> = ids.collect();
    let is_wanted =
        |key: &K| if ids.len() <= 4 { ids.iter().any(|id| id == key) } else { ids.contains(key) };
    keys.enumerate().filter(|(_, key)| is_wanted(key)).map(|(position, _)| position).collect()
}

#[diagnostic::do_not_recommend]
impl<K: Hash + Eq> Id<K> for K {
    fn find<'a>(ids: &[K], keys: impl Iterator<Item = &'a K>) -> Result<Positions, Problem>
    where
        K: 'a,
    {
        Ok(find(ids.iter(), keys.map(|key| key as &K)))
    }
}

#[diagnostic::do_not_recommend]
impl<K: AsKey> Id<K> for Key<'static> {
    fn find<'a>(ids: &[Self], keys: impl Iterator<Item = &'a K>) -> Result<Positions, Problem>
    where
        K: 'a,
    {
        let mut keys = keys.map(K::as_key).peekable();
        let is_text = |key: &Key<'_>| matches!(key, Key::Text(_));
        if let Some(key) = keys.peek()
            && ids.iter().any(|id| is_text(id) != is_text(key))
        {
            let (have, got) = if is_text(key) { ("texts", "number") } else { ("numbers", "text") };
            return Err(Problem::Refused(
                format!("its keys are {have}, and an id to remove is a {got}").into(),
            ));
        }
        Ok(find(ids.iter().cloned(), keys))
    }
}

/// Applies one update's removals, then its items.
pub fn remove_and_upsert<L: List, K: Hash + Eq, I: Id<K>, J: Records<L>>(
    field: &mut L,
    (ids, items): (Option<Vec<I>>, Option<L>),
    journal: &mut J,
    differ: Differ<L>,
    key: impl Fn(&L::Item) -> &K,
) -> Reduced {
    if let Some(ids) = ids {
        let list = field.items();
        let positions = I::find(&ids, list.iter().map(&key))?;
        Journal::positions(journal, Op::Remove, &positions);
        remove_at(list, &positions);
        if let Some(field) = journal.indexes().open {
            journal.indexes().forget(field);
        }
    }
    items.map_or(Ok(()), |items| upsert(field, items, journal, differ, key))
}

/// Both halves of an update to the list, if it has either.
#[inline]
pub fn either<A, B>(ids: Option<A>, items: Option<B>) -> Option<(Option<A>, Option<B>)> {
    (ids.is_some() || items.is_some()).then_some((ids, items))
}

/// Removes the items at ascending `positions`.
pub(crate) fn remove_at<T>(list: &mut Vec<T>, positions: &[usize]) {
    if let &[only] = positions {
        list.remove(only);
        return;
    }
    let mut doomed = positions.iter().copied().peekable();
    let mut position = 0..;
    list.retain(|_| doomed.next_if_eq(&position.next().unwrap_or_default()).is_none());
}

pub fn keys(ids: impl IntoIterator<Item = impl AsKey>) -> Vec<Key<'static>> {
    ids.into_iter().map(|id| id.as_key().into_owned()).collect()
}
