use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};
use std::{fmt, hash::Hasher};

/// Names a thread, task, child, question or effect. All but a thread's follow from their parent's,
/// so a rerun finds what an earlier run recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub u128);

impl Id {
    /// Stands for the task or the subgraph that a note of format 1 does not name.
    pub const UNKNOWN: Self = Self(0);

    pub fn random() -> Self {
        Self(crate::plumbing::random())
    }

    /// The id of something that belongs to `self`, told from its siblings by `parts`.
    pub fn child(self, parts: &[&[u8]]) -> Self {
        let mut hasher = SipHasher13::new_with_key(&self.0.to_le_bytes());
        for part in parts {
            hasher.write(&(part.len() as u64).to_le_bytes());
            hasher.write(part);
        }
        Self(hasher.finish128().as_u128())
    }

    /// The task in place `slot` of the frontier that was chosen at step `visit`.
    pub fn task(self, visit: u64, slot: usize) -> Self {
        self.child(&[b"task", &visit.to_le_bytes(), &(slot as u64).to_le_bytes()])
    }

    pub fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// What the log keeps of a caller's request id. It is also the message id of that request's signal.
pub fn request_number(id: &str) -> u64 {
    Id(0).child(&[b"request", id.as_bytes()]).0 as u64
}

macro_rules! public_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It displays and serializes as a UUID.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) Id);

        impl $name {
            /// The id with these bits.
            pub const fn from_u128(bits: u128) -> Self {
                Self(Id(bits))
            }

            /// Its bits.
            pub const fn as_u128(self) -> u128 {
                self.0.0
            }

            /// Reads what it displays as.
            pub fn parse(text: &str) -> Option<Self> {
                let id = Self(Id::parse(&text.replace('-', ""))?);
                id.to_string().eq_ignore_ascii_case(text).then_some(id)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let hex = self.0.to_string();
                let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]);
                f.pad(&groups.join("-"))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = String::deserialize(from)?;
                let invalid = || serde::de::Error::custom(format_args!("{text:.64?} is not a UUID"));
                Self::parse(&text).ok_or_else(invalid)
            }
        }
    };
}

public_id! {
    /// Names a run: one input, and all that follows from it.
    RunId
}

public_id! {
    /// Names one call that started or resumed a run.
    CallId
}

impl CallId {
    pub(crate) fn random() -> Self {
        Self::shaped(Id::random())
    }

    /// A repeat of a request finds its call by this.
    pub(crate) fn of_request(thread: &str, request: u64) -> Self {
        Self::shaped(Id(request.into()).child(&[b"call", thread.as_bytes()]))
    }

    /// The id of its message, while it waits in the queue.
    pub(crate) fn message(self) -> u64 {
        self.0.0 as u64
    }

    /// Sets the version and variant bits of a random UUID, which some clients check.
    fn shaped(Id(bits): Id) -> Self {
        Self(Id(bits & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62))
    }
}
