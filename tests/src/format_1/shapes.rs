//! A graph whose state, effect and question hold values of many shapes.

use crate::Probe;
use agentflow::prelude::*;
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::CString,
    net::Ipv4Addr,
    time::{Duration, SystemTime},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum External {
    Unit,
    Newtype(u8),
    Tuple(i8, char),
    Struct { side: f32 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Internal {
    Point,
    Circle { radius: f64, label: Option<String> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
enum Adjacent {
    Pair(u8, u8),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u32),
    Text(String),
    Range { from: u8, to: u8 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Marker;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cents(i64);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Customer {
    full_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nick_name: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sample {
    whole: (u64, i64, u128, i128),
    floats: Vec<f64>,
    text: String,
    bytes: CString,
    options: Vec<Option<Option<u8>>>,
    empty: ((), Marker, Vec<u8>, Option<Vec<u8>>),
    cents: Cents,
    external: Vec<External>,
    internal: Vec<Internal>,
    adjacent: Adjacent,
    untagged: Vec<Untagged>,
    customer: Customer,
    grid: BTreeMap<(i8, i8), bool>,
    json: Option<Value>,
    times: (Duration, SystemTime),
    address: Ipv4Addr,
}

fn sample() -> Sample {
    let rest = [("floor".to_owned(), 3)].into();
    Sample {
        whole: (u64::MAX, i64::MIN, u128::MAX, i128::MIN),
        floats: vec![0.1, -0.0, 2.0, f64::NAN, f64::NEG_INFINITY, f64::MIN_POSITIVE],
        text: "nul \0, \"Основы\"\n🌊".to_owned(),
        bytes: c"\xff\x01".to_owned(),
        options: vec![None, Some(Some(3))],
        empty: ((), Marker, Vec::new(), Some(Vec::new())),
        cents: Cents(-250),
        external: vec![
            External::Unit,
            External::Newtype(1),
            External::Tuple(-1, 'é'),
            External::Struct { side: 0.1 },
        ],
        internal: vec![Internal::Point, Internal::Circle { radius: 1.5, label: None }],
        adjacent: Adjacent::Pair(1, 2),
        untagged: vec![
            Untagged::Number(7),
            Untagged::Text("7".to_owned()),
            Untagged::Range { from: 1, to: 7 },
        ],
        customer: Customer { full_name: "Ada".to_owned(), nick_name: None, rest },
        grid: [((-1, 0), true), ((2, 3), false)].into(),
        json: Some(json!([null, 1, 1.0, {"deep": [[], {}]}])),
        times: (Duration::new(1, 5), SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 9)),
        address: Ipv4Addr::LOCALHOST,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Line {
    sku: String,
    count: u32,
}

fn line(sku: &str, count: u32) -> Line {
    Line { sku: sku.to_owned(), count }
}

#[derive(State, Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shapes {
    sample: Option<Sample>,
    #[serde(rename = "story")]
    #[reducer(append)]
    text: String,
    #[reducer(union)]
    tags: BTreeSet<String>,
    #[reducer(merge(sum))]
    totals: BTreeMap<u8, u128>,
    #[reducer(merge(append))]
    lists: BTreeMap<(u8, u8), Vec<u8>>,
    #[reducer(upsert(key = sku))]
    lines: Vec<Line>,
    #[reducer(max)]
    peak: Option<i32>,
    /// Whether the sample, and the one that an effect recorded, were as they went in.
    pub intact: bool,
}

async fn fill(_: &Shapes, _: &Ctx<Probe>) -> Result<ShapesUpdate> {
    let update = Shapes::update().sample(sample()).text("high ").tags(["b".to_owned()]);
    let update = update.totals([(1, 50), (2, u128::MAX)]).lists([((0, 1), vec![1])]);
    Ok(update.lines([line("gone", 1), line("tea", 1)]).peak(-5))
}

async fn change(_: &Shapes, _: &Ctx<Probe>) -> Result<ShapesUpdate> {
    let update = Shapes::update().text("tide").tags(["a".to_owned(), "b".to_owned()]);
    let update = update.totals([(1, 50)]).lists([((0, 1), vec![2])]).peak(-9);
    Ok(update.remove_lines(["gone"]).lines([line("tea", 3), line("cup", 1)]))
}

async fn show(state: &Shapes, cx: &Ctx<Probe>) -> Result<ShapesUpdate> {
    let recorded = cx.once("draw", async { cx.deps().run("draw").map(|()| sample()) }).await?;
    // The answer holds only if this payload still has the fingerprint that it was stored with.
    let liked: bool = cx.interrupt("like", &(&state.sample, HashSet::from([1, 2, 3]))).await?;
    // As text, since NaN equals nothing.
    let is_whole = |it: &Sample| format!("{it:?}") == format!("{:?}", sample());
    let intact = is_whole(&recorded) && state.sample.as_ref().is_some_and(is_whole);
    Ok(Shapes::update().intact(liked && intact))
}

graph! { pub Gallery<Shapes, Probe> { START -> fill -> change -> show -> END; } }
