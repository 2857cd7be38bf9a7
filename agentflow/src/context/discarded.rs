//! What really happened in steps whose updates never counted.

use super::{Ctx, local::stored_name};
use crate::{
    codec::Payload,
    log::{Discarded, EffectEnd},
};

/// A step that was dropped in flight, by `abandon`, `superseding`, `update_as` or a rewind.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiscardedStep {
    /// The number of the step that took its place.
    pub step: u64,
    /// The nodes that were live.
    pub nodes: Vec<String>,
    /// The effects that its tasks began, those of subgraphs in flight included.
    pub effects: Vec<Effect>,
    /// Whether an effect that is not listed is sure not to have begun. That is not so for a step
    /// that a fork or a rewind copied, that was dropped by a rewind or before one, or that was
    /// stored in format 1.
    pub is_complete: bool,
}

/// One call of [`Ctx::once`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// Its key.
    pub key: String,
    /// The node that it ran in.
    pub node: String,
    /// The names of the [part](Ctx::part) that it ran in, each cut to 128 bytes.
    pub part: Vec<String>,
    /// How far it got.
    pub state: EffectState,
}

/// How far an effect got.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum EffectState {
    /// It began, and may or may not have done its work.
    Started,
    /// It gave this result.
    Finished(Payload),
    /// Its last try gave this error.
    Failed(String),
}

impl DiscardedStep {
    /// The effect with this key, in the part with these names.
    pub fn effect(&self, part: &[&str], key: &str) -> Option<&Effect> {
        let names = || part.iter().map(|name| stored_name(name));
        self.effects.iter().find(|effect| effect.key == key && names().eq(&effect.part))
    }

    fn of(Discarded { step, nodes, effects, has_unknown_past }: Discarded) -> Self {
        let effects = effects.into_iter().map(|effect| {
            let state = match effect.end {
                None => EffectState::Started,
                Some(EffectEnd::Finished(result)) => EffectState::Finished(result.0),
                Some(EffectEnd::Failed(error)) => EffectState::Failed(error),
            };
            Effect { key: effect.key, node: effect.node, part: effect.part, state }
        });
        Self { step, nodes, effects: effects.collect(), is_complete: !has_unknown_past }
    }
}

impl<D> Ctx<D> {
    /// The thread's steps that were dropped in flight since a run last finished, newest first and
    /// at most 16. Their updates never counted, but what their effects did to the world stands.
    pub fn discarded(&self) -> Vec<DiscardedStep> {
        let writer = self.task.scope.as_ref().and_then(|scope| scope.writer.as_ref());
        let steps = writer.map(|writer| writer.thread().facts().discarded.clone());
        steps.into_iter().flatten().rev().map(DiscardedStep::of).collect()
    }
}
