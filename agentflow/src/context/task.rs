//! One task's place in its run, and what it has asked for so far.

use super::{Limits, NodeName, Observer, Origin, Phase, Report, Scope, Stop, Tap};
use crate::{
    log::{AskedAgain, Id, Ledger, Parked, Segment, Time, Wait, WaitsOn},
    plumbing::lock,
};
use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

/// A run reuses one of these for task after task, so starting a task only sets a few numbers.
pub struct Task {
    pub scope: Option<Arc<Scope>>,
    pub limits: Limits,
    pub step: u64,
    pub steps_left: u64,
    /// The step that chose the frontier.
    pub visit: u64,
    pub node: &'static str,
    /// Its place in the frontier.
    pub index: usize,
    /// Its place in the frontier as stored, which differs if a deploy has reordered the rules.
    pub slot: usize,
    attempt: AtomicU32,
    has_retries: AtomicBool,
    local: OnceLock<Arc<Local>>,
}

/// Made when the task first asks for something.
pub struct Local {
    /// The task's id, or that of a part of it.
    pub id: Id,
    pub task: Id,
    pub ledger: Arc<Ledger>,
    pub attempt: Mutex<Attempt>,
    /// What this is a part of.
    whole: Option<Arc<Self>>,
}

#[derive(Default)]
pub struct Attempt {
    calls: HashMap<Id, u64>,
    /// The effects that are being polled right now, outermost first.
    pub effects: Vec<Id>,
    pub waits: Vec<Wait>,
    answered: Vec<(Id, String)>,
    /// Kept apart, since a rerun that skips the effect is not meant to meet them again.
    answered_in_effects: Vec<Id>,
}

impl Local {
    /// The id of this call: the first call with these `parts` in this try, or the second, and so on.
    /// Each effect counts its own calls, so skipping it shifts no others.
    pub fn next_call(&self, parts: &[&[u8]]) -> Id {
        let mut attempt = lock(&self.attempt);
        let id = attempt.effects.last().unwrap_or(&self.id).child(parts);
        let calls = attempt.calls.entry(id).or_default();
        *calls += 1;
        id.child(&[&calls.to_le_bytes()])
    }

    fn and_wholes(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |part| part.whole.as_deref())
    }

    pub fn got_past(&self, question: Id, key: String) {
        let mut attempt = lock(&self.and_wholes().last().unwrap_or(self).attempt);
        if attempt.effects.is_empty() && self.whole.is_none() {
            attempt.answered.push((question, key));
        } else {
            attempt.answered_in_effects.push(question);
        }
    }

    pub fn wait(&self, waits: impl IntoIterator<Item = Wait> + Clone) {
        self.and_wholes().for_each(|local| lock(&local.attempt).waits.extend(waits.clone()));
    }
}

impl Task {
    #[inline]
    pub fn new(scope: Option<Arc<Scope>>, limits: Limits, step: u64, visit: u64) -> Self {
        Self {
            scope,
            limits,
            step,
            steps_left: limits.steps,
            visit,
            node: "",
            index: 0,
            slot: 0,
            attempt: AtomicU32::new(1),
            has_retries: AtomicBool::new(false),
            local: OnceLock::new(),
        }
    }

    pub fn sibling(&self) -> Self {
        let Self { steps_left, node, index, slot, .. } = *self;
        let fresh = Self::new(self.scope.clone(), self.limits, self.step, self.visit);
        Self { steps_left, node, index, slot, ..fresh }
    }

    /// The same task, for a part of its work that outlives a borrow, and may even be spawned. The
    /// part has effects and questions of its own. `names` tell it from the task's other parts.
    #[cfg(feature = "agent")]
    pub fn part(&self, names: &[&[u8]]) -> Self {
        let whole = self.local();
        let local = Local {
            id: whole.next_call(names),
            task: whole.task,
            ledger: whole.ledger.clone(),
            attempt: Mutex::default(),
            whole: Some(whole.clone()),
        };
        Self {
            attempt: self.attempt().into(),
            has_retries: self.has_retries.load(Relaxed).into(),
            local: Arc::new(local).into(),
            ..self.sibling()
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, node: &'static str, index: usize, slot: usize) {
        (self.node, self.index, self.slot) = (node, index, slot);
        *self.attempt.get_mut() = 1;
        *self.has_retries.get_mut() = false;
        if self.local.get().is_some() {
            self.local = OnceLock::new();
        }
    }

    pub fn attempt(&self) -> u32 {
        self.attempt.load(Relaxed)
    }

    pub fn expect_retries(&self, expected: bool) {
        self.has_retries.store(expected, Relaxed);
    }

    /// Whether a retry, of this task or of one that it runs within, could run it again.
    pub fn may_be_retried(&self) -> bool {
        self.has_retries.load(Relaxed) || self.scope.as_ref().is_some_and(|it| it.may_be_retried)
    }

    pub fn begin_retry(&self) {
        self.attempt.fetch_add(1, Relaxed);
        if let Some(local) = self.local.get() {
            *lock(&local.attempt) = Attempt::default();
        }
    }

    pub fn local(&self) -> &Arc<Local> {
        self.local.get_or_init(|| {
            let scope = self.scope.as_deref();
            let id = scope.and_then(|scope| scope.id).unwrap_or_else(Id::random);
            let ledger = scope.and_then(|scope| scope.ledger.clone()).unwrap_or_default();
            let id = id.task(self.visit, self.slot);
            Arc::new(Local { id, task: id, ledger, attempt: Mutex::default(), whole: None })
        })
    }

    #[inline]
    pub fn tap(&self) -> Option<&Tap> {
        self.scope.as_ref()?.tap.as_deref()
    }

    #[inline]
    pub fn stop(&self) -> Option<&Stop> {
        self.scope.as_ref()?.stop.as_deref()
    }

    #[inline]
    pub fn observer(&self) -> Option<&Observer> {
        self.scope.as_ref().filter(|_| cfg!(feature = "telemetry"))?.observer.as_deref()
    }

    pub fn path(&self) -> Vec<Segment> {
        self.scope.as_ref().map(|scope| scope.path.clone()).unwrap_or_default()
    }

    pub fn origin(&self) -> Origin {
        Origin {
            step: self.step,
            node: NodeName(self.node.into()),
            task: self.index,
            path: self.path(),
        }
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.tap().is_some_and(|tap| tap.wanted.tasks)
    }

    pub async fn report(&self, phase: Phase) {
        if let Some(tap) = self.tap() {
            tap.send(Report::Task(self.origin(), phase)).await;
        }
    }

    /// Whether this try has met something that it must wait for, whatever the node made of that.
    #[inline]
    pub fn must_wait(&self) -> bool {
        self.local.get().is_some_and(|local| !lock(&local.attempt).waits.is_empty())
    }

    /// What the task waits for, in the light of what it waited for last time.
    pub fn park(&self) -> Parked {
        let local = self.local();
        let Attempt { waits, answered, answered_in_effects, .. } =
            std::mem::take(&mut *lock(&local.attempt));
        let in_subgraph = self.scope.as_ref().is_some_and(|scope| !scope.path.is_empty());
        let mut now = Parked { task: local.id, in_subgraph, waits, answered };
        let notes = local.ledger.notes();
        let Some(before) = notes.parked.get(&local.id) else { return now };

        let met: HashSet<Id> = now
            .waits
            .iter()
            .map(|wait| wait.id)
            .chain(now.answered.iter().map(|it| it.0))
            .chain(answered_in_effects)
            .collect();
        let asked_before: HashMap<Id, &Wait> =
            own_questions(before).map(|it| (it.id, it)).collect();
        let unmet_keys: HashSet<&String> = own_questions(before)
            .map(|wait| (wait.id, &wait.key))
            .chain(before.answered.iter().map(|(id, key)| (*id, key)))
            .filter_map(|(id, key)| (!met.contains(&id)).then_some(key))
            .collect();
        let mut replaced = HashSet::new();
        for wait in now.waits.iter_mut().filter(|wait| wait.task == local.id) {
            let WaitsOn::Answer(asked) = &mut wait.on else { continue };
            match asked_before.get(&wait.id).map(|before| &before.on) {
                Some(WaitsOn::Answer(before)) if asked.again.is_none() => {
                    asked.again = before.again.clone()
                }
                None if unmet_keys.contains(&wait.key) => {
                    asked.again = Some(AskedAgain::PayloadChanged);
                    replaced.insert(wait.key.clone());
                }
                _ => {}
            }
        }
        // With the same state, a question that this try did not get to is still to be answered.
        if !notes.outdated.contains(&local.id) {
            let time = Time::now();
            let unmet = own_questions(before).filter(|wait| {
                !met.contains(&wait.id)
                    && !replaced.contains(&wait.key)
                    && !notes.has_news(wait, time)
            });
            now.waits.extend(unmet.cloned());
        }
        now
    }
}

fn own_questions(parked: &Parked) -> impl Iterator<Item = &Wait> {
    let is_own = |wait: &&Wait| wait.task == parked.task && matches!(wait.on, WaitsOn::Answer(_));
    parked.waits.iter().filter(is_own)
}
