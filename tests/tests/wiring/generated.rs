//! The types, the topology and the drawing that a graph comes with.

use crate::*;
use agentflow::{
    checkpoint::Memory,
    graph::{Edge, Node},
};
use serde::de::IntoDeserializer;
use std::time::Instant;

graph! {
    Child<Trail> { START -> a -> END; }
}

graph! {
    Parent<Trail> {
        START -> fork;
        /// Splits the work.
        #[spawn] #[memo] #[alias(split)]
        fork -> [r#loop, for url in &state.urls { if !url.starts_with("<\"#|`") { fetch(url.clone()) } }];
        #[subgraph(Child, Parent)]
        r#loop = a -> end;
        fetch(String) -> end;
        #[join] #[subgraph(Child)]
        end = meet -> match state.urls.len() { 0..=2 => END, _ => fork };
    }
}

#[test]
fn a_node_is_shown_and_stored_by_its_name() {
    assert_eq!(
        Vec::from_iter(ParentNode::ALL.iter().map(ToString::to_string)),
        ["fork", "loop", "fetch", "end"]
    );
    let read = |name: &str| {
        ParentNode::deserialize(name.into_deserializer())
            .map_err(|error: serde::de::value::Error| error.to_string())
    };
    assert_eq!(read("loop"), Ok(ParentNode::Loop));
    assert_eq!(read("split"), Ok(ParentNode::Fork));
    assert_eq!(read("lop").unwrap_err(), "`Parent` has no node named `lop`");
    let stored = std::fmt::from_fn(|text| ParentNode::Loop.serialize(text));
    assert_eq!(stored.to_string(), "loop");
}

#[test]
fn the_topology_holds_what_was_declared() {
    let [fork, again, fetch, end] = Parent::topology().nodes else { panic!("not four nodes") };
    assert_eq!(Parent::topology().start, [Edge { to: Some(0), condition: None }]);
    assert_eq!((fork.docs, fork.aliases), (&[" Splits the work."][..], &["split"][..]));
    assert_eq!([fork.spawn, fork.memo, again.spawn, again.memo], [true, true, false, false]);
    assert_eq!([fork.takes_item, fetch.takes_item], [false, true]);
    assert_eq!([fork.feeders, end.feeders], [None, Some(&[0b0111][..])]);
    assert_eq!(end.edges[0], Edge { to: None, condition: Some("0..=2") });
    assert_eq!(
        Vec::from_iter(again.subgraphs.iter().map(|child| child().name)),
        ["Child", "Parent"]
    );
}

#[test]
fn the_drawing_shows_each_graph_once_and_keeps_text_as_text() {
    insta::assert_snapshot!(Parent::mermaid());
}

#[tokio::test]
async fn a_graph_that_names_itself_runs_on_a_thread() {
    let app = Parent::new().checkpointer(Memory::new());
    let thread = app.thread("t");
    let input = Trail::update().urls(["x".to_owned()]);
    let paused = thread.run(input).pause_before([ParentNode::Fetch]).await.unwrap();
    assert!(matches!(paused, Outcome::Paused(_)));
    let Outcome::Done(done) = thread.resume().await.unwrap() else { panic!("paused again") };
    assert_eq!(done.steps(), "fork | a x | meet");
}

#[tokio::test]
async fn a_state_and_an_item_without_serde_run_in_memory() {
    struct Opaque(Instant);

    #[derive(State)]
    struct Clock {
        started: Instant,
        seen: Option<Opaque>,
    }

    async fn look(_: &Clock, item: &Opaque, _: &Ctx) -> Result<ClockUpdate> {
        Ok(Clock::update().seen(Some(Opaque(item.0))))
    }

    graph! { Flow<Clock> { START -> look(Opaque(state.started)); look(Opaque) -> END; } }
    graph! { Outer<Trail> { START -> a; #[subgraph(Flow)] a -> END; } }

    let done = Flow::new().run(Clock { started: Instant::now(), seen: None }).await.unwrap();
    assert_eq!(done.seen.unwrap().0, done.started);
    let outer = Outer::new().checkpointer(Memory::new());
    assert!(matches!(outer.thread("t").run(Trail::update()).await, Ok(Outcome::Done(_))));
}
