/// What is left of the bytes that [`read_back`](super::Checkpointer::read_back) may return.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// `None` once it is overdrawn.
    left: Option<usize>,
    is_untouched: bool,
}

impl Budget {
    pub(super) fn new(bytes: usize) -> Self {
        Self { left: Some(bytes), is_untouched: true }
    }

    /// Whether a record of this size fits. The first always does.
    pub(super) fn fits(self, size: usize) -> bool {
        self.is_untouched || self.left.is_some_and(|left| size <= left)
    }

    /// Spends on a record, if it fits.
    pub(super) fn take(&mut self, size: usize) -> bool {
        let fits = self.fits(size);
        if fits {
            self.left = self.left.and_then(|left| left.checked_sub(size));
            self.is_untouched = false;
        }
        fits
    }
}
