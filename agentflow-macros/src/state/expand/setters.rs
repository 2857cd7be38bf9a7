//! The update's setters, and what each takes.

use super::{
    Context, join,
    slots::{Role, Slot},
};
use crate::state::model::ReducerKind;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{GenericArgument, Ident, PathArguments, PathSegment, Type, ext::IdentExt};

const COLLECTIONS: [&str; 6] = ["Vec", "VecDeque", "HashSet", "BTreeSet", "HashMap", "BTreeMap"];

pub fn doc(slot: &Slot) -> TokenStream {
    let name = slot.field.name();
    let doc = match (slot.role, &slot.field.reducer) {
        (Role::Write, None) => format!(" Sets `{name}`."),
        (Role::Write, Some(reducer)) => format!(" Folds into `{name}` by `{}`.", reducer.word),
        (Role::Replace, _) => {
            format!(" Overwrites `{name}`, and drops what this update had for it so far.")
        }
        (Role::Remove, _) => format!(" Removes the items with these keys from `{name}`."),
        (Role::Queue | Role::Overflow, _) => return quote!(#[doc(hidden)]),
    };
    quote!(#[doc = #doc])
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

fn last_name(ty: &Type) -> Option<String> {
    last_segment(ty).map(|segment| segment.ident.to_string())
}

/// The `T` of a `Name<T, ..>`.
fn first_argument(ty: &Type) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &last_segment(ty)?.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    }
}

/// Whether a conversion into `ty` helps more than it hinders. It would stop a number, a tuple of
/// numbers or `None` from inferring, and a `Box` from coercing to a trait object.
fn takes_conversion(ty: &Type) -> bool {
    last_name(ty).is_some_and(|name| name.starts_with(char::is_uppercase) && name != "Option")
        && !is_trait_object(ty)
}

fn is_trait_object(ty: &Type) -> bool {
    matches!(ty, Type::TraitObject(_)) || first_argument(ty).is_some_and(is_trait_object)
}

pub fn of(cx: &Context, slot: &Slot) -> TokenStream {
    let (setter, pusher) = (setter(cx, slot), pusher(cx, slot));
    quote!(#setter #pusher)
}

/// `push_FIELD`, for a list or a set that its reducer adds to.
fn pusher(cx: &Context, slot: &Slot) -> Option<TokenStream> {
    let Context { private, markers, .. } = cx;
    let (ident, marker, ty) = (&slot.ident, &slot.field.ident, &slot.ty);
    let name = format!("push_{}", slot.field.name());
    let adds = slot.role == Role::Write && slot.field.reducer.as_ref()?.changes_parts();
    let holds_items = COLLECTIONS.contains(&&*last_name(ty)?) && !last_name(ty)?.ends_with("Map");
    if !adds || !holds_items || cx.slots.iter().any(|other| other.ident.unraw() == name) {
        return None;
    }
    let item = first_argument(ty)?;
    let parameter = if takes_conversion(item) {
        quote!(impl ::core::convert::Into<#item>)
    } else {
        quote!(#item)
    };
    let doc =
        format!(" Adds one item to those that this update folds into `{}`.", slot.field.name());
    let (name, leaf) = (Ident::new(&name, marker.span()), cx.leaf(slot));
    Some(quote! {
        #[doc = #doc]
        #[inline]
        pub fn #name(mut self, item: #parameter) -> Self
        where
            #private::Leaf<__W, #markers::#marker>: #private::Writable<#markers::#marker>,
            for<'__any> #ty: ::core::default::Default + ::core::iter::Extend<#item>
        {
            let mut items = #leaf::open::<#ty>(self.#ident).unwrap_or_default();
            ::core::iter::Extend::<#item>::extend(&mut items, [::core::convert::Into::<#item>::into(item)]);
            self.#ident = #leaf::close::<#ty>(::core::option::Option::Some(items));
            self
        }
    })
}

/// Numbers are taken as they are, since any conversion would stop `3` from inferring.
fn setter(cx: &Context, slot: &Slot) -> TokenStream {
    let Context { lib, private, markers, .. } = cx;
    let (ident, marker, ty) = (&slot.ident, &slot.field.ident, &slot.ty);
    let reducer = slot.field.reducer.as_ref();
    let has_untyped_key =
        matches!(reducer.map(|it| &it.kind), Some(ReducerKind::Upsert { key_ty: None, .. }));
    let items = quote!(::core::iter::IntoIterator::into_iter(value));
    let inner = first_argument(ty).and_then(last_name);
    let converted =
        || (quote!(impl ::core::convert::Into<#ty>), quote!(::core::convert::Into::into(value)));
    let (mut bound, mut takes_entries) = (None, false);
    let (parameter, value) = match last_name(ty).as_deref() {
        _ if slot.role == Role::Remove && has_untyped_key => (
            quote!(impl ::core::iter::IntoIterator<Item = impl #lib::state::AsKey>),
            quote!(#private::keys(value)),
        ),
        Some(name) if COLLECTIONS.contains(&name) => {
            let item = quote!(<#ty as ::core::iter::IntoIterator>::Item);
            takes_entries = name.ends_with("Map") && join::folds_entries(slot);
            let (needs, value) = if takes_entries {
                (quote!(::core::default::Default), quote!(value))
            } else {
                (
                    quote!(::core::iter::FromIterator<#item>),
                    quote!(::core::iter::Iterator::collect(#items)),
                )
            };
            bound = Some(quote!(for<'__any> #ty: #needs));
            (quote!(impl ::core::iter::IntoIterator<Item = #item>), value)
        }
        Some("Option") if inner.as_deref() == Some("String") => (
            quote!(impl #private::OptionalText),
            quote!(#private::OptionalText::into_option(value)),
        ),
        // In an `Option` of an `Option`, `None` could mean either level.
        Some("Option") if inner.as_deref() != Some("Option") && !is_trait_object(ty) => converted(),
        name if name == Some("String") || reducer.is_some_and(|it| it.changes_parts()) => {
            converted()
        }
        _ => (quote!(#ty), quote!(value)),
    };
    let (doc, body) = (doc(slot), join::body(cx, slot, &value, takes_entries));
    quote! {
        #doc
        #[inline]
        pub fn #ident(mut self, value: #parameter) -> Self
        where
            #private::Leaf<__W, #markers::#marker>: #private::Writable<#markers::#marker>,
            #bound
        {
            #body
            self
        }
    }
}
