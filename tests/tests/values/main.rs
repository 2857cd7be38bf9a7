//! What a node wrote is what every later reader gets, under today's code or another's.

mod attributes;
mod generated;
mod nested_fields;
mod rolling;
mod shapes;

use agentflow::{Thread, checkpoint::Memory, graph::DurableGraph, prelude::*, testing::Faulty};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A state with these fields after these items, and a graph of one node that changes nothing.
#[macro_export]
macro_rules! release {
    ($name:ident $(#[$attr:meta])* { $($fields:tt)* } $($item:item)*) => {
        mod $name {
            use super::*;

            $($item)*

            #[derive(State, Debug, Default, Serialize, Deserialize)]
            $(#[$attr])*
            pub struct Case { $($fields)* }

            async fn idle(_: &Case, _: &Ctx) -> Result<CaseUpdate> {
                Ok(Case::update())
            }

            graph! { pub Idle<Case> { START -> idle -> END; } }

            pub fn on(storage: &Storage) -> agentflow::App<Idle> {
                Idle::new().checkpointer(storage.clone())
            }
        }
    };
}

type Storage = Faulty<Memory>;

fn storage() -> Storage {
    Faulty::new(Memory::new())
}

/// The size of each record that has been written.
fn records(storage: &Storage) -> Vec<usize> {
    storage.calls().into_iter().filter_map(|call| Some(call.entry?.bytes.len())).collect()
}

async fn state<G: DurableGraph>(thread: &Thread<G>) -> G::State {
    thread.snapshot().await.unwrap().unwrap().state
}

#[track_caller]
fn refused<T>(result: Result<T, agentflow::Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("the call succeeded");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

/// `verify` lists the thread "t", which cannot be run either.
async fn strands<G: DurableGraph>(app: agentflow::App<G>, words: &str) {
    let listed = app.verify().await.unwrap().pop().unwrap_or_else(|| panic!("no {words}"));
    refused(Err::<(), _>(listed.error), ErrorKind::Incompatible, words);
    refused(app.thread("t").resume().await, ErrorKind::Incompatible, words);
}

/// The usual way to tell a null from a missing field.
fn some<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}
