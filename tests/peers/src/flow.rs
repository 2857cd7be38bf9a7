use crate::{
    WORKERS,
    sample::{self, message},
};
use graph_flow::{
    Context, FanOutTask, GraphBuilder, NextAction, Result, Session, Task, TaskResult,
};
use std::{hint::black_box, sync::Arc};

struct Step<F>(&'static str, F);

#[async_trait::async_trait]
impl<F: Fn(&Context) -> NextAction + Send + Sync> Task for Step<F> {
    fn id(&self) -> &str {
        self.0
    }

    async fn run(&self, context: Context) -> Result<TaskResult> {
        Ok(TaskResult::new(None, self.1(&context)))
    }
}

fn on_if(more: bool) -> NextAction {
    if more { NextAction::ContinueAndExecute } else { NextAction::End }
}

fn add_one(name: &'static str, until: u64) -> Arc<dyn Task> {
    Arc::new(Step(name, move |context: &Context| {
        let total = context.get("total").unwrap_or(0) + black_box(1);
        context.set("total", total).unwrap();
        on_if(total < until)
    }))
}

fn chat(steps: u64) -> GraphBuilder {
    let reply = Step("start", move |context: &Context| {
        context.add_assistant_message(message());
        on_if((context.chat_history_len() as u64) < steps)
    });
    GraphBuilder::new("chat").add_task(Arc::new(reply)).add_edge("start", "start")
}

pub async fn serve(workload: &str, size: u64) {
    let graph = GraphBuilder::new("count").add_task(add_one("start", size));
    let total = |context: &Context| context.get("total").unwrap();
    let messages = |context: &Context| context.chat_history_len() as u64;
    let blank = Session::new_from_task("run".into(), "start");
    let session = || {
        let mut session = blank.clone();
        session.context = Context::with_max_chat_messages(size as usize);
        session
    };
    let (graph, units, result, expected): (_, _, fn(&Context) -> u64, _) = match workload {
        "loop" => (graph.add_edge("start", "start"), size, total, size),
        "chain" => {
            let graph = graph.add_task(add_one("b", size)).add_task(add_one("c", size));
            (graph.add_edge("start", "b").add_edge("b", "c"), 1, total, size)
        }
        "fan" => {
            // On one thread, the workers' reads and writes of the total cannot interleave.
            let workers = WORKERS.map(|name| add_one(name, u64::MAX)).into();
            let fan =
                FanOutTask::new("start", workers).with_next_action(NextAction::ContinueAndExecute);
            let graph = GraphBuilder::new("fan").add_task(fan).add_task(add_one("join", 9 * size));
            (graph.add_edge("start", "join").add_edge("join", "start"), 2 * size, total, 9 * size)
        }
        "chat" => (chat(size), size, messages, size),
        _ => panic!("no workload is called {workload}"),
    };
    let graph = graph.build().unwrap();
    let run = async || {
        let mut session = session();
        graph.execute_session(&mut session).await.unwrap();
        assert_eq!(result(&session.context), expected);
    };
    sample::serve(units, run).await
}
