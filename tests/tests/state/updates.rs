use agentflow::{Payload, prelude::*};
use std::{collections::BTreeMap, sync::Mutex};

#[derive(State, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Research {
    topic: String,
    #[serde(alias = "best")]
    best_source: Option<String>,
    #[reducer(append)]
    notes: Vec<String>,
    #[reducer(sum)]
    tokens: u64,
    #[serde(skip)]
    scratch: u8,
}

#[test]
fn an_unset_field_is_not_written_and_none_is_a_write() {
    let mut state =
        Research { topic: "tides".into(), best_source: Some("x".into()), ..Research::default() };
    state.apply(Research::update().best_source(None)).unwrap();
    assert_eq!((state.topic.as_str(), state.best_source), ("tides", None));
}

#[test]
fn a_narrowed_update_reads_and_assigns_like_a_plain_one() {
    fn spend() -> Update![Research: tokens, notes] {
        let mut update = Research::update().notes(["a".to_owned()]);
        update.tokens = Some(3);
        update
    }
    let narrow: Update![Research: notes, tokens] = spend();
    let tokens: Option<u64> = narrow.tokens;
    assert_eq!(tokens, Some(3));
    let plain = ResearchUpdate { tokens, ..ResearchUpdate::default() };
    assert_eq!(narrow.widen(), plain.notes(["a".to_owned()]));
}

#[test]
fn debug_shows_what_is_written() {
    let update = ResearchUpdate::default().tokens(3).replace_notes([]);
    assert_eq!(format!("{update:?}"), "ResearchUpdate { replace_notes: [], tokens: 3 }");
}

#[test]
fn an_update_serializes_as_a_map_of_its_writes() {
    let update = ResearchUpdate::default().best_source(None).tokens(3);
    let payload = Payload::new(&update.clone().scratch(1)).unwrap();
    assert_eq!(format!("{payload:?}"), r#"{"bestSource": null, "tokens": 3}"#);
    assert_eq!(payload.decode::<ResearchUpdate>().unwrap(), update);
}

#[test]
fn reading_an_update_names_the_field_that_is_wrong() {
    let read = |name: &str| {
        Payload::new(&BTreeMap::from([(name, "x")])).unwrap().decode::<ResearchUpdate>()
    };
    assert_eq!(read("best").unwrap().best_source, Some(Some("x".to_owned())));
    assert_eq!(read("topik").unwrap_err().to_string(), "unknown field `topik`");
    assert!(read("tokens").unwrap_err().to_string().starts_with("field `tokens`: "));
}

#[derive(State)]
struct Search<T: Ord, const N: usize = 2>
where
    T: Copy,
{
    #[reducer(append)]
    hits: Vec<T>,
    #[reducer(max(from_default))]
    best: T,
    pair: [T; N],
    again: Option<Box<Self>>,
}

#[test]
fn a_state_may_be_generic() {
    fn found<T: Ord + Copy + Send + Sync + 'static>(hit: T) -> Update![Search<T>: hits, best] {
        Search::update().hits([hit]).best(hit)
    }
    let mut state = Search { hits: vec![], best: 1, pair: [0, 0], again: None };
    state.apply(found(7).widen().pair([1, 2])).unwrap();
    assert_eq!(
        (state.hits, state.best, state.pair, state.again.is_none()),
        (vec![7], 7, [1, 2], true)
    );
}

#[test]
fn a_state_needs_no_serde_clone_debug_or_default() {
    struct Opaque(Mutex<u8>);
    #[derive(State)]
    struct Bare {
        #[reducer(merge(append))]
        handles: BTreeMap<u8, Vec<Opaque>>,
    }
    #[derive(State)]
    struct Empty;
    Empty.apply(Empty::update()).unwrap();

    let mut state = Bare { handles: BTreeMap::new() };
    state.apply(Bare::update().handles([(1, vec![Opaque(Mutex::new(4))])])).unwrap();
    assert_eq!(*state.handles[&1][0].0.lock().unwrap(), 4);
}

#[test]
fn states_with_serde_are_durable() {
    #[derive(State, Default, Serialize, Deserialize)]
    struct Tree<T> {
        #[reducer(merge(append))]
        leaves: BTreeMap<u8, Vec<T>>,
        #[reducer(append)]
        branches: Vec<Self>,
    }
    fn version<S: agentflow::state::Durable>() -> u32 {
        S::VERSION
    }
    assert_eq!((version::<Research>(), version::<Tree<String>>()), (1, 1));
}

#[derive(State, Default)]
struct Borrowing {
    name: &'static str,
    #[reducer(merge(sum))]
    counts: BTreeMap<&'static str, u8>,
}

async fn count(_: &Borrowing, word: &&'static str, _: &Ctx) -> Result<Update![Borrowing: counts]> {
    Ok(Borrowing::update().counts([(*word, 1)]))
}

graph! { Counting<Borrowing> { START -> [count(state.name), count("a")]; count(&'static str) -> END; } }

#[tokio::test]
async fn fields_and_items_may_be_static_references_in_memory() {
    let done = Counting::new().run(Borrowing { name: "a", ..Borrowing::default() }).await.unwrap();
    assert_eq!(done.counts["a"], 2);
}

#[derive(State, Default, Debug, PartialEq)]
struct Lenient {
    #[reducer(append)]
    names: Vec<String>,
    #[reducer(union)]
    pairs: std::collections::BTreeSet<(u8, u8)>,
    #[reducer(append)]
    bytes: Vec<u8>,
    text: Option<String>,
    count: Option<u8>,
    nested: Option<Option<u8>>,
}

#[test]
fn pushes_add_up_and_an_option_takes_its_value_bare() {
    let update =
        Lenient::update().names(["a".into()]).push_names("b").push_names(String::from("c"));
    let update = update.push_pairs((1, 2)).push_bytes(3).text("x").count(4).nested(None);
    let mut state = Lenient::default();
    state.apply(update).unwrap();
    assert_eq!(
        (state.names.concat(), state.pairs.len(), &state.bytes),
        ("abc".into(), 1, &vec![3])
    );
    assert_eq!((state.text.as_deref(), state.count), (Some("x"), Some(4)));
    state.apply(Lenient::update().text(Some("y".into())).count(Some(5)).count(None)).unwrap();
    assert_eq!((state.text.as_deref(), state.count), (Some("y"), None));
}

#[derive(State, Default)]
struct Boxes {
    one: Option<Box<dyn ToString + Send + Sync>>,
    #[reducer(append)]
    many: Vec<Box<dyn ToString + Send + Sync>>,
}

#[test]
fn a_box_still_becomes_a_trait_object() {
    let mut state = Boxes::default();
    state.apply(Boxes::update().one(Some(Box::new(1))).push_many(Box::new(2))).unwrap();
    assert_eq!(state.one.unwrap().to_string() + &state.many[0].to_string(), "12");
}
