//! Uses a type's `Debug` or `Clone` if it has one. Method lookup makes that choice: it tries
//! `Probe` itself before a reference to it.

use std::fmt::{self, Debug, Write};

/// The most bytes of an item that an error quotes.
const MAX_BYTES: usize = 200;

pub struct Probe<'a, T>(pub &'a T);

pub trait Describes {
    fn describe(&self) -> Option<String>;
}

impl<T: Debug> Describes for Probe<'_, T> {
    #[cold]
    fn describe(&self) -> Option<String> {
        let mut excerpt = Excerpt(String::new());
        if write!(excerpt, "{:?}", self.0).is_err() {
            excerpt.0.push('…');
        }
        Some(excerpt.0)
    }
}

pub trait Copies<T> {
    fn copy(&self) -> Option<T>;
}

impl<T: Clone> Copies<T> for Probe<'_, T> {
    fn copy(&self) -> Option<T> {
        Some(self.0.clone())
    }
}

pub trait NeitherCopiesNorDescribes<T> {
    fn describe(&self) -> Option<String> {
        None
    }

    fn copy(&self) -> Option<T> {
        None
    }
}

impl<T> NeitherCopiesNorDescribes<T> for &Probe<'_, T> {}

/// Fails once it is full, so that a large item is not formatted whole.
struct Excerpt(String);

impl Write for Excerpt {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = text.floor_char_boundary(MAX_BYTES - self.0.len());
        self.0.push_str(&text[..kept]);
        if kept == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
