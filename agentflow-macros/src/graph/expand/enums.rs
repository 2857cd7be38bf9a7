//! The enum of a graph's nodes, and that of its tasks.

use super::Context;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

pub fn expand(cx: &Context) -> TokenStream {
    let (nodes, tasks) = (nodes(cx), tasks(cx));
    quote!(#nodes #tasks)
}

fn nodes(cx: &Context) -> TokenStream {
    let Context { graph, library, support, node_enum, variants, shareable, .. } = cx;
    let (visibility, name) = (&graph.visibility, &graph.name);
    let doc = format!(" The nodes of `{name}`, in the order of their rules.");
    let docs = graph.nodes.iter().map(|node| match &node.attributes.docs[..] {
        [] => {
            let doc = format!(" The node `{}`.", node.name());
            quote!(#[doc = #doc])
        }
        docs => quote!(#(#docs)*),
    });
    let span = Span::mixed_site();
    let index = match variants.len() {
        0 => quote_spanned!(span=> match self {}),
        _ => quote_spanned!(span=> self as ::core::primitive::usize),
    };
    quote_spanned! {span=>
        #[doc = #doc]
        #[derive(
            ::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::hash::Hash,
            ::core::cmp::PartialEq, ::core::cmp::Eq, ::core::cmp::PartialOrd, ::core::cmp::Ord,
        )]
        #visibility enum #node_enum {
            #(#docs #variants,)*
        }

        impl #library::graph::Node for #node_enum {
            const ALL: &'static [Self] = &[#(Self::#variants),*];

            #[inline]
            fn index(self) -> ::core::primitive::usize {
                #index
            }

            #[inline]
            fn name(self) -> &'static ::core::primitive::str {
                #name::topology().nodes[#library::graph::Node::index(self)].name
            }
        }

        impl ::core::fmt::Display for #node_enum {
            fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                formatter.pad(#library::graph::Node::name(*self))
            }
        }

        impl #support::Serialize for #node_enum {
            fn serialize<__S: #support::Serializer>(
                &self,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                serializer.serialize_str(#library::graph::Node::name(*self))
            }
        }

        impl<'de> #support::Deserialize<'de> for #node_enum where #shareable {
            fn deserialize<__D: #support::Deserializer<'de>>(
                deserializer: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                #support::deserialize_node::<#name, __D>(deserializer)
            }
        }
    }
}

/// Its impls hold only if those of the items do. `for<'a>` makes such a bound a mere condition.
fn tasks(cx: &Context) -> TokenStream {
    let Context { graph, library, task_enum, shareable, .. } = cx;
    let (visibility, name) = (&graph.visibility, &graph.name);
    let doc = format!(" A node of `{name}`, with its item if it takes one.");
    let definitions = cx.nodes().map(|(index, node)| {
        let (doc, variant) = (format!(" A task of `{}`.", node.name()), &cx.variants[index]);
        let item = cx.item(index).map(|item| quote!((#item)));
        quote!(#[doc = #doc] #variant #item)
    });
    let (variants, items) = cx.items();
    let labels = variants.iter().map(ToString::to_string);
    let node_of = quote!(<#name as #library::graph::Graph>::node_of);
    quote_spanned! {Span::mixed_site()=>
        #[doc = #doc]
        #visibility enum #task_enum {
            #(#definitions,)*
        }

        impl ::core::fmt::Debug for #task_enum where #shareable #(for<'a> #items: ::core::fmt::Debug,)* {
            fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self {
                    #(Self::#variants(item) => formatter.debug_tuple(#labels).field(item).finish(),)*
                    _ => ::core::fmt::Debug::fmt(&#node_of(self), formatter),
                }
            }
        }

        impl ::core::cmp::PartialEq for #task_enum where #shareable #(for<'a> #items: ::core::cmp::PartialEq,)* {
            fn eq(&self, other: &Self) -> ::core::primitive::bool {
                match (self, other) {
                    #((Self::#variants(left), Self::#variants(right)) => *left == *right,)*
                    _ => #node_of(self) == #node_of(other),
                }
            }
        }
    }
}

pub fn node_of(cx: &Context) -> TokenStream {
    let Context { node_enum, task_enum, variants, .. } = cx;
    quote_spanned! {Span::mixed_site()=>
        #[inline]
        fn node_of(task: &#task_enum) -> #node_enum {
            match *task {
                #(#task_enum::#variants { .. } => #node_enum::#variants,)*
            }
        }
    }
}
