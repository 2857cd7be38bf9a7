use super::{
    Outcome, Pause, Watch,
    watch::{OfUpdate, OfValues},
};
use crate::{
    codec::Payload,
    context::{Origin, Phase, Report, Wanted},
    log::Segment,
    state::State,
};
use serde::Serialize;
use std::{
    fmt,
    ops::{BitOr, BitOrAssign},
};

/// One item of a run's stream. `S` is the state, and `U` its update.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event<S, U = <S as State>::Update> {
    /// A task's update, once its step is committed.
    Update {
        /// The task.
        origin: Origin,
        /// What it wrote.
        update: U,
    },
    /// The state after a committed step.
    Values {
        /// The step.
        step: u64,
        /// The state.
        state: S,
    },
    /// A task started, will be tried again, or ended.
    Task {
        /// The task.
        origin: Origin,
        /// What happened.
        phase: Phase,
    },
    /// A task called `cx.emit`.
    Custom {
        /// The task.
        origin: Origin,
        /// What it emitted.
        value: Payload,
    },
    /// The update of a task in a subgraph, whose state has a type of its own.
    SubgraphUpdate {
        /// The task.
        origin: Origin,
        /// What it wrote.
        update: Payload,
    },
    /// A subgraph's state after one of its steps.
    SubgraphValues {
        /// The subgraph's step.
        step: u64,
        /// The subgraph.
        path: Vec<Segment>,
        /// Its state.
        state: Payload,
    },
    /// The last event of a run that is done, with the final state.
    Done(S),
    /// The last event of a run that paused.
    Paused(Pause),
}

impl<S, U> Event<S, U> {
    /// The task that the event comes from, if it comes from one.
    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Update { origin, .. }
            | Self::Task { origin, .. }
            | Self::Custom { origin, .. }
            | Self::SubgraphUpdate { origin, .. } => Some(origin),
            _ => None,
        }
    }

    /// The same event, with any state in another form.
    pub(super) fn convert<T: From<S>>(self) -> Event<T, U> {
        match self {
            Self::Update { origin, update } => Event::Update { origin, update },
            Self::Values { step, state } => Event::Values { step, state: state.into() },
            Self::Task { origin, phase } => Event::Task { origin, phase },
            Self::Custom { origin, value } => Event::Custom { origin, value },
            Self::SubgraphUpdate { origin, update } => Event::SubgraphUpdate { origin, update },
            Self::SubgraphValues { step, path, state } => {
                Event::SubgraphValues { step, path, state }
            }
            Self::Done(state) => Event::Done(state.into()),
            Self::Paused(pause) => Event::Paused(pause),
        }
    }

    pub(super) fn of_report(report: Report) -> Self {
        match report {
            Report::Task(origin, phase) => Self::Task { origin, phase },
            Report::Custom(origin, value) => Self::Custom { origin, value },
            Report::SubgraphUpdate(origin, update) => Self::SubgraphUpdate { origin, update },
            Report::SubgraphValues(step, path, state) => Self::SubgraphValues { step, path, state },
        }
    }

    pub(super) fn of_outcome(outcome: Outcome<S>) -> Self {
        match outcome {
            Outcome::Done(state) => Self::Done(state),
            Outcome::Paused(pause) => Self::Paused(pause),
        }
    }
}

/// Which events a stream carries. Modes combine with `|`.
///
/// `S` is inferred. It lets a mode ask for `Clone` only if that mode copies something.
pub struct StreamMode<S: State> {
    update: Option<OfUpdate<S, Event<S>>>,
    values: Option<OfValues<S, Event<S>>>,
    tasks: bool,
    custom: bool,
}

impl<S: State> StreamMode<S> {
    /// Only the last item: the outcome or the error.
    pub const NONE: Self = Self { update: None, values: None, tasks: false, custom: false };

    /// [`Event::Task`].
    pub const TASKS: Self = Self { tasks: true, ..Self::NONE };

    /// [`Event::Custom`].
    pub const CUSTOM: Self = Self { custom: true, ..Self::NONE };

    pub(super) fn wanted(self) -> Wanted {
        let Self { update, values, tasks, custom } = self;
        Wanted { updates: update.is_some(), values: values.is_some(), tasks, custom }
    }

    pub(super) fn watch(
        self,
        deliver: impl Fn(Event<S>) + Send + Sync + 'static,
    ) -> Watch<S, Event<S>> {
        Watch {
            update: self.update,
            values: self.values,
            deliver: Box::new(deliver),
            copies: Vec::new(),
            owes_first_values: false,
        }
    }
}

impl<S: State<Update: Clone>> StreamMode<S> {
    /// [`Event::Update`] and [`Event::SubgraphUpdate`]. This is the default.
    pub const UPDATES: Self = Self {
        update: Some(|origin, update| Event::Update { origin, update: update.clone() }),
        ..Self::NONE
    };
}

impl<S: State + Clone> StreamMode<S> {
    /// [`Event::Values`] and [`Event::SubgraphValues`].
    pub const VALUES: Self = Self {
        values: Some(|step, _, state| Event::Values { step, state: state.clone() }),
        ..Self::NONE
    };
}

impl<S: State<Update: Clone>> Default for StreamMode<S> {
    fn default() -> Self {
        Self::UPDATES
    }
}

impl<S: State> BitOr for StreamMode<S> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            update: self.update.or(other.update),
            values: self.values.or(other.values),
            tasks: self.tasks | other.tasks,
            custom: self.custom | other.custom,
        }
    }
}

impl<S: State> BitOrAssign for StreamMode<S> {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<S: State> Clone for StreamMode<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: State> Copy for StreamMode<S> {}

impl<S: State> fmt::Debug for StreamMode<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wanted().fmt(f)
    }
}
