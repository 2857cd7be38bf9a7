//! Stored threads meet newer code.

use crate::*;
use agentflow::App;
use std::collections::BTreeMap;

/// A state with these fields, and a graph of one node that changes nothing.
macro_rules! release {
    ($name:ident $(#[$attr:meta])* { $($fields:tt)* }) => {
        mod $name {
            use super::*;

            #[derive(State, Debug, Default, Serialize, Deserialize)]
            $(#[$attr])*
            pub struct Shape { $($fields)* }

            async fn idle(_: &Shape, _: &Ctx) -> Result<ShapeUpdate> {
                Ok(Shape::update())
            }

            graph! { pub Idle<Shape> { START -> idle -> END; } }

            pub fn app(memory: &Memory) -> App<Idle> {
                Idle::new().checkpointer(memory.clone())
            }
        }
    };
}

release!(first { #[reducer(append)] pub notes: Vec<u8>, pub size: u8 });
release!(renamed_badly { #[reducer(append)] pub remarks: Vec<u8>, pub size: u8 });
release!(renamed {
    #[serde(alias = "notes")] #[reducer(append)] pub remarks: Vec<u8>,
    pub size: u8,
    #[reducer(append)] pub added: Vec<u8>,
    #[serde(default = "seven")] pub lucky: u8,
});
release!(renamed_in_code { #[serde(rename = "notes")] #[reducer(append)] pub remarks: Vec<u8>, pub size: u8 });
release!(shouting #[serde(rename_all = "UPPERCASE")] { pub notes: Vec<u8>, pub size: u8 });
release!(retired #[state(retired(notes))] { pub size: u8 });
release!(other_reducer { #[reducer(last)] pub notes: Vec<u8>, pub size: u64 });
release!(retyped { #[reducer(append)] pub notes: Vec<u8>, pub size: String });
release!(second #[state(version = 2, migrate = from_first)] { pub summary: String });
release!(third #[state(version = 3, migrate = from_second)] { #[reducer(append)] pub lines: Vec<String> });
release!(forgetful #[state(version = 2, migrate = from_part)] { pub size: u8 });

fn seven() -> u8 {
    7
}

#[derive(Deserialize)]
struct First {
    notes: Vec<u8>,
    size: u8,
}

#[derive(Deserialize)]
struct Part {
    size: u8,
}

fn from_first(old: First) -> second::Shape {
    second::Shape { summary: format!("{:?} of {}", old.notes, old.size) }
}

fn from_second(old: second::Shape) -> third::Shape {
    third::Shape { lines: vec![old.summary] }
}

fn from_part(old: Part) -> forgetful::Shape {
    forgetful::Shape { size: old.size }
}

async fn stored() -> Memory {
    let memory = Memory::new();
    for note in [1, 2] {
        done(
            first::app(&memory).thread("t").run(first::Shape::update().notes([note]).size(9)).await,
        );
    }
    memory
}

async fn strands<G: DurableGraph>(app: App<G>, words: &str) {
    refused(app.thread("t").resume().await, ErrorKind::Incompatible, words);
    let mut found = app.verify().await.unwrap();
    assert_eq!(found.iter().map(|it| &it.thread).collect::<Vec<_>>(), ["t"]);
    refused(Err::<(), _>(found.remove(0).error), ErrorKind::Incompatible, words);
}

#[tokio::test]
async fn what_the_code_does_not_know_is_an_error_that_verify_foresees() {
    let memory = stored().await;
    strands(renamed_badly::app(&memory), "the stored field `notes` is not in the state").await;
    strands(retyped::app(&memory), "the stored field `size` does not fit its type").await;
    strands(forgetful::app(&memory), "has no field `notes`").await;
    assert!(first::app(&memory).verify().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_field_is_stored_under_its_serde_name() {
    let memory = stored().await;
    let update = renamed_in_code::Shape::update().remarks([3]);
    done(renamed_in_code::app(&memory).thread("t").run(update).await);
    assert_eq!(now(&first::app(&memory).thread("t")).await.state.notes, [1, 2, 3]);

    let memory = Memory::new();
    done(shouting::app(&memory).thread("t").run(shouting::Shape::update().notes([1])).await);
    strands(first::app(&memory), "the stored field `NOTES`").await;
}

#[derive(State)]
struct Preset {
    notes: Vec<u8>,
    size: u8,
    added: u8,
    #[state(per_run)]
    budget: u8,
}

impl Default for Preset {
    fn default() -> Self {
        Self { notes: Vec::new(), size: 0, added: 5, budget: 6 }
    }
}

async fn spend(state: &Preset, _: &Ctx) -> Result<PresetUpdate> {
    Ok(Preset::update().budget(state.budget - 1))
}

graph! { #[alias(Idle)] Spending<Preset> { START -> spend -> END; } }

#[tokio::test]
async fn new_and_per_run_fields_take_the_states_own_default() {
    let thread = Spending::new().checkpointer(stored().await).thread("t");
    for _ in 0..2 {
        let Preset { added, budget, size, .. } = done(thread.run(Preset::update()).await);
        assert_eq!((added, budget, size), (5, 5, 9));
    }
}

async fn name_it(_: &Job, _: &Ctx) -> Result<Update![Job: topic]> {
    Ok(Job::update().topic("named"))
}

async fn look(_: &Job, _: &Ctx) -> Result<Sees> {
    saw("looked")
}

graph! { Beside<Job> { START -> [a, b]; a = name_it -> END; b = look -> END; } }
graph! { #[alias(Beside)] InTurn<Job> { START -> a; a = name_it -> b; b = name_it -> END; } }

#[tokio::test]
async fn a_stored_frontier_that_races_under_newer_code_fails_its_step() {
    let memory = Memory::new();
    let old = Beside::new().checkpointer(memory.clone()).thread("t");
    paused(old.run(Job::update()).pause_before([BesideNode::A]).await);
    let new = InTurn::new().checkpointer(memory).thread("t");
    refused(new.resume().await, ErrorKind::Reducer, "`a` and `b` both overwrote `topic`");
}

#[tokio::test]
async fn a_field_is_appended_to_before_and_after_its_rename() {
    let thread = renamed::app(&stored().await).thread("t");
    for note in [3, 4] {
        done(thread.run(renamed::Shape::update().remarks([note]).added([note])).await);
    }
    let history = history(&thread).await;
    let lengths: Vec<_> = history.iter().map(|snapshot| snapshot.state.remarks.len()).collect();
    assert_eq!(lengths, [4, 4, 3, 3, 2, 2, 1, 1]);
    let renamed::Shape { remarks, added, lucky, .. } = &history[0].state;
    assert_eq!((&remarks[..], &added[..], *lucky), (&[1, 2, 3, 4][..], &[3, 4][..], 7));
}

#[tokio::test]
async fn a_retired_field_is_dropped_and_a_new_reducer_does_not_rewrite_the_past() {
    let memory = stored().await;
    assert_eq!(now(&other_reducer::app(&memory).thread("t")).await.state.notes, [1, 2]);
    assert_eq!(done(retired::app(&memory).thread("t").run(retired::Shape::update()).await).size, 9);
}

#[tokio::test]
async fn migrations_chain_and_old_code_refuses_a_newer_state() {
    let memory = stored().await;
    assert_eq!(now(&second::app(&memory).thread("t")).await.state.summary, "[1, 2] of 9");
    let thread = third::app(&memory).thread("t");
    done(thread.run(third::Shape::update().lines(["new".to_owned()])).await);
    assert_eq!(now(&thread).await.state.lines, ["[1, 2] of 9", "new"]);
    assert_eq!(thread.at(0).await.unwrap().unwrap().state.lines, ["[1] of 9"]);
    strands(second::app(&memory), "stored at version 3, and this code has only version 2").await;
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OldKey {
    Red,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NewKey {
    #[serde(alias = "Red")]
    Tan,
}

release!(old_keys { #[reducer(merge(append))] pub map: BTreeMap<OldKey, Vec<u8>> });
release!(new_keys { #[reducer(merge(append))] pub map: BTreeMap<NewKey, Vec<u8>> });

#[tokio::test]
async fn a_key_that_is_spelled_anew_keeps_its_entry() {
    let memory = Memory::new();
    done(
        old_keys::app(&memory)
            .thread("t")
            .run(old_keys::Shape::update().map([(OldKey::Red, vec![1])]))
            .await,
    );
    let thread = new_keys::app(&memory).thread("t");
    done(thread.run(new_keys::Shape::update().map([(NewKey::Tan, vec![2])])).await);
    assert_eq!(now(&thread).await.state.map[&NewKey::Tan], [1, 2]);
}

plain_nodes!(sibling);

async fn review(_: &Job, cx: &Cx) -> Result<Sees> {
    saw(cx.interrupt::<bool>("ok", "?").await?)
}

graph! { Before<Job, Probe> { START -> [review, sibling]; review -> END; sibling -> END; } }
graph! { #[alias(Before)] Careless<Job, Probe> { START -> [check, sibling]; check = review -> END; sibling -> END; } }
graph! {
    #[alias(Before)]
    Aliased<Job, Probe> { START -> [check, sibling]; sibling -> END; #[alias(review)] check = review -> END; }
}

#[tokio::test]
async fn a_paused_node_is_renamed_and_its_rule_moved() {
    let (probe, memory) = (Probe::default(), Memory::new());
    let pause = paused(
        Before::new(probe.clone())
            .checkpointer(memory.clone())
            .thread("t")
            .run(Job::update())
            .await,
    );
    strands(
        Careless::new(probe.clone()).checkpointer(memory.clone()),
        "put `#[alias(review)]` on its rule",
    )
    .await;
    let thread = Aliased::new(probe.clone()).checkpointer(memory).thread("t");
    assert!(
        now(&thread).await.next.contains(&pause.next[1])
            && now(&thread).await.next[0] == AliasedNode::Check
    );
    assert_eq!(done(thread.answer(&pause.questions[0].id, true).await).seen, ["sibling", "true"]);
    assert_eq!(probe.count("sibling"), 1);
}

async fn run_before(_: &Job, cx: &Cx) -> Result<Sees> {
    Ok(Job::update()
        .seen(cx.subgraph("child", Before::new(cx.deps().clone()), Job::default()).await?.seen))
}

async fn run_careless(_: &Job, cx: &Cx) -> Result<Sees> {
    Ok(Job::update()
        .seen(cx.subgraph("child", Careless::new(cx.deps().clone()), Job::default()).await?.seen))
}

graph! { #[alias(Handling)] OldParent<Job, Probe> { START -> run; #[subgraph(Before)] run = run_before -> END; } }
graph! { #[alias(OldParent)] NewParent<Job, Probe> { START -> run; #[subgraph(Careless)] run = run_careless -> END; } }

#[tokio::test]
async fn verify_looks_into_declared_subgraphs() {
    let memory = Memory::new();
    let old = OldParent::new(Probe::default()).checkpointer(memory.clone());
    paused(old.thread("t").run(Job::update()).await);
    assert!(old.verify().await.unwrap().is_empty());
    strands(
        NewParent::new(Probe::default()).checkpointer(memory),
        "the node `review` is to run next",
    )
    .await;
}

mod numbered {
    use agentflow::prelude::*;

    #[derive(State, Default)]
    #[state(version = 2, migrate = parse_topic)]
    pub struct Numbered {
        topic: u32,
    }

    fn parse_topic(old: crate::Job) -> Numbered {
        Numbered { topic: old.topic.parse().expect("topics are numbers") }
    }

    async fn idle(_: &Numbered, _: &Ctx) -> Result<NumberedUpdate> {
        Ok(Numbered::update())
    }

    graph! {
        #[alias(Review)]
        pub Idle<Numbered> {
            START -> idle -> END;
        }
    }
}

#[tokio::test]
async fn verify_lists_a_thread_on_which_migrate_panics() {
    let memory = Memory::new();
    let old = crate::questions::Review::new(Probe::default()).checkpointer(memory.clone());
    for topic in ["7", "seven"] {
        old.thread(topic).update(Job::update().topic(topic)).await.unwrap();
    }
    let new = numbered::Idle::new().checkpointer(memory);
    let stranded = new.verify().await.unwrap();
    assert_eq!(stranded.iter().map(|it| &it.thread).collect::<Vec<_>>(), ["seven"]);
    refused(new.thread("seven").snapshot().await, ErrorKind::Panic, "topics are numbers");
}

fn shrug(_: NodeError) -> Result<Sees> {
    saw("shrugged")
}

graph! { #[alias(OldParent)] Handling<Job, Probe> { START -> run; #[on_error(shrug)] run = run_careless -> END; } }

#[tokio::test]
async fn a_handler_cannot_drop_a_child_that_a_deploy_stranded() {
    let memory = Memory::new();
    let old = OldParent::new(Probe::default()).checkpointer(memory.clone()).thread("t");
    let pause = paused(old.run(Job::update()).await);
    let new = Handling::new(Probe::default()).checkpointer(memory).thread("t");
    refused(new.resume().await, ErrorKind::Incompatible, "the node `review`");
    assert_eq!(done(old.answer(&pause.questions[0].id, true).await).seen, ["true", "sibling"]);
}

async fn listen(_: &Job, cx: &Ctx) -> Result<Sees> {
    saw(cx.wait_for::<u8>("go").await?)
}

graph! { Original<Job> { START -> listen -> END; } }
graph! { Lookalike<Job> { START -> listen -> END; } }
graph! { #[alias(Original)] Successor<Job> { START -> listen -> END; } }

#[tokio::test]
async fn a_thread_is_due_only_to_its_own_graph_under_any_of_its_names() {
    let (memory, now) = (Memory::new(), std::time::SystemTime::now());
    let thread = Original::new().checkpointer(memory.clone()).thread("t");
    paused(thread.run(Job::update()).await);
    thread.signal("go", 1).await.unwrap();

    let stranger = Lookalike::new().checkpointer(memory.clone());
    assert!(stranger.due(now).await.unwrap().is_empty());
    assert!(stranger.verify().await.unwrap()[0].error.to_string().contains("#[alias(Original)]"));
    let heir = Successor::new().checkpointer(memory);
    assert_eq!(heir.due(now).await.unwrap(), ["t"]);
    assert!(heir.verify().await.unwrap().is_empty());
}
