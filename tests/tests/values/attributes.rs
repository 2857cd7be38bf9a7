//! Serde's attributes on a state's own fields, and values that once changed on the way.

use crate::*;
use agentflow::{Payload, state::AllFields};
use serde::{Deserializer, Serializer};
use serde_json::{Value, json};

/// Writes a text differently each time, as a cipher does.
mod sealed {
    use super::*;

    pub fn serialize<S: Serializer>(text: &str, to: S) -> Result<S::Ok, S::Error> {
        (fastrand::u64(..), text).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
        Ok(<(u64, String)>::deserialize(from)?.1)
    }
}

fn unwrapped<S: Serializer>(value: &Option<u8>, to: S) -> Result<S::Ok, S::Error> {
    value.expect("`skip_serializing_if` has let `None` through").serialize(to)
}

fn sorted<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    Ok(std::collections::BTreeSet::deserialize(from)?.into_iter().collect())
}

fn shortened<S: Serializer>(text: &str, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(text.get(1..).unwrap_or_default())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Loose {
    Number(u128),
    Known { marker: Marker },
    Text(String),
    Other(Value),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cached {
    counts: HashMap<u8, u8>,
    #[serde(skip)]
    cache: u8,
}

/// Without `PartialEq`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamped {
    #[serde(skip_deserializing)]
    stamp: u8,
}

release!(form {
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "some")]
    pub patch: Option<Option<u8>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "unwrapped", deserialize_with = "some")]
    pub count: Option<u8>,
    #[serde(flatten)]
    pub rest: BTreeMap<String, Option<Value>>,
    #[serde(with = "sealed")]
    pub secret: String,
    #[serde(serialize_with = "shortened")]
    pub lossy: String,
    #[serde(deserialize_with = "sorted")]
    pub sorted: Vec<u8>,
    #[reducer(append)]
    pub loose: Vec<Loose>,
    pub cached: Cached,
    pub stamped: Vec<Stamped>,
    pub sets: Vec<HashSet<u32>>,
    #[serde(skip)]
    pub scratch: u8,
});

#[tokio::test]
async fn a_field_that_is_left_out_stays_apart_from_one_that_is_null() {
    let thread = form::on(&storage()).thread("t");
    for (patch, count) in [(None, None), (Some(None), Some(0)), (Some(Some(1)), None), (None, None)]
    {
        let rest = BTreeMap::from([("a".into(), Some(Value::Null)), ("b".into(), None)]);
        let update = form::Case::update().patch(patch).count(count).rest(rest.clone());
        thread.run(update).await.unwrap();
        let read = state(&thread).await;
        assert_eq!((read.patch, read.count, &read.rest), (patch, count, &rest));
        let json = serde_json::to_value(AllFields(&read)).unwrap();
        assert_eq!(json.get("patch"), patch.map(|it| json!(it)).as_ref());
    }
}

#[tokio::test]
async fn an_untagged_variant_comes_back_or_its_field_is_named() {
    let thread = form::on(&storage()).thread("t");
    let sound = [Loose::Known { marker: Marker }, Loose::Text("a".into()), Loose::Other(json!([]))];
    thread.run(form::Case::update().loose(sound.clone())).await.unwrap();
    for shadowed in [Loose::Number(5), Loose::Other(json!("text"))] {
        let run = thread.run(form::Case::update().loose([shadowed])).await;
        refused(run, ErrorKind::Unstorable, "`loose` cannot be stored: it would be read back as");
    }
    assert_eq!(state(&thread).await.loose, sound);
}

#[tokio::test]
async fn what_serde_would_lose_is_refused_unless_it_is_skipped_on_purpose() {
    let thread = form::on(&storage()).thread("t");
    let run = thread.run(form::Case::update().lossy("abc")).await;
    refused(run, ErrorKind::Unstorable, "`lossy` cannot be stored");
    let run = thread.run(form::Case::update().stamped([0, 7].map(|stamp| Stamped { stamp }))).await;
    refused(run, ErrorKind::Unstorable, "`stamped` cannot be stored: its `[1].stamp` would be");

    let run = thread.run(form::Case::update().sorted([2, 1])).await;
    refused(run, ErrorKind::Unstorable, "`sorted` cannot be stored");

    let counts: HashMap<_, _> = (0..50).zip(0..).collect();
    let update = form::Case::update().cached(Cached { counts: counts.clone(), cache: 1 });
    thread.run(update.stamped([Stamped { stamp: 0 }])).await.unwrap();
    assert_eq!(state(&thread).await.cached, Cached { counts, cache: 0 });
}

#[tokio::test]
async fn no_value_has_the_whole_state_stored_again_at_each_call() {
    let storage = storage();
    let thread = form::on(&storage).thread("t");
    let update = form::Case::update().secret("x".repeat(50_000)).patch(Some(None));
    let update = update.sets([(0..99).collect()]).rest([("a".into(), Some(Value::Null))]);
    thread.run(update.loose([Loose::Known { marker: Marker }])).await.unwrap();
    for _ in 0..20 {
        thread.run(form::Case::update()).await.unwrap();
    }
    assert_eq!(records(&storage).iter().filter(|&&size| size > 1000).count(), 1);
    assert_eq!(state(&thread).await.secret.len(), 50_000);
}

#[test]
fn a_kept_state_forgets_only_what_is_never_stored() {
    use agentflow::state::Durable;
    let mut state = form::Case { scratch: 1, count: Some(2), ..Default::default() };
    state.reset_unstored();
    assert_eq!((state.scratch, state.count), (0, Some(2)));
    assert!(form::Case::stored_fields().all(|field| field.name != "scratch"));
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Patch {
    #[serde(default, deserialize_with = "some")]
    age: Option<Option<u8>>,
}

#[test]
fn a_payload_keeps_its_options_and_shows_as_plain_json() {
    let value = (Some(None::<u8>), Some(Value::Null), u128::MAX, i128::MIN, 5_u128);
    let payload = Payload::new(&value).unwrap();
    assert_eq!(payload.decode(), Ok(value.clone()));
    assert_eq!(serde_json::to_string(&payload).unwrap(), serde_json::to_string(&value).unwrap());
    let patch = Patch { age: Some(None) };
    assert_eq!(Payload::new(&patch).unwrap().decode(), Ok(patch));
}

#[test]
fn floats_in_an_update_survive_json() {
    #[derive(State, Default)]
    struct Measures {
        floats: Vec<f64>,
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let floats = (0..2000).map(|_| f64::from_bits(rng.u64(..))).filter(|it| it.is_finite());
    let update = MeasuresUpdate::default().floats(floats);
    let json = serde_json::to_string(&update).unwrap();
    assert!(serde_json::from_str::<MeasuresUpdate>(&json).unwrap() == update);
}

type Given = (Option<Option<u8>>, Option<Value>);

#[derive(State, Default)]
struct Inbox {
    given: Vec<Given>,
}

async fn listen(_: &Inbox, cx: &Ctx) -> Result<InboxUpdate> {
    Ok(Inbox::update().given([cx.interrupt("answer", "?").await?, cx.wait_for("signal").await?]))
}

async fn delegate(_: &Inbox, cx: &Ctx) -> Result<InboxUpdate> {
    let child = cx.subgraph("child", Listening::new(), Inbox::default()).await?;
    Ok(Inbox::update().given(child.given))
}

graph! { Listening<Inbox> { START -> listen -> END; } }
graph! { Delegating<Inbox> { START -> delegate -> END; } }

#[tokio::test]
async fn answers_and_signals_keep_their_options() {
    let given: Given = (Some(None), Some(Value::Null));
    let thread = Delegating::new().checkpointer(Memory::new()).thread("t");
    let pause = thread.run(Inbox::update()).await.unwrap().paused().unwrap();
    thread.signal("signal", &given).await.unwrap();
    thread.answer(&pause.questions[0].id, &given).await.unwrap();
    assert_eq!(state(&thread).await.given, [given.clone(), given]);
}
