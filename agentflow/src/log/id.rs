use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher13};
use std::{fmt, hash::Hasher};

/// Names a thread, task, child, question or effect. All but a thread's follow from their parent's,
/// so a rerun finds what an earlier run recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub u128);

impl Id {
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
