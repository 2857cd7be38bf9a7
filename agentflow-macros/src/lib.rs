//! The macros of `agentflow`. Use them through that crate, which documents them.

mod support;
