//! What a graph needs to run on a thread. It holds only if the state and the items have serde.

use super::{Context, checked_alias};
use crate::support::borrows;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

/// The aliases of the graphs that a node's `#[subgraph]` names.
pub fn children(cx: &Context, node: usize) -> Vec<Ident> {
    let count = cx.graph.nodes[node].attributes.subgraphs.len();
    (0..count)
        .map(|child| format_ident!("__Node{node}Child{child}", span = Span::mixed_site()))
        .collect()
}

pub fn expand(cx: &Context) -> TokenStream {
    let Context { graph, library, support, node_enum, task_enum, state, shareable, .. } = cx;
    let (name, span) = (&graph.name, Span::mixed_site());
    let (item_variants, items) = cx.items();
    let tasks = cx.nodes().map(|(index, _)| {
        let variant = &cx.variants[index];
        let item = cx.item(index).map(|_| quote_spanned!(span=> (#support::read_item(item)?)));
        quote!(#node_enum::#variant => ::core::result::Result::Ok(#task_enum::#variant #item))
    });
    let aliases = cx.nodes().flat_map(|(index, node)| {
        let children = children(cx, index).into_iter().zip(&node.attributes.subgraphs);
        children.map(|(alias, child)| checked_alias(cx, &alias, &quote!(#child), "is_graph"))
    });
    let visits = cx.nodes().filter(|(_, node)| !node.attributes.subgraphs.is_empty());
    let visits = visits.map(|(index, _)| {
        let (variant, children) = (&cx.variants[index], children(cx, index));
        quote_spanned! {span=>
            #node_enum::#variant => {
                use #support::{VisitDurable as _, VisitInMemory as _};
                #((&#support::Child::<#children>::NEW).visit(visitor);)*
            }
        }
    });
    if cx.nodes().any(|(_, node)| borrows(&node.item)) {
        return quote!(#(#aliases)*);
    }
    quote_spanned! {span=>
        #(#aliases)*

        impl #library::graph::DurableGraph for #name
        where
            #shareable
            for<'a> #state: #library::state::Durable,
            #(for<'a> #items: #support::Stored,)*
        {
            fn write_item(
                task: &#task_enum,
                out: &mut ::std::vec::Vec<::core::primitive::u8>,
            ) -> ::core::result::Result<(), #support::CodecError> {
                use #support::Incomparable as _;
                match task {
                    #(#task_enum::#item_variants(item) => {
                        #support::write_item(item, out, |a, b| #support::Compare(a, b).differ())
                    })*
                    _ => ::core::result::Result::Ok(()),
                }
            }

            fn read_task(
                node: #node_enum,
                item: &[::core::primitive::u8],
            ) -> ::core::result::Result<#task_enum, #support::CodecError> {
                match node { #(#tasks,)* }
            }

            fn visit_subgraphs(node: #node_enum, visitor: &mut impl #support::SubgraphVisitor) {
                match node {
                    #(#visits)*
                    _ => {}
                }
            }
        }
    }
}
