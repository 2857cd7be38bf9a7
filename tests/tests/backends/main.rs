//! The back ends, each against the real thing.

mod memory;
mod sqlite;
