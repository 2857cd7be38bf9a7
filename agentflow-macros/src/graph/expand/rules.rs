//! Rules to code that pushes tasks onto the next frontier.

use super::Context;
use crate::{
    graph::ast::{Arm, Branch, Edge, For, Match, Target},
    support::{flatten, generated_at, respan},
};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

/// The functions for the rules that hold expressions, and `Graph::route`.
pub fn expand(cx: &Context) -> (TokenStream, TokenStream) {
    let Context { graph, library, support, node_enum, state, deps, shareable, .. } = cx;
    let (name, span) = (&graph.name, Span::mixed_site());
    let parameters = quote_spanned! {span=>
        state: &#state, deps: &#deps, next: &mut #library::__private::Frontier<#name>
    };

    let start = graph.starts.first().map(|start| (&start.keyword, &start.target));
    let (keyword, start) = start.unwrap_or((name, &Target::Broken));
    let nodes = cx.nodes().map(|(index, node)| {
        let variant = &cx.variants[index];
        (quote!(::core::option::Option::Some(#node_enum::#variant)), &node.ident, &node.target)
    });
    let (mut functions, mut arms) = (mentions(cx), TokenStream::new());
    let rules = [(quote!(::core::option::Option::None), keyword, start)].into_iter().chain(nodes);
    for (index, (pattern, from, target)) in rules.enumerate() {
        let body = statements(cx, target, 0);
        if is_fixed(target) {
            arms.extend(quote!(#pattern => { #body }));
            continue;
        }
        // In a function of its own, a mistake hides none in another rule. Its return type keeps a
        // bare `return` in an expression from selecting nothing.
        let (function, bindings) = (format_ident!("__rule_{index}", span = span), bindings(&body));
        let selected = respan(quote!(#support::Selected), generated_at(from.span()));
        functions.extend(quote_spanned! {span=>
            #[inline]
            fn #function(#parameters) -> #selected where #shareable {
                #bindings
                #body
                #selected
            }
        });
        arms.extend(quote_spanned!(span=> #pattern => { #function(state, deps, next); }));
    }
    let route = quote_spanned! {span=>
        #[inline]
        fn route(from: ::core::option::Option<#node_enum>, #parameters) {
            match from {
                #arms
            }
        }
    };
    (functions, route)
}

fn is_fixed(target: &Target) -> bool {
    match target {
        Target::Edge(edge) => edge.item.is_none(),
        Target::End | Target::Broken => true,
        Target::All(_, targets) => targets.iter().all(is_fixed),
        Target::If(..) | Target::Match(_) | Target::For(_) | Target::Panic(_) => false,
    }
}

/// Lets `code` see `state` and `deps`.
///
/// Under `macro_rules!`, each mention may come from another macro or from its caller, and is then
/// another variable. So each is bound by its own token, besides those that format strings name.
pub fn bindings(code: &TokenStream) -> TokenStream {
    const NAMES: [&str; 2] = ["state", "deps"];
    let mentioned = flatten(code.clone()).into_iter().filter_map(|token| match token {
        TokenTree::Ident(ident) if NAMES.iter().any(|name| ident == name) => Some(ident),
        _ => None,
    });
    let names = NAMES.map(|name| Ident::new(name, Span::call_site())).into_iter().chain(mentioned);
    let bindings = names.map(|name| {
        let parameter = Ident::new(&name.to_string(), Span::mixed_site());
        quote_spanned!(Span::mixed_site()=> let #name = #parameter; let _ = #name;)
    });
    bindings.collect()
}

/// `loops` counts the enclosing `for`s that have an `else`, and so must know if anything fired.
fn statements(cx: &Context, target: &Target, loops: usize) -> TokenStream {
    let span = Span::mixed_site();
    let fired = || {
        let flags = (0..loops).map(fired_flag);
        quote!(#(#flags = true;)*)
    };
    match target {
        Target::Edge(edge) => [push(cx, edge), fired()].into_iter().collect(),
        Target::End => fired(),
        Target::Broken => TokenStream::new(),
        Target::Panic(call) => quote_spanned!(span=> if true { #call; }),
        Target::All(_, targets) => targets.iter().map(|it| statements(cx, it, loops)).collect(),
        Target::If(branches, otherwise) => {
            let branches = branches.iter().map(|Branch { keyword, condition, target }| {
                let body = statements(cx, target, loops);
                quote_spanned!(generated_at(keyword.span)=> if #condition { #body } else)
            });
            let otherwise = otherwise.as_ref().map(|target| statements(cx, target, loops));
            quote_spanned!(span=> #(#branches)* { #otherwise })
        }
        Target::Match(Match { keyword, scrutinee, braces, arms }) => {
            let mut tokens = quote_spanned!(generated_at(keyword.span)=> match #scrutinee);
            braces.surround(&mut tokens, |tokens| {
                for Arm { pattern, arrow, target, end } in arms {
                    let body = statements(cx, target, loops);
                    let span = generated_at(*end);
                    tokens.extend(quote_spanned!(span=> #pattern #arrow { #body }));
                }
            });
            tokens
        }
        Target::For(each) => {
            let For { keyword, pattern, items, body, otherwise } = &**each;
            let span = generated_at(keyword.span);
            let body = statements(cx, body, loops + usize::from(otherwise.is_some()));
            let each = quote_spanned!(span=> for #pattern in #items { #body });
            let Some(otherwise) = otherwise else { return each };
            let (flag, otherwise) = (fired_flag(loops), statements(cx, otherwise, loops));
            quote_spanned!(span=> { let mut #flag = false; #each if !#flag { #otherwise } })
        }
    }
}

fn fired_flag(depth: usize) -> Ident {
    format_ident!("fired_{depth}", span = Span::mixed_site())
}

fn push(cx: &Context, edge: &Edge) -> TokenStream {
    let Some(node) = edge.node else { return TokenStream::new() };
    let (task_enum, variant) = (&cx.task_enum, &cx.variants[node]);
    let span = generated_at(edge.to.span());
    match (&edge.item, cx.item(node)) {
        (None, None) => quote_spanned!(span=> next.push(#task_enum::#variant);),
        (Some(item), Some(kind)) => quote_spanned! {span=>
            next.push(#task_enum::#variant({ let item: #kind = #item; item }));
        },
        _ => TokenStream::new(),
    }
}

/// Shows an editor that each edge names a function, so that it can go there and rename it.
fn mentions(cx: &Context) -> TokenStream {
    let is_function = |node: usize| cx.graph.nodes[node].function.is_none();
    let links = cx.graph.targets().flat_map(Target::links);
    let names =
        links.filter_map(|link| link.edge.filter(|edge| edge.node.is_some_and(is_function)));
    let names = names.map(|edge| &edge.to);
    quote_spanned! {Span::mixed_site()=>
        #[allow(unexpected_cfgs)]
        const _: () = {
            #[cfg(rust_analyzer)]
            fn __mentions() {
                #(let _ = #names;)*
            }
        };
    }
}
