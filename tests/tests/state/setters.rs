//! Setters that are chained on one update do what one update for each would do.

use agentflow::{Payload, prelude::*};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Doc {
    id: u8,
    body: u8,
}

type Counts = BTreeMap<u8, u32>;

/// Has no serde of its own.
#[derive(Clone, Debug, Default, PartialEq)]
struct Level(u64);

mod level {
    use super::*;

    pub fn serialize<S: serde::Serializer>(level: &Level, to: S) -> Result<S::Ok, S::Error> {
        level.0.serialize(to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Level, D::Error> {
        u64::deserialize(from).map(Level)
    }
}

#[derive(State, Clone, Debug, Default, PartialEq, Serialize)]
struct Tally {
    #[reducer(sum)]
    tokens: u8,
    #[reducer(last)]
    last: u8,
    #[reducer(min)]
    least: Option<u8>,
    #[reducer(max)]
    most: u8,
    #[reducer(append)]
    text: String,
    #[reducer(union)]
    distinct: Vec<u8>,
    #[reducer(union)]
    set: BTreeSet<u8>,
    #[reducer(upsert(key = id))]
    docs: Vec<Doc>,
    #[reducer(merge)]
    later: HashMap<u8, u8>,
    #[reducer(merge(sum))]
    words: HashMap<String, u8>,
    #[reducer(merge(sum))]
    aliased: Counts,
    #[reducer(merge(merge(append)))]
    nested: BTreeMap<u8, BTreeMap<u8, Vec<u8>>>,
    #[reducer(with = mix, update = u8)]
    mixed: u64,
    #[reducer(merge(with = mix))]
    mixes: BTreeMap<u8, u64>,
    #[reducer(with = raise)]
    #[serde(with = "level")]
    level: Level,
}

/// It matters in what order, and in what groups, values are mixed in.
fn mix(held: &mut u64, more: impl Into<u64>) {
    *held = held.wrapping_mul(31).wrapping_add(more.into().wrapping_mul(7));
}

fn raise(level: &mut Level, by: Level) {
    mix(&mut level.0, by.0);
}

fn folded(update: TallyUpdate) -> Result<Tally, String> {
    let mut state = Tally::default();
    state.apply(update).map(|()| state).map_err(|error| error.to_string())
}

#[test]
fn a_second_call_and_a_key_given_twice_fold() {
    let words = "to be or not to be".split(' ').map(|word| (word.to_owned(), 1));
    let state = folded(Tally::update().tokens(3).tokens(4).words(words)).unwrap();
    assert_eq!((state.tokens, state.words["be"], state.words["or"]), (7, 2, 1));

    let state = folded(Tally::update().mixes([(1, 2), (1, 3), (2, 4), (1, 5)])).unwrap();
    assert_eq!(state.mixes, [(1, (2 * 31 + 3 * 7) * 31 + 5 * 7), (2, 4)].into());
    let twice = [("a".to_owned(), 2), ("a".to_owned(), 3)];
    assert_eq!(folded(Tally::update().replace_words(twice)).unwrap().words["a"], 5);
}

#[test]
fn removals_add_up() {
    let mut state = folded(Tally::update().docs((1..4).map(|id| Doc { id, body: 0 }))).unwrap();
    state.apply(Tally::update().remove_docs([1]).remove_docs([3])).unwrap();
    assert_eq!(state.docs, [Doc { id: 2, body: 0 }]);
}

#[test]
fn a_sum_that_overflows_within_an_update_fails_its_fold() {
    let update = TallyUpdate::default().tokens(200).tokens(100);
    assert_eq!(folded(update.clone()), Err("the sum in `tokens` overflowed".into()));
    assert_eq!(folded(update.replace_tokens(1)).unwrap().tokens, 1);
    let words = std::iter::repeat_n(("a".to_owned(), 1), 256);
    assert_eq!(folded(Tally::update().words(words)), Err("the sum in `words` overflowed".into()));
}

fn set_one(update: TallyUpdate, seed: u64) -> TallyUpdate {
    let mut rng = Rng::with_seed(seed);
    let (key, byte) = (rng.u8(..3), rng.u8(..6));
    match rng.u8(..21) {
        0 => update.tokens(byte),
        1 => update.last(byte),
        2 => update.least((key > 0).then_some(byte)),
        3 => update.most(byte),
        4 => update.text(byte.to_string()),
        5 => update.distinct([byte, key]),
        6 => update.set([byte]).push_set(key),
        7 => update.docs([Doc { id: key, body: byte }]),
        8 => update.later([(key, byte)]),
        9 => update.words([(key.to_string(), byte)]),
        10 => update.aliased([(key, byte.into())]),
        11 => update.nested([(key, [(byte % 2, vec![byte])].into())]),
        12 | 13 => update.mixed(byte),
        14 | 15 => update.mixes([(key, byte.into()), (byte % 3, 9)]),
        16 => update.level(Level(byte.into())),
        17 => update.replace_tokens(byte).replace_text("anew"),
        18 => update.replace_mixed(byte.into()),
        19 => update.replace_mixes([(key, 1), (key, 2)]),
        _ => update.remove_docs([key]).replace_docs([Doc { id: key, body: 9 }]),
    }
}

#[test]
fn chained_setters_agree_with_one_update_for_each() {
    let mut state = Tally::default();
    for seed in 0..300 {
        state.apply(Tally::update().replace_tokens(0).replace_words([])).unwrap();
        let (mut singly, mut chained) = (state.clone(), TallyUpdate::default());
        for call in 0..40 {
            singly.apply(set_one(Tally::update(), seed * 40 + call)).unwrap();
            chained = set_one(chained, seed * 40 + call);
        }
        // As an update is when its task's siblings pause.
        state.apply(Payload::new(&chained).unwrap().decode().unwrap()).unwrap();
        assert_eq!(state, singly, "seed {seed}");
    }
}
