//! The body of the fold, which serves with and without a journal.

use super::{Context, slots::Role};
use crate::{
    state::model::{Field, Reducer, ReducerKind},
    support::respan,
};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

pub fn body(cx: &Context) -> TokenStream {
    let fields = cx.state.fields.iter().enumerate().map(|(index, it)| field(cx, index, it));
    quote! {
        #(#fields)*
        ::core::result::Result::Ok(())
    }
}

fn field(cx: &Context, index: usize, field: &Field) -> TokenStream {
    let (span, private) = at(cx, field);
    let ident = &field.ident;
    let slot = |role| cx.slot(field, role).map(|slot| &slot.ident);
    let target = quote!(#index, &mut self.#ident, __updates);
    let write = quote!(|__u| __u.#ident.take());
    let replace =
        slot(Role::Replace).map(|slot| quote!(__fold.set(#target, |__u| __u.#slot.take())?;));
    let overflow = slot(Role::Overflow)
        .map(|slot| quote!(__fold.overflow(#index, __updates, |__u| __u.#slot.take())?;));
    let in_turn = |take: TokenStream, reduce: TokenStream| match slot(Role::Queue) {
        Some(queue) => (
            quote!(|__u| #private::either(__u.#ident.take(), __u.#queue.take())),
            quote!(#private::in_turn(__u, |__u| #reduce)),
        ),
        None => (take, reduce),
    };
    let reducer = match &field.reducer {
        None | Some(Reducer { kind: ReducerKind::Exclusive, .. }) => {
            return quote!(#replace __fold.set(#target, #write)?;);
        }
        Some(reducer) if !reducer.changes_parts() => {
            let starts = match reducer.kind {
                ReducerKind::Min { from_default: false } => {
                    quote_spanned!(span=> #private::starts_min(__v);)
                }
                ReducerKind::Max { from_default: false } => {
                    quote_spanned!(span=> #private::starts_max(__v);)
                }
                _ => TokenStream::new(),
            };
            let (take, reduce) = in_turn(write, whole(cx, field, reducer));
            return quote!(#replace #overflow __fold.whole(#target, #take, |__v, __u| { #starts #reduce })?;);
        }
        Some(reducer) => reducer,
    };
    let differ = differ(cx);
    let (gather, take, reduce) = match (&reducer.kind, slot(Role::Remove)) {
        (ReducerKind::Upsert { key, .. }, Some(remove)) => (
            Some(
                quote_spanned!(span=> |__u| (::core::option::Option::Some(&mut __u.#remove), &mut __u.#ident), #private::List::absorb),
            ),
            quote!(|__u| #private::either(__u.#remove.take(), __u.#ident.take())),
            quote_spanned!(span=> #private::remove_and_upsert(__v, __u, __j, #differ, |__item| &__item.#key)),
        ),
        (ReducerKind::Union, _) => (
            Some(
                quote_spanned!(span=> |__u| (#private::no_removals(), &mut __u.#ident), #private::Union::absorb),
            ),
            write,
            parts(cx, field, reducer),
        ),
        _ => (None, write, parts(cx, field, reducer)),
    };
    let gather = gather.map(|slots| quote_spanned!(span=> #private::gather(__updates, #slots);));
    let (take, reduce) = in_turn(take, reduce);
    let fold = if field.serde.is_custom() {
        let reduce = silently(cx, &reduce);
        quote!(__fold.whole(#target, #take, |__v, __u| #reduce))
    } else {
        quote!(__fold.parts(#target, #take, |__v, __u, __j| #reduce))
    };
    quote!(#replace #overflow #gather #fold?;)
}

/// Runs `reduce` with a journal `__j` that records nothing.
pub fn silently(cx: &Context, reduce: &TokenStream) -> TokenStream {
    let private = &cx.private;
    quote!({ let __j = &mut <#private::Silent as ::core::default::Default>::default(); #reduce })
}

/// Compares two values by `PartialEq`, if their type has that.
pub fn differ(cx: &Context) -> TokenStream {
    let private = &cx.private;
    quote!(|__a, __b| #private::Compare(__a, __b).differ())
}

/// A span, and the library's path with it, that put an error on the field's name. Names still
/// resolve as in the rest of the expansion.
pub fn at(cx: &Context, field: &Field) -> (Span, TokenStream) {
    let span = Span::call_site().located_at(field.ident.span());
    (span, respan(&cx.private, span))
}

/// Folds `__u` into `__v`, by a reducer that reports nothing.
pub fn whole(cx: &Context, field: &Field, reducer: &Reducer) -> TokenStream {
    let (span, private) = at(cx, field);
    let extreme = |wanted| {
        quote_spanned! {span=>
            #private::extreme(__v, __u, ::core::cmp::Ordering::#wanted, |__value| {
                #[allow(unused_imports)]
                use #private::Present as _;
                #private::Maybe(__value).is_absent()
            })
        }
    };
    match &reducer.kind {
        ReducerKind::Sum => quote_spanned!(span=> #private::sum(__v, __u)),
        ReducerKind::Min { .. } => extreme(quote!(Less)),
        ReducerKind::Max { .. } => extreme(quote!(Greater)),
        ReducerKind::With { function, .. } => {
            let span = Span::call_site().located_at(function.span());
            let private = respan(private, span);
            quote_spanned!(span=> #private::Verdict::into_reduced(#function(__v, __u)))
        }
        _ => quote!(#private::last(__v, __u)),
    }
}

/// Folds `__u` into `__v`, and reports the change to `__j`.
pub fn parts(cx: &Context, field: &Field, reducer: &Reducer) -> TokenStream {
    let differ = differ(cx);
    let (span, private) = at(cx, field);
    match &reducer.kind {
        ReducerKind::Append => quote_spanned!(span=> #private::append(__v, __u, __j, #differ)),
        ReducerKind::Union => quote_spanned!(span=> #private::union(__v, __u, __j, #differ)),
        ReducerKind::Upsert { key, .. } => {
            quote_spanned!(span=> #private::upsert(__v, __u, __j, #differ, |__item| &__item.#key))
        }
        ReducerKind::Merge(inner) => {
            // These drop repeats, which they must do for a new key too.
            let empty = match inner.kind {
                ReducerKind::Union | ReducerKind::Upsert { .. } | ReducerKind::Merge(_) => {
                    quote!(::core::option::Option::Some(::core::default::Default::default()))
                }
                _ => quote!(::core::option::Option::None),
            };
            let inner = parts(cx, field, inner);
            quote_spanned! {span=>
                #private::Map::merge(__v, __u, __j, (#differ, #differ), || #empty, |__v, __u, __j| #inner)
            }
        }
        _ => {
            let reduce = whole(cx, field, reducer);
            quote!(#private::entry(__v, __u, __j, #differ, |__v, __u| #reduce))
        }
    }
}

/// What a thread's journal needs of the keys and values inside `merge`, level by level.
pub fn journal_bounds(cx: &Context) -> TokenStream {
    let mut bounds = TokenStream::new();
    for field in cx.state.fields.iter().filter(|field| !field.serde.is_custom()) {
        let (span, private) = at(cx, field);
        let (ty, support) = (&field.ty, respan(cx.lib, span));
        let (mut map, mut reducer) = (quote!(#ty), field.reducer.as_ref());
        while let Some(Reducer { kind: ReducerKind::Merge(inner), .. }) = reducer {
            if cx.parameters.is_empty() {
                // If it is no map, this repeats the fold's error word for word, so rustc drops it.
                map = quote_spanned! {span=>
                    <#support::__private::Proven<{ <#support::__private::Same<#map> as #private::Map>::IS_MAP }> as #support::__private::Then<#map>>::Type
                };
            }
            let key = quote_spanned!(span=> <#map as #private::Map>::Key);
            map = quote_spanned!(span=> <#map as #private::Map>::Value);
            bounds.extend(
                quote_spanned!(span=> for<'__any> #key: #private::Stored, for<'__any> #map: #private::Stored,),
            );
            reducer = Some(inner);
        }
    }
    bounds
}
