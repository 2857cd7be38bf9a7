//! What came of the calls of a turn that was dropped before their results were committed.

use super::{Message, ToolCall, ToolResult, history::ABANDONED, tool};
use crate::{Ctx, Effect, EffectState, graph::Node};
use std::collections::{HashMap, HashSet};

const NOT_RUN: &str = "this call did not run, as its turn was interrupted";

/// How much of a part's name an [`Effect`] keeps.
const NAME_BYTES: usize = 128;

/// The results that the conversation's last calls lack because their run was superseded, abandoned
/// or rewound. `node` is the one that runs calls with [`Tool::call`](super::Tool::call).
///
/// A tool that finished gives its real result. A call that never began is reported as not run, and
/// any other as one that may have run. Append them to the conversation before the model is asked:
/// [`recent`](super::recent) puts each next to its call.
pub fn interrupted<D>(messages: &[Message], node: impl Node, cx: &Ctx<D>) -> Vec<Message> {
    let steps = cx.discarded();
    if steps.is_empty() {
        return Vec::new();
    }
    let mut finished = HashMap::new();
    let mut begun: HashSet<&str> = HashSet::new();
    for effect in steps.iter().flat_map(|step| &step.effects).filter(|it| it.key == tool::RESULT) {
        if let [.., kind, id, _, _] = &effect.part[..]
            && kind == tool::PART
        {
            begun.insert(id);
        }
        if let EffectState::Finished(result) = &effect.state
            && let Ok(result) = result.decode::<ToolResult>()
        {
            finished.entry(result.call.clone()).or_insert_with(Vec::new).push((effect, result));
        }
    }
    let own_step = steps.iter().find(|step| step.nodes.iter().any(|it| it == node.name()));
    let is_all_known = own_step.is_some_and(|step| step.is_complete);
    let result = |call: &ToolCall| {
        let mut results = finished.get(&call.id).into_iter().flatten();
        match results.find(|(effect, _)| is_of(effect, call)) {
            Some((_, result)) => result.clone(),
            None if is_all_known && !begun.contains(cut(&call.id)) => call.failed(NOT_RUN),
            None => call.failed(ABANDONED),
        }
    };
    open_calls(messages).into_iter().map(|call| result(call).into()).collect()
}

/// Those calls of the last reply with any that have no result.
fn open_calls(messages: &[Message]) -> Vec<&ToolCall> {
    let mut answered = HashSet::new();
    for message in messages.iter().rev() {
        if let Message::Tool(result) = message {
            answered.insert(&result.call);
        } else if !message.calls().is_empty() {
            return message.calls().iter().filter(|call| !answered.contains(&call.id)).collect();
        }
    }
    Vec::new()
}

/// An edit may have changed the call since it ran. An effect of format 1 does not name its part.
fn is_of(effect: &Effect, call: &ToolCall) -> bool {
    let names = tool::part_names(call).map(cut);
    effect.part.last_chunk::<4>().is_none_or(|part| *part == names)
}

fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_BYTES)]
}
