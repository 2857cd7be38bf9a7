//! The macros in hostile surroundings. That this crate passes clippy is half of the test.
#![deny(missing_docs, missing_debug_implementations, unreachable_pub, unused_qualifications)]
#![deny(rust_2018_idioms, trivial_casts, unused_results, unnameable_types, unused)]
#![deny(clippy::pedantic, clippy::nursery, clippy::unwrap_used, clippy::indexing_slicing)]

pub mod documented;
#[cfg(test)]
mod names;
#[cfg(test)]
mod nested;
#[cfg(test)]
mod shadowed;
