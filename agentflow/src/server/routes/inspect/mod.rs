//! The routes under `/agentflow`, which show graphs and threads in this library's own terms.

pub mod graphs;
pub mod threads;
mod views;
