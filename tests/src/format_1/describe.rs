//! All that the public API tells of stored threads and items, as text.
//!
//! Each fixture comes with what this gave when it was written. So the wording must not change, and
//! must not lean on how the library's own types print.

use super::{Gallery, Jobs, clerk, long_note};
use crate::Probe;
use agentflow::{
    Change, Payload, Progress, Question, Snapshot, agent::Conversation, checkpoint::Checkpointer,
    graph::DurableGraph, prelude::*, store::Store, testing::ScriptedModel,
};
use futures_util::TryStreamExt;
use serde_json::Value;
use std::{sync::Arc, time::SystemTime};

/// The threads with these ids. All but `shapes` and `agent` are of the graph `Jobs`.
pub async fn describe_threads(checkpointer: &Arc<dyn Checkpointer>, ids: &[&str]) -> String {
    let (probe, mut lines) = (Probe::default(), Vec::new());
    for &id in ids {
        lines.push(format!("# {id}"));
        let storage = checkpointer.clone();
        lines.extend(match id {
            "shapes" => {
                let app = Gallery::new(probe.clone()).checkpointer(storage);
                thread(&app.thread(id), |state| format!("{state:?}")).await
            }
            "agent" => {
                let app = clerk(ScriptedModel::new(), &probe).checkpointer(storage);
                thread(&app.thread(id), conversation).await
            }
            _ => {
                let app = Jobs::new(probe.clone()).checkpointer(storage);
                let shortened = |text: String| text.replace(&long_note(), "<the long note>");
                thread(&app.thread(id), |state| shortened(format!("{state:?}"))).await
            }
        });
    }
    assert!(probe.marks().is_empty(), "reading ran {:?}", probe.marks());
    lines.join("\n") + "\n"
}

/// The items under `users`.
pub async fn describe_store(store: &Store) -> String {
    let items: Vec<_> = store.namespace(["users"]).items().try_collect().await.unwrap();
    let lines = items.iter().map(|item| {
        let (created, updated) = (nanos(item.created_at), nanos(item.updated_at));
        let (value, expires) = (item.decode::<Value>().unwrap(), item.expires_at.map(nanos));
        let times = format!("created {created}, updated {updated}, expires {expires:?}");
        format!("{:?} {:?} = {value}, {times}\n", item.namespace, item.key)
    });
    lines.collect()
}

async fn thread<G: DurableGraph>(
    thread: &Thread<G>,
    show: impl Fn(&G::State) -> String,
) -> Vec<String> {
    let Some(now) = thread.snapshot().await.unwrap() else { return vec!["no step".to_owned()] };
    let progress = match thread.progress().await.unwrap() {
        Progress::Underway => "underway".to_owned(),
        Progress::Ended(Outcome::Paused(pause)) => format!("paused: {:?}", pause.reason),
        Progress::Ended(_) => "done".to_owned(),
        Progress::Failed(error) => format!("failed: {:?}", error.kind()),
        _ => "abandoned".to_owned(),
    };
    let (signals, wake_at, error) = (&now.signals, now.wake_at.map(nanos), &now.error);
    let mut lines =
        vec![format!("{progress}, signals {signals:?}, wakes {wake_at:?}, error {error:?}")];
    lines.extend(now.questions.iter().map(question));

    let history: Vec<Snapshot<G::State>> = thread.history().try_collect().await.unwrap();
    let timeline: Vec<Change> = thread.timeline().try_collect().await.unwrap();
    assert_eq!((history.len(), history[0].step), (timeline.len(), now.step));
    for (Snapshot { state, step, status, next, .. }, made) in history.iter().zip(&timeline) {
        let alone = thread.at(*step).await.unwrap().unwrap();
        assert_eq!((show(&alone.state), change(&alone.change)), (show(state), change(made)));
        let next: Vec<String> = next.iter().map(ToString::to_string).collect();
        lines.push(format!("step {step}, {status:?}, next {next:?}, {}", change(made)));
        lines.push(format!("    {}", show(state)));
    }
    lines
}

fn question(Question { id, key, payload, node, path, until, .. }: &Question) -> String {
    let path: Vec<_> =
        path.iter().map(|it| format!("{}/{}/{}", it.node, it.task, it.key)).collect();
    let (shown, until) = (shown(key, payload), until.map(nanos));
    format!("question {id}, {key:?} by {node} in {path:?}, until {until:?}, shows {shown}")
}

fn shown(key: &str, payload: &Payload) -> String {
    #[derive(Deserialize)]
    struct Call {
        id: String,
        name: String,
        arguments: String,
    }
    match key {
        // JSON cannot hold these, and the state has the same.
        "like" => "the sample".to_owned(),
        "sure" | "tip" | "receipt" => payload.decode::<Value>().unwrap().to_string(),
        _ => {
            let Call { id, name, arguments } = payload.decode().unwrap();
            format!("{id} {name} {arguments}")
        }
    }
}

fn change(Change { at, cause, work, .. }: &Change) -> String {
    let work = work.iter().map(|work| {
        let node = work.node.as_ref().map_or("the caller".to_owned(), ToString::to_string);
        format!("; {node} x{} wrote {:?} in {:?}", work.tasks, work.fields, work.took)
    });
    format!("{cause:?} at {}{}", nanos(*at), work.collect::<String>())
}

fn conversation(Conversation { messages, turns, usage, .. }: &Conversation) -> String {
    let messages = messages.iter().map(|message| {
        let calls = message.calls().iter();
        let calls = calls.map(|call| format!(" + {} {} {}", call.id, call.name, call.arguments));
        format!("; {:?}{}", message.text(), calls.collect::<String>())
    });
    let said: String = messages.collect();
    format!("turns {turns}, tokens {} in and {} out{said}", usage.input, usage.output)
}

fn nanos(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos()
}
