use crate::{
    WORKERS,
    sample::{self, check_chat, message, sum_below},
};
use cognis_graph::{
    CompiledGraph, Goto, Graph, GraphState, InMemoryCheckpointer, Node, NodeCtx, NodeOut,
    cognis_core::{Runnable, RunnableConfig},
    node_fn,
};
use std::{future::ready, hint::black_box, sync::Arc};

#[derive(Clone, Default)]
struct Count(u64);

impl GraphState for Count {
    type Update = u64;

    fn apply(&mut self, more: u64) {
        self.0 += more;
    }
}

pub trait Text: From<String> + AsRef<str> + Clone + Send + Sync + 'static {}

impl<T: From<String> + AsRef<str> + Clone + Send + Sync + 'static> Text for T {}

/// The engine clones the state for each task, which the `Arc` makes cheap.
#[derive(Clone)]
struct Talk<T>(Arc<Vec<T>>);

impl<T: Text> GraphState for Talk<T> {
    type Update = Option<T>;

    fn apply(&mut self, message: Option<T>) {
        Arc::make_mut(&mut self.0).extend(message);
    }
}

fn node<S: GraphState>(
    work: impl Fn(&S, &NodeCtx<'_>) -> (S::Update, Goto) + Send + Sync + 'static,
) -> impl Node<S> {
    node_fn("node", move |state: &S, cx: &NodeCtx<'_>| {
        let (update, goto) = work(state, cx);
        ready(Ok(NodeOut { update, goto }))
    })
}

fn add_one(next: impl Fn(u64) -> Goto + Send + Sync + 'static) -> impl Node<Count> {
    node(move |count: &Count, _| (black_box(1), next(count.0 + 1)))
}

fn again_if(more: bool) -> Goto {
    if more { Goto::node("start") } else { Goto::End }
}

/// Made once and cloned, as a new one would draw a random id.
fn config() -> RunnableConfig {
    RunnableConfig { recursion_limit: u32::MAX, ..RunnableConfig::default() }
}

pub async fn serve<T: Text>(workload: &str, size: u64) {
    let graph = Graph::new();
    match workload {
        "loop" => {
            count(graph.node("start", add_one(move |it| again_if(it < size))), size, size).await
        }
        "chain" => {
            let graph = graph.node("start", add_one(|_| Goto::node("b")));
            let graph = graph.node("b", add_one(|_| Goto::node("c")));
            count(graph.node("c", add_one(|_| Goto::End)), 1, size).await
        }
        "fan" => {
            let workers = |_| Goto::Multiple(WORKERS.map(String::from).into());
            let mut graph = graph.node("start", add_one(workers));
            // It does not merge edges to one node, so only the first worker goes on.
            graph = graph.node(WORKERS[0], add_one(move |it| again_if(it + 7 < 9 * size)));
            for worker in &WORKERS[1..] {
                graph = graph.node(*worker, add_one(|_| Goto::Halt));
            }
            count(graph, 2 * size, 9 * size).await
        }
        "map" => {
            let items = move || (0..size).map(|item| ("work".into(), item.into())).collect();
            let graph = graph.node("start", node(move |_: &Count, _| (0, Goto::Send(items()))));
            let work = node(|_: &Count, cx| {
                (black_box(cx.payload().unwrap().as_u64().unwrap()), Goto::Halt)
            });
            count(graph.node("work", work), size, sum_below(size)).await
        }
        "chat" => chat::<T>(size, |graph| graph).await,
        "chat-memory" => {
            chat::<T>(size, |graph| graph.with_checkpointer(Arc::new(InMemoryCheckpointer::new())))
                .await
        }
        _ => panic!("no workload is called {workload}"),
    }
}

async fn count(graph: Graph<Count>, units: u64, total: u64) {
    let (graph, config) = (graph.start_at("start").compile().unwrap(), config());
    let run = || graph.invoke(Count(0), config.clone());
    sample::serve(units, async || assert_eq!(run().await.unwrap().0, total)).await
}

async fn chat<T: Text>(
    steps: u64,
    equip: impl Fn(CompiledGraph<Talk<T>>) -> CompiledGraph<Talk<T>>,
) {
    let reply = node(move |talk: &Talk<T>, _| {
        (Some(message().into()), again_if(talk.0.len() as u64 + 1 < steps))
    });
    let graph = Graph::new().node("start", reply).start_at("start").compile().unwrap();
    let run = async || equip(graph.clone()).invoke(Talk(Arc::default()), config()).await.unwrap();
    sample::serve(steps, async || check_chat(&run().await.0, steps)).await
}
