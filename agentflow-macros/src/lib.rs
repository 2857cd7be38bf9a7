//! The macros of `agentflow`. Use them through that crate, which documents them.

mod graph;
mod state;
mod support;

use proc_macro::TokenStream;

#[proc_macro]
pub fn graph(input: TokenStream) -> TokenStream {
    graph::expand(input.into()).into()
}

#[proc_macro_derive(State, attributes(reducer, state))]
pub fn derive_state(input: TokenStream) -> TokenStream {
    state::derive(input.into()).into()
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Update(input: TokenStream) -> TokenStream {
    state::narrow(input.into()).into()
}
