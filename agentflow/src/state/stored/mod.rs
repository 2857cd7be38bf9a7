//! A state as a thread stores it: a value per named field, and the effects of each step on them.

pub(crate) mod effects;
pub(crate) mod fields;
pub(crate) mod image;
pub(crate) mod replay;

use super::{
    FoldError, State,
    fold::{Fold, Written},
};
use crate::codec::Stored;
use effects::Effects;
use fields::{DeserializeFields, SerializeFields};
use image::{Image, LoadError};

/// A state that a thread can store. `#[derive(State)]` implements this when the state has a
/// `Default` and its fields have serde.
#[diagnostic::on_unimplemented(
    message = "the state `{Self}` cannot be stored in a thread",
    note = "a thread needs `Default` on the state, and `Serialize` and `Deserialize` on its fields"
)]
pub trait Durable: State<Update: Stored> + Default + SerializeFields + DeserializeFields {
    /// From `#[state(version = ..)]`; 1 without it.
    const VERSION: u32;
    #[doc(hidden)]
    const RETIRED: &'static [&'static str];

    #[doc(hidden)]
    fn fold_stored(
        &mut self,
        updates: &mut [Written<Self::Update>],
        fold: &mut Fold<'_, Effects>,
    ) -> Result<(), FoldError>;

    #[doc(hidden)]
    fn reset_per_run(&mut self);

    /// Puts each field that is never stored back to what a fresh load would give.
    #[doc(hidden)]
    fn reset_unstored(&mut self);

    /// What a field holds when the thread has no value for it.
    #[doc(hidden)]
    fn unstored() -> Self;

    /// Loads an earlier version, if the state has a `migrate`.
    #[doc(hidden)]
    fn migrate(image: &Image<'_>) -> Option<Result<Self, LoadError>>;
}
