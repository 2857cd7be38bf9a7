use serde::{Deserialize, Serialize};
use std::{borrow::Cow, sync::Arc};

/// The key of an item to remove from a list with `upsert(key = id)`: a whole number or a text.
///
/// A macro cannot name the type of the item's `id`. To keep that type, whatever it is, write
/// `upsert(key = id: Type)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Key<'a> {
    /// Zero or more.
    Natural(u64),
    /// Less than zero.
    Negative(i64),
    /// A text.
    Text(Cow<'a, str>),
}

impl Key<'_> {
    /// The same key, borrowing nothing.
    pub fn into_owned(self) -> Key<'static> {
        match self {
            Self::Natural(number) => Key::Natural(number),
            Self::Negative(number) => Key::Negative(number),
            Self::Text(text) => Key::Text(text.into_owned().into()),
        }
    }
}

/// A whole number or a text, as a [`Key`].
pub trait AsKey {
    /// The key, which must be equal just when the values are.
    fn as_key(&self) -> Key<'_>;
}

macro_rules! keys {
    (natural: $($natural:ty),*; signed: $($signed:ty),*; text: $($text:ty),*) => {
        $(impl AsKey for $natural {
            fn as_key(&self) -> Key<'_> {
                Key::Natural(*self as u64)
            }
        })*
        $(impl AsKey for $signed {
            fn as_key(&self) -> Key<'_> {
                u64::try_from(*self).map_or(Key::Negative(*self as i64), Key::Natural)
            }
        })*
        $(impl AsKey for $text {
            fn as_key(&self) -> Key<'_> {
                Key::Text(Cow::Borrowed(self))
            }
        })*
    };
}

keys! {
    natural: u8, u16, u32, u64, usize;
    signed: i8, i16, i32, i64, isize;
    text: str, String, Box<str>, Arc<str>, Cow<'_, str>
}

impl<K: AsKey + ?Sized> AsKey for &K {
    fn as_key(&self) -> Key<'_> {
        (**self).as_key()
    }
}
