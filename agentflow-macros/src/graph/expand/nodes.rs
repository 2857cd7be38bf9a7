//! Calls to the nodes' functions, and their attributes.

use super::{Context, rules::bindings};
use crate::{
    graph::ast::Node,
    support::{generated_at, respan},
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Ident, spanned::Spanned};

/// rustc's work on an `async fn` grows with the square of its `await`s, so a long one is split.
const MOST_AWAITS: usize = 32;

/// A function for each node and each `#[on_error]`, and the methods of `Graph` that call them.
pub fn expand(cx: &Context) -> (TokenStream, TokenStream) {
    let sound = || cx.nodes().filter(|(_, node)| !node.faulty);
    let callers = sound().map(|(index, node)| caller(cx, index, node));
    let recoverers = sound().filter_map(|(index, node)| recoverer(cx, index, node));
    let (call, policy, recover) = (call(cx), policy(cx), recover(cx));
    let stow = cx.nodes().all(|(_, node)| !node.attributes.has_policy()).then(|| {
        quote_spanned! {Span::mixed_site()=>
            fn stow<__F: ::core::future::Future + ::core::marker::Send>(
                tries: __F,
            ) -> impl ::core::future::Future<Output = __F::Output> + ::core::marker::Send {
                ::std::boxed::Box::pin(tries)
            }
        }
    });
    let (describe_item, copies) = (describe_item(cx), copies(cx));
    let methods = quote!(#call #stow #policy #recover #describe_item #copies);
    (quote!(#(#callers)* #(#recoverers)*), methods)
}

fn describe_item(cx: &Context) -> Option<TokenStream> {
    let Context { support, task_enum, .. } = cx;
    let takers = cx.nodes().filter(|(_, node)| node.item.is_some());
    let patterns: Vec<_> = takers.map(|(index, _)| cx.task_pattern(index)).collect();
    (!patterns.is_empty()).then(|| {
        quote_spanned! {Span::mixed_site()=>
            fn describe_item(task: &#task_enum) -> ::core::option::Option<::std::string::String> {
                use #support::{Describes as _, NeitherCopiesNorDescribes as _};
                match *task {
                    #(#patterns => (&#support::Probe(item)).describe(),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    })
}

/// What lets a step go on while a try that was timed out still blocks, and holds the state.
fn copies(cx: &Context) -> Option<TokenStream> {
    let Context { support, task_enum, state, .. } = cx;
    let can_linger = |node: &Node| node.attributes.spawn && node.attributes.timeout.is_some();
    let plain = cx.nodes().filter(|(_, node)| node.item.is_none());
    let plain = plain.map(|(index, _)| &cx.variants[index]);
    cx.nodes().any(|(_, node)| can_linger(node)).then(|| {
        quote_spanned! {Span::mixed_site()=>
            fn copy_state(state: &#state) -> ::core::option::Option<#state> {
                use #support::{Copies as _, NeitherCopiesNorDescribes as _};
                (&#support::Probe(state)).copy()
            }

            fn copy_task(task: &#task_enum) -> ::core::option::Option<#task_enum> {
                match *task {
                    #(#task_enum::#plain => ::core::option::Option::Some(#task_enum::#plain),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    })
}

pub fn caller_name(node: usize) -> Ident {
    format_ident!("__node_{node}", span = Span::mixed_site())
}

pub fn recoverer_name(node: usize) -> Ident {
    format_ident!("__on_error_{node}", span = Span::mixed_site())
}

fn item_type(cx: &Context, node: usize) -> TokenStream {
    cx.item(node).map_or_else(|| quote!(()), Ident::into_token_stream)
}

/// The reference to a node's item in an arm of [`Context::task_pattern`].
fn item_argument(node: &Node) -> TokenStream {
    let span = Span::mixed_site();
    if node.item.is_some() { quote_spanned!(span=> item) } else { quote_spanned!(span=> &()) }
}

/// Everything here has the node's span, so that a wrong signature is reported on the node.
fn caller(cx: &Context, index: usize, node: &Node) -> TokenStream {
    let Context { library, support, state, deps, shareable, .. } = cx;
    let (name, item) = (caller_name(index), item_type(cx, index));
    let function = node.function.clone().unwrap_or_else(|| node.ident.to_token_stream());
    let span = generated_at(node.ident.span());
    let (support, state) = (respan(support, span), respan(state, span));
    let call = match node.item {
        Some(_) => quote_spanned!(span=> #support::item_node(#function)(state, item, cx)),
        None => quote_spanned!(span=> #support::plain_node(#function)(state, cx)),
    };
    quote_spanned! {span=>
        #[inline]
        fn #name(
            state: &#state,
            item: &#item,
            cx: &#library::Ctx<#deps>,
        ) -> impl ::core::future::Future<Output: #support::NodeResult<#state>> + ::core::marker::Send
        where #shareable
        {
            #call
        }
    }
}

fn recoverer(cx: &Context, index: usize, node: &Node) -> Option<TokenStream> {
    let Context { library, support, state, .. } = cx;
    let (name, item) = (recoverer_name(index), item_type(cx, index));
    let handler = node.attributes.on_error.as_ref()?;
    let span = generated_at(handler.span());
    let (support, state) = (respan(support, span), respan(state, span));
    // A closure learns the types of its parameters only from a bound that fixes their number.
    let call = match handler {
        Expr::Closure(closure) if closure.inputs.len() == 1 => quote_spanned!(span=> on_error_1),
        Expr::Closure(closure) if closure.inputs.len() == 2 => quote_spanned!(span=> on_error_2),
        Expr::Closure(_) if node.item.is_some() => quote_spanned!(span=> on_error_3),
        _ => quote_spanned!(span=> on_error),
    };
    Some(quote_spanned! {span=>
        fn #name(
            state: &#state,
            item: &#item,
            error: #library::NodeError,
        ) -> impl #support::NodeResult<#state> {
            #support::recovered(state, #support::#call(state, item, error, #handler))
        }
    })
}

fn call(cx: &Context) -> TokenStream {
    let Context { library, support, task_enum, state, deps, .. } = cx;
    let span = Span::mixed_site();
    let signature = quote_spanned! {span=>
        (state: &#state, task: &#task_enum, cx: &#library::Ctx<#deps>) -> #support::Widened<#state>
    };
    let arms = cx.nodes().map(|(index, node)| {
        let (pattern, caller, item) =
            (cx.task_pattern(index), caller_name(index), item_argument(node));
        if node.faulty {
            return quote!(#pattern => ::core::unreachable!());
        }
        quote_spanned! {span=>
            #pattern => #support::NodeResult::<#state>::widen(#caller(state, #item, cx).await)
        }
    });
    let mut arms: Vec<_> = arms.collect();
    let mut parts = TokenStream::new();
    if arms.len() > MOST_AWAITS {
        let chunks = arms.chunks(MOST_AWAITS).zip(cx.variants.chunks(MOST_AWAITS));
        let calls = chunks.enumerate().map(|(index, (arms, variants))| {
            let part = format_ident!("__part_{index}", span = span);
            parts.extend(quote_spanned! {span=>
                #[inline]
                async fn #part #signature {
                    match *task { #(#arms,)* _ => ::core::unreachable!() }
                }
            });
            quote_spanned!(span=> #(#task_enum::#variants { .. })|* => #part(state, task, cx).await)
        });
        arms = calls.collect();
    }
    quote_spanned! {span=>
        #[inline]
        async fn call #signature {
            #parts
            match *task {
                #(#arms,)*
            }
        }
    }
}

fn policy(cx: &Context) -> TokenStream {
    let Context { library, support, node_enum, state, deps, .. } = cx;
    let span = Span::mixed_site();
    let arms = cx.nodes().filter_map(|(index, Node { attributes, .. })| {
        let retry = attributes.retry.iter().map(|retry| {
            let span = generated_at(retry.span());
            let support = respan(support, span);
            quote_spanned!(span=> policy.retry = #support::retry(#retry);)
        });
        let limits = [
            (&attributes.timeout, quote!(timeout), quote!(::core::time::Duration)),
            (&attributes.concurrency, quote!(concurrency), quote!(::core::primitive::usize)),
        ];
        let limits = limits.into_iter().filter_map(|(limit, field, kind)| {
            let limit = limit.as_ref()?;
            let span = generated_at(limit.span());
            let kind = respan(&kind, span);
            Some(quote_spanned! {span=>
                policy.#field = ::core::option::Option::Some({ let limit: #kind = #limit; limit });
            })
        });
        let panics = attributes.recovers_panics;
        let panics = panics.then(|| quote_spanned!(span=> policy.recovers_panics = true;));
        let settings: TokenStream = retry.chain(limits).chain(panics).collect();
        let (variant, bindings) = (&cx.variants[index], bindings(&settings));
        (!settings.is_empty()).then(|| quote!(#node_enum::#variant => { #bindings #settings }))
    });
    quote_spanned! {span=>
        #[inline]
        fn policy(node: #node_enum, state: &#state, deps: &#deps) -> #library::__private::Policy {
            let mut policy = <#library::__private::Policy as ::core::default::Default>::default();
            match node {
                #(#arms)*
                _ => {}
            }
            policy
        }
    }
}

fn recover(cx: &Context) -> TokenStream {
    let Context { library, support, task_enum, state, .. } = cx;
    let span = Span::mixed_site();
    let handled = cx.nodes().filter(|(_, node)| node.attributes.on_error.is_some() && !node.faulty);
    let arms = handled.map(|(index, node)| {
        let (pattern, item) = (cx.task_pattern(index), item_argument(node));
        let recoverer = recoverer_name(index);
        quote_spanned! {span=>
            #pattern => #support::NodeResult::<#state>::widen(#recoverer(state, #item, error))
        }
    });
    quote_spanned! {span=>
        fn recover(
            task: &#task_enum,
            state: &#state,
            error: #library::NodeError,
        ) -> #support::Widened<#state> {
            match *task {
                #(#arms,)*
                _ => ::core::result::Result::Err(error),
            }
        }
    }
}
