//! `#[derive(State)]`: updates, reducers and write sets.

mod reducers;
mod updates;
