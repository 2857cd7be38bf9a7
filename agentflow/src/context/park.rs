//! What a task that has to wait leaves behind, in the light of what it waited for last time.

use super::{Task, local::Attempt};
use crate::{
    error::{Error, ErrorKind},
    log::{AskedAgain, Blob, Id, OpenThread, Parked, TaskFacts, Time, Wait, WaitsOn},
    plumbing::lock,
};
use std::collections::{HashMap, HashSet};

/// How many characters an error shows before a difference, and from it on.
const CONTEXT: (usize, usize) = (30, 90);

impl Task {
    /// Fails if the task's question changes at every pass, so that no answer could settle it.
    #[cold]
    pub fn park(&self) -> Result<Box<Parked>, Error> {
        let local = self.local();
        let Attempt { waits, answered, answered_in_effects, .. } =
            std::mem::take(&mut *lock(&local.attempt));
        let mut now = Parked { task: local.task, waits, answered };
        let thread = local.writer.thread();
        if let Some(before) = thread.step().task(local.task.id) {
            let met = now.waits.iter().map(|it| it.id).chain(now.answered.iter().map(|it| it.0));
            let met = met.chain(answered_in_effects).collect();
            compare(&mut now, before, &met, &thread)?;
        }
        Ok(Box::new(now))
    }
}

fn compare(
    now: &mut Parked,
    before: &TaskFacts,
    met: &HashSet<Id>,
    thread: &OpenThread,
) -> Result<(), Error> {
    let task = now.task.id;
    let unmet = || {
        let own = before.waits.values().filter(|it| it.task == task && it.asked().is_some());
        own.filter(|wait| !met.contains(&wait.id))
    };
    let passed = before.answered.iter().filter(|(id, _)| !met.contains(id)).map(|(_, key)| key);
    let unmet_keys: HashSet<&String> = unmet().map(|wait| &wait.key).chain(passed).collect();
    let is_answered = |wait: &&Wait| thread.step().settled(task, wait.id).is_some();
    let answered_in_vain: HashMap<&String, &Wait> = unmet()
        .filter(is_answered)
        .filter(|_| !before.is_outdated)
        .map(|it| (&it.key, it))
        .collect();

    let mut replaced = HashSet::new();
    for wait in now.waits.iter_mut().filter(|wait| wait.task == task) {
        let WaitsOn::Answer(asked) = &mut wait.on else { continue };
        if let Some(same) = before.waits.get(&wait.id).and_then(Wait::asked) {
            asked.again = asked.again.take().or_else(|| same.again.clone());
            asked.has_drifted = same.has_drifted;
        } else if unmet_keys.contains(&wait.key) {
            let shown = answered_in_vain.get(&wait.key).and_then(|wait| wait.asked());
            // After that failure the question is asked anew, as the code may have been mended.
            if let Some(shown) = shown.filter(|it| it.has_drifted && before.failure.is_none()) {
                return Err(never_settles(&wait.key, &shown.payload, &asked.payload));
            }
            (asked.again, asked.has_drifted) = (Some(AskedAgain::PayloadChanged), shown.is_some());
            replaced.insert(wait.key.clone());
        }
    }
    // With the same state, a question that this try did not get to is still to be answered.
    if !before.is_outdated {
        let time = Time::now();
        let open = unmet().filter(|it| !replaced.contains(&it.key) && !thread.has_news(it, time));
        now.waits.extend(open.cloned());
    }
    Ok(())
}

fn never_settles(key: &str, Blob(shown): &Blob, Blob(now): &Blob) -> Error {
    let [shown, now] = [shown, now].map(|payload| format!("{payload:?}"));
    let same = shown.chars().zip(now.chars()).take_while(|(a, b)| a == b).count();
    let start = same.saturating_sub(CONTEXT.0);
    let [shown, now] = [shown, now].map(|text| {
        let excerpt: String = text.chars().skip(start).take(same - start + CONTEXT.1).collect();
        format!("{}{excerpt}", if start > 0 { "…" } else { "" })
    });
    let message = format!(
        "the question {key:?} has another payload each time that its node runs, so no answer can \
         settle it: `{shown}` was answered, and now it is `{now}`; keep what varies in the state \
         or in `cx.once`, and sort what has no order"
    );
    Error::new(ErrorKind::Node, message)
}
