//! How a setter joins its value to what the update already has, so that no write is dropped.

use super::{
    Context,
    fold::{at, differ, parts, silently, whole},
    slots::{Role, Slot},
};
use crate::state::model::{Field, Reducer, ReducerKind};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

/// The reducer of a map's values, unless the later value simply wins.
fn of_values<'a>(slot: &Slot<'a>) -> Option<&'a Reducer> {
    match &slot.field.reducer.as_ref()?.kind {
        ReducerKind::Merge(inner) if !matches!(inner.kind, ReducerKind::Last) => Some(inner),
        _ => None,
    }
}

/// Whether a key that is given twice must fold, so that the entries cannot just be collected.
pub fn folds_entries(slot: &Slot) -> bool {
    of_values(slot).is_some()
}

/// Puts `value` into the slot. With `takes_entries`, it is the entries of a map.
pub fn body(cx: &Context, slot: &Slot, value: &TokenStream, takes_entries: bool) -> TokenStream {
    let (private, field, ty) = (&cx.private, slot.field, &slot.ty);
    let none = quote!(::core::option::Option::None);
    let take = |slot: &Slot| {
        let (leaf, ident, ty) = (cx.leaf(slot), &slot.ident, &slot.ty);
        quote!(#leaf::open::<#ty>(self.#ident))
    };
    let put = |slot: &Slot, value: &TokenStream| {
        let (leaf, ident, ty) = (cx.leaf(slot), &slot.ident, &slot.ty);
        quote!(self.#ident = #leaf::close::<#ty>(#value);)
    };
    let set = |value: &TokenStream| put(slot, &quote!(::core::option::Option::Some(#value)));
    let Some(reducer) = &field.reducer else { return set(value) };
    let (queue, pending) = (cx.slot(field, Role::Queue), take(slot));
    if slot.role == Role::Remove {
        let set = set(&quote!(__ids));
        return quote! {
            let mut __ids = #pending.unwrap_or_default();
            __ids.append(&mut #value);
            #set
        };
    }

    let replaces = slot.role == Role::Replace;
    let side = queue.or(cx.slot(field, Role::Overflow));
    let side_before = side.filter(|_| !replaces).map_or(none.clone(), take);
    let side_ty = side.map_or(quote!(()), |Slot { ty, .. }| quote!(#ty));
    let side_after = side.map(|side| put(side, &quote!(__side)));
    let (collect, rest) = match of_values(slot).filter(|_| takes_entries) {
        Some(_) if queue.is_some() => (
            quote!(let (__value, __rest) = #private::queue_entries::<#ty>(#value);),
            Some(quote!(#private::queue_all(__rest, &mut __side);)),
        ),
        Some(inner) => {
            let reduce = silently(cx, &joined(cx, field, inner));
            let entries =
                quote!(#private::join_entries::<#ty>(#value, &mut __side, |__v, __u| #reduce));
            (quote!(let __value = #entries;), None)
        }
        None => (quote!(let __value: #ty = #value;), None),
    };
    let mut joined_value = quote!(::core::option::Option::Some(__value));
    let join = if replaces {
        let dropped = [Role::Write, Role::Remove].into_iter().filter_map(|it| cx.slot(field, it));
        dropped.map(|slot| put(slot, &none)).collect()
    } else if queue.is_some() {
        joined_value = quote!(__value);
        quote!(let __value = #private::queue(#pending, __value, &mut __side);)
    } else {
        let reduce = silently(cx, &joined(cx, field, reducer));
        quote!(let __value = #private::join::<#ty>(#pending, __value, &mut __side, |__v, __u| #reduce);)
    };
    let set = put(slot, &joined_value);
    quote! {
        #[allow(unused_mut)]
        let mut __side: ::core::option::Option<#side_ty> = #side_before;
        #collect
        #join
        #rest
        #set
        #side_after
    }
}

/// Makes of the writes `__v` and `__u` one write that has the effect of both.
fn joined(cx: &Context, field: &Field, reducer: &Reducer) -> TokenStream {
    let (span, private) = at(cx, field);
    let absorb = |kind| quote_spanned!(span=> { #private::#kind::absorb(__v, __u); ::core::result::Result::Ok(()) });
    match &reducer.kind {
        ReducerKind::Append => parts(cx, field, reducer),
        ReducerKind::Union => absorb(quote_spanned!(span=> Union)),
        ReducerKind::Upsert { .. } => absorb(quote_spanned!(span=> List)),
        ReducerKind::Merge(inner) => {
            let (inner, differ) = (joined(cx, field, inner), differ(cx));
            quote_spanned! {span=>
                #private::Map::merge(__v, __u, __j, (#differ, #differ), || ::core::option::Option::None, |__v, __u, __j| #inner)
            }
        }
        _ => whole(cx, field, reducer),
    }
}
