//! A run indexes the lists that it searches often, and `apply` on one item never does.

use agentflow::{checkpoint::Memory, prelude::*};
use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
};

/// Many of these share a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Clashing(u8);

impl Hash for Clashing {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u8(self.0 / 4);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    id: u8,
    version: u32,
}

#[derive(State, Debug, Default, PartialEq)]
struct Lists {
    #[reducer(upsert(key = id))]
    items: Vec<Item>,
    #[reducer(union)]
    distinct: Vec<Clashing>,
    #[reducer(merge(union))]
    nested: BTreeMap<bool, Vec<u8>>,
}

const STEPS: u64 = 1500;

/// One step's update, in parts of one item each.
fn parts(step: u64) -> Vec<ListsUpdate> {
    let mut random = fastrand::Rng::with_seed(step);
    let mut item = || Item { id: random.u8(..), version: random.u32(..) };
    let mut parts = Vec::new();
    match step % 400 {
        150 => parts.push(Lists::update().remove_items([item().id, item().id, item().id])),
        // With repeated keys, of which the first is the one to find.
        300 => parts.push(
            Lists::update()
                .replace_items((0..100).map(|_| item()))
                .replace_distinct((0..100).map(|_| Clashing(item().id))),
        ),
        _ => {}
    }
    for _ in 0..if step.is_multiple_of(250) { 120 } else { 2 } {
        let update = Lists::update().items([item()]).distinct([Clashing(item().id)]);
        parts.push(update.nested([(step.is_multiple_of(2), vec![item().id])]));
    }
    parts
}

async fn write(_: &Lists, cx: &Ctx) -> Result<ListsUpdate> {
    let mut whole = ListsUpdate::default();
    for part in parts(cx.step()) {
        whole.remove_items = whole.remove_items.or(part.remove_items);
        whole.replace_items = whole.replace_items.or(part.replace_items);
        whole.replace_distinct = whole.replace_distinct.or(part.replace_distinct);
        whole.items.get_or_insert_default().extend(part.items.into_iter().flatten());
        whole.distinct.get_or_insert_default().extend(part.distinct.into_iter().flatten());
        for (key, more) in part.nested.into_iter().flatten() {
            whole.nested.get_or_insert_default().entry(key).or_default().extend(more);
        }
    }
    Ok(whole)
}

graph! {
    Writer<Lists> {
        START -> write;
        #[allow(endless)]
        write -> write;
    }
}

#[tokio::test]
async fn an_index_changes_no_result() {
    let thread = Writer::new().checkpointer(Memory::new()).thread("lists");
    let limit = thread.run(Lists::update()).step_limit(STEPS).await.unwrap_err();
    assert_eq!(limit.kind(), ErrorKind::StepLimit);
    let mut expected = Lists::default();
    for step in 1..=STEPS {
        parts(step).into_iter().for_each(|part| expected.apply(part).unwrap());
        if step.is_multiple_of(20) {
            assert_eq!(thread.at(step).await.unwrap().unwrap().state, expected, "step {step}");
        }
    }
}
