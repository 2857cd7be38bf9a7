use crate::{
    WORKERS,
    sample::{self, check_chat, message, sum_below},
};
use juncture_core::{
    Command, FieldsChanged, Goto, RunnableConfig, SendTarget, State, StateGraph,
    node::NodeFnCommand,
};
use serde::{Deserialize, Serialize};
use std::{future::ready, hint::black_box, sync::Arc};

/// The `Arc` makes the engine's clones of the state cheap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Shared {
    total: u64,
    messages: Arc<Vec<String>>,
}

impl State for Shared {
    type Update = (u64, Option<String>);

    fn apply(&mut self, (more, message): Self::Update) -> FieldsChanged {
        self.total += more;
        if let Some(message) = message {
            Arc::make_mut(&mut self.messages).push(message);
        }
        FieldsChanged(1)
    }

    fn reset_ephemeral(&mut self) {}
}

fn add(
    graph: &mut StateGraph<Shared>,
    name: &str,
    work: impl Fn(&Shared) -> ((u64, Option<String>), Goto) + Send + Sync + 'static,
) {
    let node = NodeFnCommand(move |state: &Shared| {
        let (update, goto) = work(state);
        ready(Ok(Command { goto, ..Command::update(update) }))
    });
    graph.add_node_simple(name, node).unwrap();
}

fn one() -> (u64, Option<String>) {
    (black_box(1), None)
}

fn again_if(more: bool) -> Goto {
    if more { Goto::Next("start".into()) } else { Goto::End }
}

pub async fn serve(workload: &str, size: u64) {
    let mut graph = StateGraph::new();
    let (units, total, messages) = match workload {
        "loop" => {
            add(&mut graph, "start", move |it| (one(), again_if(it.total + 1 < size)));
            graph.set_finish_point("start");
            (size, size, 0)
        }
        "chain" => {
            for name in ["start", "b", "c"] {
                add(&mut graph, name, |_| (one(), Goto::None));
            }
            graph.add_edge("start", "b");
            graph.add_edge("b", "c");
            graph.set_finish_point("c");
            (1, size, 0)
        }
        "fan" => {
            add(&mut graph, "start", |_| (one(), Goto::None));
            for worker in WORKERS {
                add(&mut graph, worker, move |it| (one(), again_if(it.total + 8 < 9 * size)));
                graph.add_edge("start", worker);
                graph.set_finish_point(worker);
            }
            (2 * size, 9 * size, 0)
        }
        "map" => {
            // A task's item is a state of its own.
            let send = |item| SendTarget {
                node: "work".into(),
                state: serde_json::json!({ "total": item }),
                timeout: None,
            };
            let items = move || (0..size).map(send).collect();
            add(&mut graph, "start", move |_| ((0, None), Goto::Send(items())));
            add(&mut graph, "work", |it| ((black_box(it.total), None), Goto::None));
            graph.add_edge("start", "work");
            graph.set_finish_point("work");
            (size, sum_below(size), 0)
        }
        "chat" => {
            let reply = move |it: &Shared| ((1, Some(message())), again_if(it.total + 1 < size));
            add(&mut graph, "start", reply);
            graph.set_finish_point("start");
            (size, size, size)
        }
        _ => panic!("no workload is called {workload}"),
    };
    graph.set_entry_point("start");
    let graph = graph.compile().unwrap();
    let config = RunnableConfig::new().with_recursion_limit(1 << 30);
    let run = async || {
        let done = graph.invoke_async(Shared::default(), &config).await.unwrap().value;
        assert_eq!(done.total, total);
        check_chat(&done.messages, messages);
    };
    sample::serve(units, run).await
}
