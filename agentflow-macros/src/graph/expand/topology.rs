//! The graph as data, and as text for its rustdoc.

use super::{Context, durable::children};
use crate::graph::{
    analyze::Analysis,
    ast::{Link, Target, name_of},
};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::Meta;

pub fn expand(cx: &Context, analysis: Option<&Analysis>) -> TokenStream {
    let (library, name) = (&cx.library, name_of(&cx.graph.name));
    let start = edges(cx, cx.graph.starts.first().map_or(&Target::Broken, |start| &start.target));
    let nodes = cx.nodes().map(|(index, node)| {
        let feeders = analysis.filter(|_| node.attributes.join.is_some()).map(|analysis| {
            let words =
                analysis.feeders[index].words().iter().copied().map(Literal::u64_unsuffixed);
            quote!(&[#(#words),*])
        });
        node_info(cx, index, feeders)
    });
    let aliases = &cx.graph.attributes.aliases;
    quote! {
        #library::graph::Topology {
            name: #name,
            aliases: &[#(#aliases),*],
            module: ::core::module_path!(),
            start: #start,
            nodes: &[#(#nodes),*],
        }
    }
}

fn node_info(cx: &Context, index: usize, feeders: Option<TokenStream>) -> TokenStream {
    let Context { library, support, .. } = cx;
    let node = &cx.graph.nodes[index];
    let attributes = &node.attributes;
    let (name, takes_item, feeders) = (node.name(), node.item.is_some(), option(feeders));
    let (spawn, memo, edges) = (attributes.spawn, attributes.memo, edges(cx, &node.target));
    let aliases = attributes.aliases.iter().map(|(alias, _)| alias);
    let docs = attributes.docs.iter().filter_map(|doc| match &doc.meta {
        Meta::NameValue(doc) => Some(&doc.value),
        Meta::Path(_) | Meta::List(_) => None,
    });
    let has_policy = attributes.has_policy();
    let children = children(cx, index);
    quote! {
        #library::graph::NodeInfo {
            name: #name,
            aliases: &[#(#aliases),*],
            docs: &[#(#docs),*],
            takes_item: #takes_item,
            feeders: #feeders,
            has_policy: #has_policy,
            spawn: #spawn,
            memo: #memo,
            edges: #edges,
            subgraphs: &[#(#support::topology_of::<#children>),*],
        }
    }
}

fn edges(cx: &Context, target: &Target) -> TokenStream {
    let library = &cx.library;
    let edges = target.links().into_iter().map(|link| {
        let to = option(link.edge.and_then(|edge| edge.node));
        let condition = option(condition(&link));
        quote!(#library::graph::Edge { to: #to, condition: #condition })
    });
    quote!(&[#(#edges),*])
}

fn condition(link: &Link) -> Option<String> {
    (!link.conditions.is_empty()).then(|| link.conditions.join("; "))
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

/// One line for each edge. No line starts with the user's text, so none can close the block.
pub fn documentation(cx: &Context) -> String {
    let graph = cx.graph;
    let starts = graph.starts.iter().map(|_| "START".to_owned());
    let nodes = graph.nodes.iter().map(|node| match node.attributes.join {
        Some(_) => format!("{} (join)", node.name()),
        None => node.name(),
    });
    let summary =
        if graph.attributes.docs.is_empty() { " A graph of nodes and rules.\n" } else { "" };
    let mut text = format!("{summary}\n # Edges\n\n ```text\n");
    for (from, target) in starts.chain(nodes).zip(graph.targets()) {
        for link in target.links() {
            let to = link.edge.map_or("END".to_owned(), |edge| name_of(&edge.to));
            let condition = condition(&link).map(|it| format!("    [{it}]")).unwrap_or_default();
            text += &format!(" {from} -> {to}{condition}\n");
        }
    }
    text + " ```"
}
