//! States, their updates, and the reducers that fold one into the other.

#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod extremes;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod failure;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod fold;
#[allow(missing_docs, reason = "only the macros reach what has none")]
mod index;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod journal;
mod key;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod pending;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod reducers;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod stored;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod text;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod upsert;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod writes;

pub use crate::codec::Retired;
pub use failure::FoldError;
pub(crate) use index::Indexes;
pub use key::{AsKey, Key};
pub use reducers::Sum;
pub use stored::{Durable, fields::AllFields};
pub use writes::{All, NotWritable, Only, WriteSet, Writes};

use fold::{Fold, Written};
use journal::Silent;

/// The data that a graph's nodes read and update. Only `#[derive(State)]` implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a state",
    label = "expected a struct that derives `State`",
    note = "add `#[derive(State)]` to it"
)]
pub trait State: Sized + Send + Sync + 'static {
    /// A partial update that may write any field.
    type Update: Default + Send + Sync + 'static;

    /// Its fields, in the order declared.
    const FIELDS: &'static [FieldInfo];

    #[doc(hidden)]
    fn fold_all(
        &mut self,
        updates: &mut [Written<Self::Update>],
        fold: &mut Fold<'_, Silent>,
    ) -> Result<(), FoldError>;

    /// Folds one update in, as a step would. After an error the state may hold part of the update.
    fn apply(&mut self, update: Self::Update) -> Result<(), FoldError> {
        let updates = &mut [Written { by: 0, update }];
        self.fold_all(updates, &mut Fold::new(Self::FIELDS, &mut Silent::default()))
    }
}

/// What a run in memory or a subgraph starts from: a state, or an update to its default.
#[diagnostic::on_unimplemented(
    message = "a run of the state `{S}` cannot start from `{Self}`",
    label = "expected a `{S}`, or an update of it",
    note = "to start from an update, the state needs `Default`"
)]
pub trait Initial<S> {
    #[doc(hidden)]
    fn into_state(self) -> Result<S, FoldError>;
}

#[diagnostic::do_not_recommend]
impl<S: State> Initial<S> for S {
    #[inline]
    fn into_state(self) -> Result<S, FoldError> {
        Ok(self)
    }
}

/// One field of a state. Only `#[derive(State)]` makes one, and it may gain fields.
#[derive(Debug)]
pub struct FieldInfo {
    /// Its name, without `r#`.
    pub name: &'static str,
    /// Whether it has a reducer, so that two tasks of one step may write it.
    pub has_reducer: bool,
    /// Whether it has `#[state(per_run)]`.
    pub per_run: bool,
}
