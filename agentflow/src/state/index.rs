//! Finds a list's items by key, for `upsert` and `union`.
//!
//! A run that searches a long list often makes an index of it. That stays true until the run ends,
//! since nothing but the fold changes the state.

use smallvec::SmallVec;
use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash},
};

/// Up to this length, searching a list costs less than hashing a key.
const SHORT: usize = 32;

/// About how many searches of a list cost as much as indexing it.
const SEARCHES: usize = 48;

pub type Positions = SmallVec<[usize; 16]>;

/// The indexes of a state's lists, by field.
#[derive(Default)]
pub struct Indexes {
    fields: Vec<Index>,
    /// The field that is being folded, unless the fold is inside one of its entries.
    pub(super) open: Option<usize>,
}

impl Indexes {
    /// The field's items have moved, or were replaced.
    #[inline]
    pub(super) fn forget(&mut self, field: usize) {
        if let Some(index) = self.fields.get_mut(field) {
            *index = Index::default();
        }
    }

    /// Where each item goes in the list that is being folded: onto the first with its key, or past
    /// the end. The caller must put the new ones there.
    pub(super) fn place<T, K: Hash + Eq>(
        &mut self,
        list: &[T],
        items: &[T],
        key: impl Fn(&T) -> &K,
    ) -> Positions {
        let Some(field) = self.open else { return Index::default().place(list, items, key) };
        if self.fields.len() <= field {
            self.fields.resize_with(field + 1, Index::default);
        }
        self.fields[field].place(list, items, key)
    }
}

#[derive(Default)]
struct Index {
    searches: usize,
    /// From a hash to the first item whose key has it.
    firsts: Option<HashMap<u64, usize>>,
}

impl Index {
    fn place<T, K: Hash + Eq>(
        &mut self,
        list: &[T],
        items: &[T],
        key: impl Fn(&T) -> &K,
    ) -> Positions {
        let most = list.len() + items.len();
        self.searches += items.len();
        if self.firsts.is_none() && self.searches > SEARCHES && most > SHORT {
            let firsts = self.firsts.insert(HashMap::with_capacity(most));
            for (position, old) in list.iter().enumerate() {
                first_like(firsts, key(old), position);
            }
        }
        let mut added: SmallVec<[&K; 16]> = SmallVec::new();
        let positions = items.iter().map(|item| {
            let (wanted, end) = (key(item), list.len() + added.len());
            let key_at = |at: usize| list.get(at).map_or_else(|| added[at - list.len()], &key);
            let position = match self.firsts.as_mut().map(|it| first_like(it, wanted, end)) {
                Some(first) if first == end || key_at(first) == wanted => first,
                // There is no index, or another key has the same hash.
                _ => (0..end).find(|&at| key_at(at) == wanted).unwrap_or(end),
            };
            if position == end {
                added.push(wanted);
            }
            position
        });
        positions.collect()
    }
}

/// The first position with this key's hash, which is `next` if there was none.
fn first_like(firsts: &mut HashMap<u64, usize>, key: &impl Hash, next: usize) -> usize {
    let hash = firsts.hasher().hash_one(key);
    *firsts.entry(hash).or_insert(next)
}
