//! `#[derive(State)]`: updates, reducers and write sets.

mod long_lists;
mod reducers;
mod setters;
mod updates;
