use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use std::fmt;

/// The type of a field that is dropped on purpose, in any struct or variant that a thread stores.
///
/// A stored field that its struct no longer has is an error. Keep its name, with this type: it
/// reads any value, or none, and is written as null.
///
/// ```
/// use agentflow::{prelude::*, state::Retired};
///
/// #[derive(Default, Serialize, Deserialize)]
/// struct Customer {
///     name: String,
///     fax: Retired,
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Retired;

impl<'de> Deserialize<'de> for Retired {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // As an option, so that the field may be missing.
        from.deserialize_option(Anything)
    }
}

/// Unlike `IgnoredAny` it refuses a newtype, which is how a load probes for fields that are unread.
struct Anything;

macro_rules! scalars {
    ($($method:ident($($ty:ty)?))*) => {$(
        fn $method<E>(self $(, _: $ty)?) -> Result<Retired, E> {
            Ok(Retired)
        }
    )*};
}

impl<'de> Visitor<'de> for Anything {
    type Value = Retired;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_none() visit_unit() visit_bool(bool) visit_i64(i64) visit_i128(i128) visit_u64(u64)
        visit_u128(u128) visit_f64(f64) visit_str(&str) visit_bytes(&[u8])
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Retired, D::Error> {
        from.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Retired, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Retired)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Retired, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Retired)
    }
}
