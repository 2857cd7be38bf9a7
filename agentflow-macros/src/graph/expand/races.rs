//! The check for write races. Only rustc knows what a node may write, so it runs as a constant.

use super::{
    Context,
    nodes::{caller_name, recoverer_name},
};
use crate::{
    graph::{
        analyze::{Analysis, Bits, crowds},
        text::source_text,
    },
    support::generated_at,
};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{quote, quote_spanned};

/// Each crowd has its own check, so that a node that does not compile hides no race elsewhere.
pub fn expand(cx: &Context, analysis: &Analysis) -> TokenStream {
    let mates = analysis.step_mates();
    let sound = |node: &usize| !cx.graph.nodes[*node].faulty;
    let crowds = crowds(&mates).into_iter().map(|it| it.into_iter().filter(sound).collect());
    crowds.map(|crowd: Vec<usize>| check(cx, &crowd, &mates)).collect()
}

fn check(cx: &Context, crowd: &[usize], mates: &[Bits]) -> TokenStream {
    let Context { graph, library, support, state, .. } = cx;
    let span = Span::mixed_site();
    let writers = crowd.iter().enumerate().map(|(place, &index)| {
        let (node, caller) = (&graph.nodes[index], caller_name(index));
        let name = node.name();
        let on_error = match node.attributes.on_error {
            Some(_) => {
                let recoverer = recoverer_name(index);
                quote!(#support::recovery_writes(&#recoverer))
            }
            None => quote!(#support::Fields::None),
        };
        let earlier =
            Bits::of(place + 1, (0..=place).filter(|it| mates[index].contains(crowd[*it])));
        let earlier = earlier.words().iter().copied().map(Literal::u64_unsuffixed);
        quote! {
            #support::Writer {
                name: #name,
                writes: [#support::node_writes(&#caller), #on_error],
                mates: &[#(#earlier),*],
            }
        }
    });
    // rustc shows a failed constant's call stack, so the call marks one node and the panic the other.
    let spans =
        || crowd.iter().map(|node| generated_at(graph.nodes[*node].ident.span())).enumerate();
    let panics =
        spans().map(|(place, span)| quote_spanned!(span=> #place => ::core::panic!("{}", message)));
    let calls =
        spans().map(|(place, span)| quote_spanned!(span=> const _: () = other_writer(#place);));
    let (size, words, state_name) =
        (crowd.len(), crowd.len().div_ceil(64), source_text(&graph.state));
    quote_spanned! {span=>
        const _: () = {
            const CROWD: &#support::Crowd<#size> = &#support::Crowd::new::<
                { <#state as #library::state::State>::FIELDS.len() },
                #words,
            >(#state_name, <#state as #library::state::State>::FIELDS, &[#(#writers),*]);

            const fn other_writer(node: ::core::primitive::usize) {
                if let ::core::option::Option::Some((other, message)) = CROWD.race(node) {
                    let message = message.as_str();
                    match other {
                        #(#panics,)*
                        _ => {}
                    }
                }
            }

            #(#calls)*
        };
    }
}
