use agentflow::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Doc {
    id: u32,
    text: String,
}

fn doc(id: u32, text: &str) -> Doc {
    Doc { id, text: text.to_owned() }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cell {
    at: (u8, u8),
}

type Lowest = Option<u32>;

#[derive(State, Default)]
struct Everything {
    #[reducer(last)]
    last: u8,
    #[reducer(append)]
    queue: VecDeque<u8>,
    #[reducer(append)]
    text: String,
    #[reducer(union)]
    set: BTreeSet<u8>,
    #[reducer(union)]
    distinct: Vec<u8>,
    #[reducer(sum)]
    small: u8,
    #[reducer(min)]
    lowest: Lowest,
    #[reducer(max(from_default))]
    highest: f64,
    #[reducer(merge)]
    later: HashMap<u8, u8>,
    #[reducer(merge(sum))]
    hits: BTreeMap<String, u8>,
    #[reducer(merge(merge(union)))]
    deep: BTreeMap<u8, HashMap<u8, Vec<u8>>>,
    #[reducer(merge(with = longest))]
    names: BTreeMap<u8, String>,
    #[reducer(upsert(key = id))]
    docs: Vec<Doc>,
    #[reducer(upsert(key = at: (u8, u8)))]
    cells: Vec<Cell>,
    #[reducer(with = withdraw, update = u32)]
    balance: i64,
}

fn longest(held: &mut String, new: String) {
    if new.len() > held.len() {
        *held = new;
    }
}

fn withdraw(balance: &mut i64, amount: u32) -> Result<()> {
    if i64::from(amount) > *balance {
        return Err("not enough money".into());
    }
    *balance -= i64::from(amount);
    Ok(())
}

fn folded(updates: impl IntoIterator<Item = EverythingUpdate>) -> Everything {
    let mut state = Everything::default();
    updates.into_iter().for_each(|update| state.apply(update).unwrap());
    state
}

#[test]
fn collections_grow() {
    let state = folded([
        Everything::update().last(1).queue([1]).text("a").set([2, 1]).distinct([2, 1, 2]),
        Everything::update().last(2).queue([1]).text("b").set([2, 3]).distinct([3, 1]),
    ]);
    assert_eq!((state.last, state.text.as_str()), (2, "ab"));
    assert_eq!(state.queue, [1, 1]);
    assert_eq!(state.set, [1, 2, 3].into());
    assert_eq!(state.distinct, [2, 1, 3]);
}

#[test]
fn a_large_union_keeps_first_occurrences_in_order() {
    let state = folded([
        Everything::update().distinct([7]),
        Everything::update().distinct((0..40).map(|n| n % 10)),
    ]);
    assert_eq!(state.distinct, [7, 0, 1, 2, 3, 4, 5, 6, 8, 9]);
}

#[test]
fn none_and_nan_are_no_value_to_min_and_max() {
    let state = folded([
        Everything::update().lowest(Some(5)).replace_highest(f64::NAN).highest(-1.0),
        Everything::update().lowest(None).highest(f64::NAN),
        Everything::update().lowest(Some(9)).highest(-2.0),
    ]);
    assert_eq!((state.lowest, state.highest), (Some(5), -1.0));
}

#[test]
fn merge_folds_colliding_keys() {
    let round = |n: u8, name: &str| {
        Everything::update()
            .later([(1, n), (n + 10, n)])
            .hits([("a".to_owned(), n)])
            .deep([(1, [(2, vec![n, n, 9])].into())])
            .names([(1, name.to_owned())])
    };
    let state = folded([round(1, "longer"), round(2, "short")]);
    assert_eq!(state.later, [(1, 2), (11, 1), (12, 2)].into());
    assert_eq!(state.hits["a"], 3);
    assert_eq!(state.deep[&1][&2], [1, 9, 2]);
    assert_eq!(state.names[&1], "longer");
}

#[test]
fn upsert_replaces_in_place_appends_and_removes() {
    let state = folded([
        Everything::update().docs([doc(1, "a"), doc(2, "b"), doc(1, "c"), doc(3, "d")]),
        Everything::update().docs([doc(2, "e"), doc(1, "f")]).remove_docs([1, 99]),
        Everything::update().cells([Cell { at: (0, 1) }, Cell { at: (1, 1) }]),
        Everything::update().remove_cells([(0, 1)]),
    ]);
    assert_eq!(state.docs, [doc(2, "e"), doc(3, "d"), doc(1, "f")]);
    assert_eq!(state.cells, [Cell { at: (1, 1) }]);
}

#[test]
fn a_large_upsert_agrees_with_one_item_at_a_time() {
    let docs = || (0..100).map(|n| doc(n * 7 % 31, &n.to_string()));
    let first = || Everything::update().docs([doc(30, "old"), doc(77, "kept")]);
    let singly =
        folded([first()].into_iter().chain(docs().map(|it| Everything::update().docs([it]))));
    assert_eq!(folded([first(), Everything::update().docs(docs())]).docs, singly.docs);
}

#[test]
fn a_replacement_applies_before_the_fold() {
    let state =
        folded([Everything::update().small(9), Everything::update().replace_small(100).small(1)]);
    assert_eq!(state.small, 101);
}

#[test]
fn failures_name_the_field() {
    let fails = |update| {
        let mut state =
            folded([Everything::update().small(255).replace_balance(5).docs([doc(1, "")])]);
        state.apply(update).unwrap_err().to_string()
    };
    assert_eq!(fails(Everything::update().small(1)), "the sum in `small` overflowed");
    assert_eq!(
        fails(Everything::update().balance(6)),
        "the reducer of `balance` failed: not enough money"
    );
    assert_eq!(
        fails(Everything::update().remove_docs(["1"])),
        "the reducer of `docs` failed: its keys are numbers, and an id to remove is a text"
    );
}
