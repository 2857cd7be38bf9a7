//! `graph!`: parse, check, analyze, expand.

pub mod analyze;
mod ast;
mod check;
mod expand;
mod limits;
mod parse;
mod text;

use crate::support::Errors;
use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(tokens: TokenStream) -> TokenStream {
    if let Some(span) = limits::too_deep(&tokens) {
        let message = format!(
            "brackets nest more than {} deep here\nhelp: move a part of this rule into a function",
            limits::DEPTH
        );
        return syn::Error::new(span, message).into_compile_error();
    }
    let mut errors = Errors::default();
    // Even a graph with mistakes expands, or every use of it would be one more error.
    let items = parse::parse(tokens, &mut errors).map(|mut graph| {
        let analysis = check::check(&mut graph, &mut errors);
        if !errors.is_empty() {
            // What was dropped may have been the only use of a variable.
            graph.attributes.lints.push(syn::parse_quote!(#[allow(unused)]));
        }
        expand::expand(&graph, analysis.as_ref())
    });
    quote!(#errors #items)
}
