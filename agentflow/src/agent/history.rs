//! The part of a conversation that a model is sent.

use super::Message;
use std::{borrow::Cow, collections::HashMap};

pub(super) const ABANDONED: &str = "this call was abandoned, so it may or may not have run";

/// The newest messages that fit in `max_bytes` of text, as a history that every provider takes.
///
/// - A reply and the results of its calls are kept or dropped together.
/// - Each call is followed by exactly one result. One that has none is reported as abandoned.
/// - Whatever their size, it keeps system messages, the last user message, and the last message.
/// - If anything is dropped, what follows the system messages begins with a user message: the one
///   that the oldest kept reply follows, if both fit.
pub fn recent(messages: &[Message], max_bytes: usize) -> Cow<'_, [Message]> {
    let trimmed = trim(messages, max_bytes);
    if is_paired(&trimmed) { trimmed } else { pair(&trimmed).into() }
}

/// What [`recent`] gives once `late` results are appended. Only what is kept is copied.
pub(super) fn recent_with<'a>(
    messages: &'a [Message],
    late: &[Message],
    max_bytes: usize,
) -> Cow<'a, [Message]> {
    if late.is_empty() {
        return recent(messages, max_bytes);
    }
    recent(&[&trim(messages, max_bytes), late].concat(), max_bytes).into_owned().into()
}

fn trim(messages: &[Message], max_bytes: usize) -> Cow<'_, [Message]> {
    let is_user = |message: &Message| matches!(message, Message::User { .. });

    let last_user = messages.iter().rposition(is_user);
    let is_pinned =
        |at: usize| Some(at) == last_user || matches!(messages[at], Message::System { .. });

    let mut bytes: usize =
        (0..messages.len()).filter(|&at| is_pinned(at)).map(|at| size(&messages[at])).sum();
    let unpinned_size = |at: usize| if is_pinned(at) { 0 } else { size(&messages[at]) };
    let (mut start, mut kept_bytes) = (messages.len(), bytes);
    for (at, message) in messages.iter().enumerate().rev() {
        bytes += unpinned_size(at);
        if bytes > max_bytes && start < messages.len() {
            break;
        }
        if !matches!(message, Message::Tool(_)) {
            (start, kept_bytes) = (at, bytes);
        }
    }
    if start == 0 {
        return messages.into();
    }
    // The cut may fall among the replies to an earlier question, which then displaces the oldest.
    let next_user = start + messages[start..].iter().position(is_user).unwrap_or(0);
    let question = messages[..start].iter().rposition(is_user);
    let mut excess = question
        .map_or(usize::MAX, |at| (kept_bytes + unpinned_size(at)).saturating_sub(max_bytes));
    while start < next_user && (excess > 0 || !matches!(messages[start], Message::Assistant(_))) {
        excess = excess.saturating_sub(unpinned_size(start));
        start += 1;
    }
    let question = question.filter(|_| start < next_user);
    let mut pinned = (0..start)
        .filter(|&at| is_pinned(at) || Some(at) == question)
        .map(|at| &messages[at])
        .peekable();
    match pinned.peek() {
        Some(_) => pinned.chain(&messages[start..]).cloned().collect(),
        None => messages[start..].into(),
    }
}

fn size(message: &Message) -> usize {
    let calls = message.calls().iter().map(|call| call.name.len() + call.arguments.len());
    message.text().len() + calls.sum::<usize>()
}

fn is_paired(messages: &[Message]) -> bool {
    let mut rest = messages.iter();
    while let Some(message) = rest.next() {
        let mut follows = |id| matches!(rest.next(), Some(Message::Tool(it)) if it.call == id);
        if matches!(message, Message::Tool(_))
            || !message.calls().iter().all(|call| follows(call.id.as_str()))
        {
            return false;
        }
    }
    true
}

/// Moves each call's first result next to it, and drops results that have no call.
fn pair(messages: &[Message]) -> Vec<Message> {
    let mut paired = Vec::with_capacity(messages.len());
    let mut open: HashMap<&str, usize> = HashMap::new();
    for message in messages {
        if let Message::Tool(result) = message {
            if let Some(at) = open.remove(result.call.as_str()) {
                paired[at] = message.clone();
            }
            continue;
        }
        paired.push(message.clone());
        for call in message.calls() {
            open.insert(&call.id, paired.len());
            paired.push(call.failed(ABANDONED).into());
        }
    }
    paired
}
