//! A value comes back as it went in, or is never committed.

use crate::*;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Chain {
    #[default]
    End,
    Link(Box<Chain>),
}

fn chain(depth: usize) -> Chain {
    (0..depth).fold(Chain::End, |rest, _| Chain::Link(Box::new(rest)))
}

/// Writes a number and reads a text.
#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Lopsided(String);

impl Serialize for Lopsided {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u8(1)
    }
}

mod dotted {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(parts: &[String], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&parts.iter().map(|part| format!("{part}.")).collect::<String>())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
        Ok(String::deserialize(from)?.split_terminator('.').map(str::to_owned).collect())
    }
}

#[derive(State, Clone, Debug, Default, Serialize, Deserialize)]
struct Odd {
    float: f64,
    text: String,
    big: (u128, i128),
    maybe: Option<u8>,
    json: serde_json::Value,
    #[reducer(merge(append))]
    by_pair: BTreeMap<(u8, bool), Vec<u8>>,
    #[reducer(append)]
    #[serde(with = "dotted")]
    path: Vec<String>,
    #[reducer(append)]
    #[serde(skip)]
    secrets: Vec<String>,
    chain: Chain,
    #[reducer(append)]
    lopsided: Vec<Lopsided>,
}

async fn write(state: &Odd, _: &Ctx) -> Result<OddUpdate> {
    Ok(match &*state.text {
        "lopsided" => Odd::update().lopsided([Lopsided(String::new())]),
        "deep" => Odd::update().chain(chain(129)),
        "deeper" => Odd::update().chain(chain(5000)),
        _ => Odd::update().maybe(None).by_pair([((1, true), vec![2])]).path(["b".to_owned()]),
    })
}

graph! { Writes<Odd> { START -> write -> END; } }

#[tokio::test]
async fn awkward_values_and_serde_attributes_hold_for_effects_as_for_whole_states() {
    let storage = agentflow::testing::Faulty::new(Memory::new());
    let thread = Writes::new().checkpointer(storage.clone()).thread("t");
    let json = serde_json::json!({ "null": null, "list": [], "map": {} });
    let input = OddUpdate::default()
        .float(f64::NAN)
        .text("a\0b")
        .big((u128::MAX, i128::MIN))
        .maybe(Some(1))
        .json(json)
        .by_pair([((1, true), vec![1])])
        .path(["a".to_owned()])
        .secrets(["hunter2".to_owned()])
        .chain(chain(128));
    for _ in ["as a whole state", "as effects"] {
        let live = Odd { secrets: vec![], ..done(thread.run(input.clone()).await) };
        assert_eq!(format!("{:?}", now(&thread).await.state), format!("{live:?}"));
    }
    assert_eq!(now(&thread).await.state.path, ["a", "b", "a", "b"]);
    let mut records = storage.calls().into_iter().filter_map(|call| call.entry);
    assert!(records.all(|record| !String::from_utf8_lossy(&record.bytes).contains("hunter2")));
}

#[tokio::test]
async fn what_could_not_be_read_back_fails_the_step_and_names_the_field() {
    for (what, words) in [
        ("lopsided", "node `write`: `lopsided` cannot be stored: it could not be read back"),
        ("deep", "node `write`: `chain` cannot be stored: it nests more than 128 levels deep"),
        ("deeper", "node `write`: `chain` cannot be stored: it nests more than 128 levels deep"),
    ] {
        let thread = Writes::new().checkpointer(Memory::new()).thread("t");
        refused(thread.run(Odd::update().text(what)).await, ErrorKind::Unstorable, words);
        assert_eq!(now(&thread).await.step, 0);
    }
}

#[tokio::test]
async fn a_step_past_the_size_limit_is_refused_and_the_thread_goes_on() {
    let thread = Writes::new().checkpointer(Memory::new()).thread("t");
    let huge = "x".repeat(agentflow::checkpoint::MAX_RECORD_BYTES / 2);
    refused(
        thread.run(Odd::update().text(huge)).await,
        ErrorKind::Unstorable,
        "the limit is 256 MiB",
    );
    assert_eq!(done(thread.run(Odd::update()).await).path, ["b"]);
}

async fn take(_: &Odd, _: &Lopsided, _: &Ctx) -> Result<Update![Odd: path]> {
    Ok(Odd::update())
}

async fn record(_: &Odd, cx: &Ctx) -> Result<OddUpdate> {
    cx.once("effect", async { Ok(Lopsided(String::new())) }).await?;
    Ok(Odd::update())
}

graph! {
    Elsewhere<Odd> {
        START -> match &*state.text {
            "item" => take(Lopsided(String::new())),
            "effect" => record,
            _ => write,
        };
        take(Lopsided) -> END;
        record -> END;
        #[memo]
        write -> END;
    }
}

#[tokio::test]
async fn nor_is_an_item_an_effect_or_a_memo_stored_that_could_not_be_read_back() {
    for (what, words) in [
        ("item", "an item for `take` cannot be stored"),
        ("effect", "the result of \"effect\" cannot be stored"),
        ("lopsided", "its update cannot be stored"),
    ] {
        let thread = Elsewhere::new().checkpointer(Memory::new()).thread("t");
        refused(thread.run(Odd::update().text(what)).await, ErrorKind::Unstorable, words);
    }
}
