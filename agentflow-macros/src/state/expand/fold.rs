//! The body of the fold, which serves with and without a journal.

use super::{Context, slots::Role};
use crate::state::model::{Field, Reducer, ReducerKind};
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
    let private = &cx.private;
    let ident = &field.ident;
    let slot = |role| {
        let slot = cx.slots.iter().find(|slot| slot.field.ident == *ident && slot.role == role);
        slot.map(|slot| &slot.ident)
    };
    let target = quote!(#index, &mut self.#ident, __updates);
    let write = quote!(|__u| __u.#ident.take());
    let replace =
        slot(Role::Replace).map(|slot| quote!(__fold.set(#target, |__u| __u.#slot.take())?;));
    let reducer = match &field.reducer {
        None | Some(Reducer { kind: ReducerKind::Exclusive, .. }) => {
            return quote!(#replace __fold.set(#target, #write)?;);
        }
        Some(reducer) if !reducer.changes_parts() => {
            let reduce = whole(cx, reducer);
            return quote!(#replace __fold.whole(#target, #write, |__v, __u| #reduce)?;);
        }
        Some(reducer) => reducer,
    };
    let (gather, take, reduce) = match (&reducer.kind, slot(Role::Remove)) {
        (ReducerKind::Upsert { key, .. }, Some(remove)) => (
            Some(quote!(|__u| (::core::option::Option::Some(&mut __u.#remove), &mut __u.#ident))),
            quote!(|__u| #private::either(__u.#remove.take(), __u.#ident.take())),
            quote_spanned!(at(reducer)=> #private::remove_and_upsert(__v, __u, __j, |__item| &__item.#key)),
        ),
        (ReducerKind::Union, _) => (
            Some(quote!(|__u| (#private::no_removals(), &mut __u.#ident))),
            write,
            parts(cx, reducer),
        ),
        _ => (None, write, parts(cx, reducer)),
    };
    let gather =
        gather.map(|slots| quote_spanned!(at(reducer)=> #private::gather(__updates, #slots);));
    let fold = if field.serde.is_custom() {
        quote!(__fold.whole(#target, #take, |__v, __u| { let __j = &mut #private::Silent; #reduce }))
    } else {
        quote!(__fold.parts(#target, #take, |__v, __u, __j| #reduce))
    };
    quote!(#replace #gather #fold?;)
}

/// Errors point at the reducer's word, while names resolve as in the rest of the expansion.
fn at(reducer: &Reducer) -> Span {
    Span::call_site().located_at(reducer.word.span())
}

/// Folds `__u` into `__v`, by a reducer that reports nothing.
fn whole(cx: &Context, reducer: &Reducer) -> TokenStream {
    let private = &cx.private;
    let extreme = |wanted| {
        quote_spanned! {at(reducer)=>
            #private::extreme(__v, __u, ::core::cmp::Ordering::#wanted, |__value| {
                #[allow(unused_imports)]
                use #private::Present as _;
                #private::Maybe(__value).is_absent()
            })
        }
    };
    match &reducer.kind {
        ReducerKind::Sum => quote_spanned!(at(reducer)=> #private::sum(__v, __u)),
        ReducerKind::Min => extreme(quote!(Less)),
        ReducerKind::Max => extreme(quote!(Greater)),
        ReducerKind::With { function, .. } => {
            let span = Span::call_site().located_at(function.span());
            quote_spanned!(span=> #private::Verdict::into_reduced(#function(__v, __u)))
        }
        _ => quote!(#private::last(__v, __u)),
    }
}

/// Folds `__u` into `__v`, and reports the change to `__j`.
fn parts(cx: &Context, reducer: &Reducer) -> TokenStream {
    let private = &cx.private;
    match &reducer.kind {
        ReducerKind::Append => quote_spanned!(at(reducer)=> #private::append(__v, __u, __j)),
        ReducerKind::Union => quote_spanned!(at(reducer)=> #private::union(__v, __u, __j)),
        ReducerKind::Upsert { key, .. } => {
            quote_spanned!(at(reducer)=> #private::upsert(__v, __u, __j, |__item| &__item.#key))
        }
        ReducerKind::Merge(inner) => {
            // These drop repeats, which they must do for a new key too.
            let empty = match inner.kind {
                ReducerKind::Union | ReducerKind::Upsert { .. } | ReducerKind::Merge(_) => {
                    quote!(::core::option::Option::Some(::core::default::Default::default()))
                }
                _ => quote!(::core::option::Option::None),
            };
            let inner = parts(cx, inner);
            quote_spanned! {at(reducer)=>
                #private::Map::merge(__v, __u, __j, || #empty, |__v, __u, __j| #inner)
            }
        }
        _ => {
            let reduce = whole(cx, reducer);
            quote!(#private::entry(__v, __u, __j, |__v, __u| #reduce))
        }
    }
}

/// What a thread's journal needs of the keys and values inside `merge`, level by level.
pub fn journal_bounds(cx: &Context) -> TokenStream {
    let private = &cx.private;
    let mut bounds = TokenStream::new();
    for field in cx.state.fields.iter().filter(|field| !field.serde.is_custom()) {
        let ty = &field.ty;
        let (mut map, mut reducer) = (quote!(#ty), field.reducer.as_ref());
        while let Some(merge @ Reducer { kind: ReducerKind::Merge(inner), .. }) = reducer {
            let key = quote_spanned!(at(merge)=> <#map as #private::Map>::Key);
            map = quote_spanned!(at(merge)=> <#map as #private::Map>::Value);
            bounds.extend(
                quote!(for<'__any> #key: #private::Stored, for<'__any> #map: #private::Stored,),
            );
            reducer = Some(inner);
        }
    }
    bounds
}
