//! How large a graph may be. The analysis is quadratic, and the parser recursive.

use proc_macro2::{Span, TokenStream, TokenTree};

pub const NODES: usize = 1024;
pub const EDGES: usize = 4096;
pub const DEPTH: usize = 48;

/// The first bracket that lies deeper than [`DEPTH`].
pub fn too_deep(tokens: &TokenStream) -> Option<Span> {
    let mut open = vec![tokens.clone().into_iter()];
    while let Some(innermost) = open.last_mut() {
        match innermost.next() {
            Some(TokenTree::Group(group)) if open.len() > DEPTH => return Some(group.span_open()),
            Some(TokenTree::Group(group)) => open.push(group.stream().into_iter()),
            Some(_) => {}
            None => drop(open.pop()),
        }
    }
    None
}
