//! The types whose default can start a `min` or a `max`, since it wins against no value.

use std::time::Duration;

#[diagnostic::on_unimplemented(
    message = "the default of this `{Self}` would take part in `min`, and may always win",
    label = "starts from its default",
    note = "make the field an `Option<{Self}>`, whose `None` counts as no value",
    note = "or, if it is meant to start from its default, write `#[reducer(min(from_default))]`"
)]
pub trait StartsMin {}

#[diagnostic::on_unimplemented(
    message = "the default of this `{Self}` would take part in `max`, and may always win",
    label = "starts from its default",
    note = "make the field an `Option<{Self}>`, whose `None` counts as no value",
    note = "or, if it is meant to start from its default, write `#[reducer(max(from_default))]`"
)]
pub trait StartsMax {}

#[diagnostic::do_not_recommend]
impl<T> StartsMin for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T> StartsMax for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T> StartsMax for Vec<T> {}

macro_rules! least_by_default {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl StartsMax for $ty {}
    )*};
}

least_by_default!(u8, u16, u32, u64, u128, usize, bool, char, String, &str, Duration);

#[inline]
pub fn starts_min<T: StartsMin>(_: &T) {}

#[inline]
pub fn starts_max<T: StartsMax>(_: &T) {}
