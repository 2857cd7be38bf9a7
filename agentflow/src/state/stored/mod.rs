//! A state as a thread stores it: a value per named field, and the effects of each step on them.

pub(crate) mod effects;
pub(crate) mod fields;
pub(crate) mod image;
mod layout;
pub(crate) mod replay;

use super::{
    FieldInfo, FoldError, State,
    fold::{Fold, Written},
};
use crate::codec::{CodecError, Reader, Stored, Writer};
use effects::Effects;
use fields::{DeserializeFields, SerializeFields};
use image::{Image, LoadError};

/// A state that a thread can store. `#[derive(State)]` implements this when the state has a
/// `Default` and its fields have serde.
#[diagnostic::on_unimplemented(
    message = "the state `{Self}` cannot be stored in a thread",
    note = "a thread needs `Default` on the state, and `Serialize` and `Deserialize` on its fields"
)]
pub trait Durable:
    State<Update: Stored + SerializeFields + DeserializeFields>
    + Default
    + SerializeFields
    + DeserializeFields
{
    /// From `#[state(version = ..)]`; 1 without it.
    const VERSION: u32;
    #[doc(hidden)]
    const RETIRED: &'static [&'static str];

    /// The fields that are stored, each under its stored name. [`AllFields`](fields::AllFields)
    /// writes just these.
    fn stored_fields() -> impl Iterator<Item = FieldInfo> {
        let stored = Self::FIELDS.iter().zip(Self::NAMES).filter(|(_, name)| !name.skipped);
        stored.map(|(field, name)| FieldInfo { name: name.current, ..*field })
    }

    /// Reads a value of the field and writes it again. Says whether it differs from the field's.
    #[doc(hidden)]
    fn reread_field(
        &self,
        index: usize,
        from: &mut Reader<'_>,
        to: &mut Writer<'_>,
    ) -> Result<bool, CodecError>;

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
