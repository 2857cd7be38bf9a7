const CAPACITY: usize = 2048;

/// Text put together at compile time, where there is no `format!`.
pub struct Message {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Message {
    pub(super) const fn new() -> Self {
        Self { bytes: [0; CAPACITY], len: 0 }
    }

    /// Appends each part that fits whole.
    pub(super) const fn push(&mut self, mut parts: &[&str]) {
        while let [part, rest @ ..] = parts {
            let free = self.bytes.split_at_mut(self.len).1;
            if let Some((room, _)) = free.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}
