//! Holding a command back until its answers have been checked, and deciding which tasks run.

use super::OpenThread;
use crate::{
    checkpoint::Status,
    codec::Payload,
    error::Error,
    log::{Id, Opening, Parked, TaskId, Time, Wait, WaitsOn, call_state::Check},
};

impl OpenThread {
    pub fn begin_check(&mut self, opening: Opening, has_update: bool) {
        let unchecked = opening.answers.keys().copied().collect();
        self.call.check = Some(Check { opening, unchecked, has_update, refusal: None });
    }

    /// Whether the call's command is still held back.
    pub fn is_checking(&self) -> bool {
        self.call.check.is_some()
    }

    /// A node has come to the question `id`. If the call brought its answer, this checks that, and
    /// records the command once the last answer has passed. Gives whether the node must wait for that.
    pub fn check_answer(
        &mut self,
        id: Id,
        fits: impl FnOnce(&Payload) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let Some(check) = &mut self.call.check else { return Ok(false) };
        let Some(answer) = check.opening.answers.get(&id) else { return Ok(false) };
        if let Err(refusal) = fits(&answer.value.0) {
            check.refusal.get_or_insert(refusal);
        }
        check.unchecked.remove(&id);
        if check.has_update || check.refusal.is_some() || !check.unchecked.is_empty() {
            return Ok(true);
        }
        if let Some(opening) = self.end_check()? {
            self.open(opening, Status::Running)?;
        }
        Ok(false)
    }

    /// Gives the command that was held back, unless one of its answers was refused.
    pub fn end_check(&mut self) -> Result<Option<Opening>, Error> {
        match self.call.check.take() {
            Some(Check { refusal: Some(refusal), .. }) => Err(refusal),
            check => Ok(check.map(|check| check.opening)),
        }
    }

    /// Whether running its task again would get it past this wait.
    pub fn has_news(&self, wait: &Wait, now: Time) -> bool {
        self.step().settled(wait.task, wait.id).is_some()
            || self.is_answered_unchecked(wait)
            || wait.until.is_some_and(|until| until <= now)
            || wait.on == WaitsOn::Resume
            || wait.on == WaitsOn::Signal && self.has_signal(&wait.key)
    }

    fn is_answered_unchecked(&self, wait: &Wait) -> bool {
        self.call.check.as_ref().is_some_and(|check| check.opening.answers.contains_key(&wait.id))
    }

    /// Whether a run would get any parked task further.
    pub fn any_news(&self, now: Time) -> bool {
        self.step().waits().any(|wait| self.has_news(wait, now))
    }

    /// A `resume` with no news runs every parked task again, as the code may have changed.
    pub fn wake_all_unless_news(&mut self) {
        self.call.wakes_all = !self.any_news(Time::now());
    }

    /// How the task would end, if it is not to run now: it would only come back to the same waits,
    /// or has no part in checking the call's answers.
    pub fn stays_parked(&self, task: TaskId, now: Time) -> Option<Parked> {
        let facts = self.step().task(task.id);
        let waits = || facts.into_iter().flat_map(|facts| facts.waits.values());
        if let Some(facts) = facts.filter(|facts| facts.is_parked && !self.call.wakes_all)
            && !facts.waits.is_empty()
            && !waits().any(|wait| self.has_news(wait, now))
        {
            let answered = facts.answered.iter().map(|(id, key)| (*id, key.clone())).collect();
            return Some(Parked { task, waits: waits().cloned().collect(), answered });
        }
        (self.is_checking() && !waits().any(|wait| self.is_answered_unchecked(wait))).then(|| {
            let waits = vec![Wait::for_next_pass(task.id, String::new())];
            Parked { task, waits, answered: Vec::new() }
        })
    }
}
