//! The macros from the inside. A proc-macro crate exports no functions, so its modules are
//! compiled into this test.

#[path = "../../../agentflow-macros/src/graph/mod.rs"]
mod graph;
#[path = "../../../agentflow-macros/src/state/mod.rs"]
mod state;
#[path = "../../../agentflow-macros/src/support.rs"]
mod support;

mod any_tokens;
mod expansions;
mod soundness;
