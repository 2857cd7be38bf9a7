//! What a thread needs. Every impl here has bounds that need not hold, which keeps serde optional.

use super::{Context, fold};
use crate::{
    state::model::{Field, Serde},
    support::borrows,
};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{ExprPath, Type};

/// A field of the state or a slot of the update, as serde sees it.
struct Stored<'a> {
    names: Vec<String>,
    skip: bool,
    ty: &'a Type,
    serialize_with: Option<&'a ExprPath>,
    deserialize_with: Option<&'a ExprPath>,
    /// An `Option<&T>` of `self`.
    get: TokenStream,
    /// Puts `__value` into `__target`.
    put: TokenStream,
}

fn names(serde: &Serde) -> impl Iterator<Item = &String> {
    [&serde.name].into_iter().chain(&serde.aliases)
}

pub fn impls(cx: &Context) -> TokenStream {
    let Context { lib, private, update, parameters, arguments, bounds, .. } = cx;
    let own = cx.own_type();
    let (narrow, wide) = (quote!(#update<#arguments __W>), quote!(#update<#arguments>));
    let any = quote!(#parameters __W: #lib::state::WriteSet);
    let fields = cx.state.fields.iter().map(|field| {
        let ident = &field.ident;
        Stored {
            names: names(&field.serde).cloned().collect(),
            skip: field.serde.skip,
            ty: &field.ty,
            serialize_with: field.serde.serialize_with.as_ref(),
            deserialize_with: field.serde.deserialize_with.as_ref(),
            get: quote!(::core::option::Option::Some(&self.#ident)),
            put: quote!(__target.#ident = __value),
        }
    });
    let slots = cx.slots.iter().map(|slot| {
        let (ident, serde) = (&slot.ident, &slot.field.serde);
        Stored {
            names: names(serde).map(|name| slot.stored_name(name)).collect(),
            skip: serde.skip,
            ty: &slot.ty,
            serialize_with: serde.serialize_with.as_ref().filter(|_| slot.like_field),
            deserialize_with: serde.deserialize_with.as_ref().filter(|_| slot.like_field),
            get: cx.peek(slot, &quote!(self)),
            put: quote!(__target.#ident = ::core::option::Option::Some(__value)),
        }
    });
    let (fields, slots): (Vec<_>, Vec<_>) = (fields.collect(), slots.collect());
    let state_out = serialize(cx, parameters, &own, &fields);
    let state_in = deserialize(cx, &own, &fields);
    let update_out = serialize(cx, &any, &narrow, &slots);
    let update_in = deserialize(cx, &wide, &slots);
    let durable = durable(cx, &wide);
    let writing = quote! {
        #state_out
        #update_out

        impl<#any> #private::serde::Serialize for #narrow
        where #bounds for<'__any> Self: #private::SerializeFields
        {
            fn serialize<__S: #private::serde::Serializer>(&self, __to: __S)
                -> ::core::result::Result<__S::Ok, __S::Error>
            {
                #private::serialize(self, __to)
            }
        }
    };
    if kept(&slots).any(|(_, slot)| slot.deserialize_with.is_none() && borrows(slot.ty)) {
        return writing;
    }
    quote! {
        #writing
        #state_in
        #update_in
        #durable

        impl<'__de, #parameters> #private::serde::Deserialize<'__de> for #wide
        where #bounds for<'__any> Self: #private::DeserializeFields
        {
            fn deserialize<__D: #private::serde::Deserializer<'__de>>(__from: __D)
                -> ::core::result::Result<Self, __D::Error>
            {
                #private::deserialize(__from)
            }
        }
    }
}

fn kept<'a>(fields: &'a [Stored]) -> impl Iterator<Item = (usize, &'a Stored<'a>)> {
    fields.iter().enumerate().filter(|(_, field)| !field.skip)
}

fn serialize(
    cx: &Context,
    parameters: &TokenStream,
    target: &TokenStream,
    fields: &[Stored],
) -> TokenStream {
    let Context { private, bounds, .. } = cx;
    let names = fields.iter().map(|Stored { names, skip, .. }| {
        let (current, aliases) = (&names[0], &names[1..]);
        quote!(#private::Name { current: #current, aliases: &[#(#aliases),*], skipped: #skip })
    });
    let plain = kept(fields).filter(|(_, it)| it.serialize_with.is_none()).map(|(_, it)| it.ty);
    let present = kept(fields).map(|(index, Stored { get, .. })| quote!(#index => #get.is_some(),));
    let arms = kept(fields).map(|(index, Stored { get, serialize_with, .. })| {
        let function = serialize_with
            .map_or(quote!(#private::serde::Serialize::serialize), |path| quote!(#path));
        quote!(#index => if let ::core::option::Option::Some(__value) = #get {
            return #function(__value, __to);
        })
    });
    quote! {
        impl<#parameters> #private::Named for #target where #bounds {
            const NAMES: &'static [#private::Name] = &[#(#names),*];
        }

        impl<#parameters> #private::SerializeFields for #target
        where #bounds #(for<'__any> #plain: #private::serde::Serialize,)*
        {
            fn has_field(&self, __index: ::core::primitive::usize) -> ::core::primitive::bool {
                match __index {
                    #(#present)*
                    _ => false,
                }
            }

            fn serialize_field<__S: #private::serde::Serializer>(
                &self,
                __index: ::core::primitive::usize,
                __to: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                match __index {
                    #(#arms)*
                    _ => {}
                }
                __to.serialize_unit()
            }
        }
    }
}

fn deserialize(cx: &Context, target: &TokenStream, fields: &[Stored]) -> TokenStream {
    let Context { private, parameters, bounds, .. } = cx;
    let plain = kept(fields).filter(|(_, it)| it.deserialize_with.is_none()).map(|(_, it)| it.ty);
    let arms = kept(fields).map(|(index, Stored { ty, put, deserialize_with, .. })| {
        let function =
            deserialize_with.map_or(quote!(#private::Owned::owned), |path| quote!(#path));
        quote!(#index => {
            let __value: #ty = #function(__from)?;
            if let ::core::option::Option::Some(__target) = __target {
                #put;
            }
        })
    });
    quote! {
        impl<#parameters> #private::DeserializeFields for #target
        where #bounds #(for<'__any> #plain: #private::Owned,)*
        {
            fn deserialize_field<'__de, __D: #private::serde::Deserializer<'__de>>(
                __target: ::core::option::Option<&mut Self>,
                __index: ::core::primitive::usize,
                __from: __D,
            ) -> ::core::result::Result<(), __D::Error> {
                match __index {
                    #(#arms)*
                    _ => {}
                }
                ::core::result::Result::Ok(())
            }
        }
    }
}

fn durable(cx: &Context, update: &TokenStream) -> TokenStream {
    let Context { state, lib, private, parameters, .. } = cx;
    let (own, bounds) = (cx.own_type(), cx.state_bounds());
    let version = state.version.as_ref().and_then(|it| it.base10_parse().ok()).unwrap_or(1_u32);
    let retired = state.retired.iter().map(|retired| &retired.name);
    let reset = |is_reset: fn(&Field) -> bool, fresh: TokenStream| {
        let fields: Vec<_> =
            state.fields.iter().filter(|it| is_reset(it)).map(|it| &it.ident).collect();
        (!fields.is_empty()).then(|| {
            quote! {
                let mut __fresh = #fresh;
                #(::core::mem::swap(&mut self.#fields, &mut __fresh.#fields);)*
            }
        })
    };
    let per_run = reset(|it| it.per_run, quote!(<Self as ::core::default::Default>::default()));
    let skipped = reset(|it| it.serde.skip, quote!(<Self as #lib::state::Durable>::unstored()));
    let defaults = state.fields.iter().filter_map(|field| {
        let (ident, default) = (&field.ident, field.serde.default.as_ref()?);
        Some(quote!(__state.#ident = #default();))
    });
    let migrate = state.migrate.as_ref().map_or(quote!(::core::option::Option::None), |function| {
        quote! {
            #[allow(unused_imports)]
            use #private::{OldState as _, OldStruct as _};
            let __old = (&#private::Old::taken_by::<Self>(&#function)).load(__image, #version);
            ::core::option::Option::Some(__old.map(#function))
        }
    });
    let journaled = state.fields.iter().filter(|field| {
        !field.serde.is_custom() && field.reducer.as_ref().is_some_and(|it| it.changes_parts())
    });
    let journaled = journaled.map(|field| &field.ty);
    let (nested, fold) = (fold::journal_bounds(cx), fold::body(cx));
    quote! {
        impl<#parameters> #lib::state::Durable for #own
        where
            #bounds
            for<'__any> Self: ::core::default::Default + #private::SerializeFields + #private::DeserializeFields,
            for<'__any> #update: #private::Stored,
            #(for<'__any> #journaled: #private::Stored,)*
            #nested
        {
            const VERSION: ::core::primitive::u32 = #version;
            const RETIRED: &'static [&'static ::core::primitive::str] = &[#(#retired),*];

            fn fold_stored(
                &mut self,
                __updates: &mut [#private::Written<#update>],
                __fold: &mut #private::Fold<'_, #private::Effects>,
            ) -> ::core::result::Result<(), #lib::state::FoldError> {
                #fold
            }

            fn reset_per_run(&mut self) {
                #per_run
            }

            fn reset_unstored(&mut self) {
                #skipped
            }

            fn unstored() -> Self {
                #[allow(unused_mut)]
                let mut __state = <Self as ::core::default::Default>::default();
                #(#defaults)*
                __state
            }

            fn migrate(
                __image: &#private::Image<'_>,
            ) -> ::core::option::Option<::core::result::Result<Self, #private::LoadError>> {
                #migrate
            }
        }
    }
}
