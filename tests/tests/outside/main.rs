//! The features that stand on the public API alone, compiled as part of another crate. Their paths
//! into `crate` lead to what `agentflow` exports, so the use of anything else does not build.
#![allow(dead_code, unused_imports, reason = "a test exports nothing")]
#![allow(hidden_glob_reexports, reason = "the modules here take the place of the library's")]

pub use agentflow::*;

/// Hides the one that the macros call, which is public but no part of the API.
mod __private {}

#[path = "../../../agentflow/src/server/mod.rs"]
mod server;

#[cfg(feature = "temporal")]
#[path = "../../../agentflow/src/temporal/mod.rs"]
mod temporal;

mod serving;
