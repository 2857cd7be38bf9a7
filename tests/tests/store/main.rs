//! The store, on each of its back ends.

mod backends;
mod cache;
mod items;
