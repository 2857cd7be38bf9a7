//! A checked graph to Rust: descriptions and `match` arms, which the library's loop drives.
//!
//! Each of the user's types and functions is named exactly once, in an alias or a small function of
//! its own. So rustc reports a wrong one once, and takes the rest of the expansion on trust.

mod durable;
mod enums;
mod nodes;
mod races;
mod rules;
mod topology;

use super::{
    analyze::Analysis,
    ast::{Graph, GraphAttributes, Node, name_of},
    check::variant_name,
};
use crate::support::{generated_at, library, proven, respan};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::collections::HashSet;
use syn::{Ident, spanned::Spanned};

/// The graph, and the names that the parts of its expansion share.
struct Context<'a> {
    graph: &'a Graph,
    library: TokenStream,
    /// The library's hidden module for this macro.
    support: TokenStream,
    node_enum: Ident,
    task_enum: Ident,
    variants: Vec<Ident>,
    /// The aliases of the user's types.
    state: Ident,
    deps: Ident,
    /// A bound that always holds. If either type has been reported, it silences what relies on it.
    shareable: TokenStream,
}

pub fn expand(graph: &Graph, analysis: Option<&Analysis>) -> TokenStream {
    let cx = Context::new(graph);
    let Context { library, node_enum, task_enum, state, deps, shareable, .. } = &cx;
    let Graph { name, attributes: GraphAttributes { lints, .. }, .. } = graph;
    let words = graph.nodes.len().div_ceil(64);

    let (aliases, handle, enums) = (aliases(&cx), handle(&cx), enums::expand(&cx));
    let topology = topology::expand(&cx, analysis);
    let (node_functions, node_methods) = nodes::expand(&cx);
    let (rule_functions, route) = rules::expand(&cx);
    let node_of = enums::node_of(&cx);
    let durable = durable::expand(&cx);
    let races = analysis.map(|analysis| races::expand(&cx, analysis));
    quote_spanned! {Span::mixed_site()=>
        #aliases
        #handle
        #enums
        #(#lints)*
        const _: () = {
            #node_functions
            #rule_functions

            impl #library::graph::Graph for #name where #shareable {
                type State = #state;
                type Deps = #deps;
                type Node = #node_enum;
                type Task = #task_enum;
                type Set = [::core::primitive::u64; #words];

                const TOPOLOGY: &'static #library::graph::Topology = &#topology;

                #[inline]
                fn into_deps(self) -> ::std::sync::Arc<#deps> {
                    self.deps
                }

                #node_of
                #route
                #node_methods
            }

            #durable
            #races
        };
    }
}

impl<'a> Context<'a> {
    fn new(graph: &'a Graph) -> Self {
        let (library, name) = (library(), name_of(&graph.name));
        let span = generated_at(graph.name.span());
        let mut taken = HashSet::new();
        let variants = graph.nodes.iter().enumerate().map(|(index, node)| {
            let mut variant = variant_name(&node.name());
            // The clash has been reported.
            if !taken.insert(variant.clone()) {
                variant = format!("{variant}__{index}");
            }
            Ident::new(&variant, generated_at(node.ident.span()))
        });
        let [state, deps] = ["State", "Deps"].map(|it| format_ident!("__{name}{it}", span = span));
        let support = quote!(#library::__private);
        Self {
            shareable: quote! {
                #support::Unit<(#state, #deps)>: ::core::marker::Send + ::core::marker::Sync,
            },
            graph,
            support,
            library,
            node_enum: format_ident!("{name}Node", span = span),
            task_enum: format_ident!("{name}Task", span = span),
            variants: variants.collect(),
            state,
            deps,
        }
    }

    fn nodes(&self) -> impl Iterator<Item = (usize, &'a Node)> {
        self.graph.nodes.iter().enumerate()
    }

    /// The alias of a node's item type.
    fn item(&self, node: usize) -> Option<Ident> {
        let span = generated_at(self.graph.nodes[node].item.as_ref()?.span());
        Some(format_ident!("__{}Item{node}", name_of(&self.graph.name), span = span))
    }

    /// The variant and item type of each node that takes an item.
    fn items(&self) -> (Vec<&Ident>, Vec<Ident>) {
        self.nodes().filter_map(|(node, _)| Some((&self.variants[node], self.item(node)?))).unzip()
    }

    /// The pattern of a node's task. It binds `item` by reference, if there is one.
    fn task_pattern(&self, node: usize) -> TokenStream {
        let (task_enum, variant) = (&self.task_enum, &self.variants[node]);
        let item = self.item(node).map(|_| quote_spanned!(Span::mixed_site()=> (ref item)));
        quote!(#task_enum::#variant #item)
    }
}

fn aliases(cx: &Context) -> TokenStream {
    let Context { graph, state, deps, .. } = cx;
    let state = checked_alias(cx, state, &graph.state, "is_state");
    let deps_type = graph.deps.clone().unwrap_or_else(|| quote!(()));
    let deps = checked_alias(cx, deps, &deps_type, "is_deps");
    let items = cx.nodes().filter_map(|(index, node)| {
        let item = node.item.as_ref()?;
        Some(checked_alias(cx, &cx.item(index)?, item, "is_item"))
    });
    quote!(#state #deps #(#items)*)
}

/// The unchecked alias behind a [`checked_alias`].
fn declared(alias: &Ident, span: Span) -> Ident {
    format_ident!("{alias}Declared", span = span)
}

/// An alias of the user's type. If the type fails `check`, rustc reports that once, and then says
/// nothing about any use of the alias.
fn checked_alias(cx: &Context, alias: &Ident, kind: &TokenStream, check: &str) -> TokenStream {
    let span = generated_at(kind.span());
    let (support, check) = (respan(&cx.support, span), Ident::new(check, span));
    let declared = declared(alias, span);
    let checked = proven(&quote_spanned!(span=> #support::#check::<#declared>()), &declared, span);
    quote_spanned! {span=>
        type #declared = #kind;
        #[cfg(not(doc))]
        type #alias = #checked;
        #[cfg(doc)]
        type #alias = #declared;
    }
}

/// The graph's own type. Its methods are inherent, so that nothing need be imported.
fn handle(cx: &Context) -> TokenStream {
    let Context { graph, library, support, node_enum, task_enum, state, deps, .. } = cx;
    let (Graph { attributes: GraphAttributes { docs, .. }, visibility, name, .. }, shareable) =
        (graph, &cx.shareable);
    let span = Span::mixed_site();
    let drawing = topology::documentation(cx);
    // The check looks into the deps, which may hold this very graph.
    let held = declared(deps, deps.span());
    let constructor = match graph.deps {
        Some(_) => quote_spanned! {span=>
            impl #name {
                /// The graph, with the deps that its nodes and rules will be given.
                pub fn new(deps: #deps) -> Self {
                    Self { deps: ::std::sync::Arc::new(deps) }
                }
            }
        },
        None => quote_spanned! {span=>
            impl #name {
                /// The graph, which has no deps.
                pub fn new() -> Self {
                    Self { deps: ::std::sync::Arc::new(()) }
                }
            }

            impl ::core::default::Default for #name {
                fn default() -> Self {
                    Self::new()
                }
            }
        },
    };
    quote_spanned! {span=>
        #(#docs)*
        #[doc = #drawing]
        #[derive(::core::clone::Clone)]
        #visibility struct #name {
            deps: ::std::sync::Arc<#held>,
        }

        #constructor

        impl #name where #shareable {
            /// Runs the graph in memory, from a state or from an update to its default. Await the
            /// result for the final state, or stream it.
            pub fn run(&self, initial: impl #library::state::Initial<#state>) -> #library::Run<Self> {
                #library::__private::run(::core::clone::Clone::clone(self), initial)
            }

            /// Keeps this graph's threads in `checkpointer`.
            pub fn checkpointer(
                self,
                checkpointer: impl #library::checkpoint::Checkpointer,
            ) -> #library::App<Self> {
                #library::App::new(self, checkpointer)
            }

            /// The tasks that the rule of a node, or of `START` for `None`, selects in `state`.
            pub fn select(
                &self,
                from: impl ::core::convert::Into<::core::option::Option<#node_enum>>,
                state: &#state,
            ) -> ::std::vec::Vec<#task_enum> {
                #support::select::<Self>(::core::convert::Into::into(from), state, &self.deps)
            }

            /// Its nodes and edges, as data.
            pub fn topology() -> &'static #library::graph::Topology {
                <Self as #library::graph::Graph>::TOPOLOGY
            }

            /// Its nodes and edges, as a Mermaid flowchart.
            pub fn mermaid() -> ::std::string::String {
                Self::topology().mermaid()
            }
        }

        impl ::core::convert::AsRef<Self> for #name {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        impl ::core::fmt::Debug for #name {
            fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                formatter.debug_struct(Self::topology().name).finish_non_exhaustive()
            }
        }
    }
}
