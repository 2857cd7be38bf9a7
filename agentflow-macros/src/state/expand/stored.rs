//! What a thread needs. Every impl here has bounds that need not hold, which keeps serde optional.

use super::{Context, field_serde::FieldSerde, fold};
use crate::{
    state::model::{Field, Serde},
    support::borrows,
};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Type;

/// A field of the state or a slot of the update, as serde sees it.
struct Stored<'a> {
    names: Vec<String>,
    skip: bool,
    ty: &'a Type,
    serde: FieldSerde<'a>,
    /// An `Option<&T>` of `self`.
    get: TokenStream,
    /// Whether it is part of the map that `self` serializes as.
    is_present: TokenStream,
    /// Puts `__value` into `self`.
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
        let (ident, serde) = (&field.ident, FieldSerde::of_field(cx, field));
        let is_omitted = serde.is_omitted();
        Stored {
            names: names(&field.serde).cloned().collect(),
            skip: field.serde.skip,
            ty: &field.ty,
            serde,
            is_present: is_omitted
                .map_or(quote!(true), |it| quote!({ let __value = &self.#ident; !#it })),
            get: quote!(::core::option::Option::Some(&self.#ident)),
            put: quote!(self.#ident = __value),
        }
    });
    let slots = cx.slots.iter().map(|slot| {
        let (ident, serde) = (&slot.ident, &slot.field.serde);
        let get = cx.peek(slot, &quote!(self));
        Stored {
            names: names(serde).map(|name| slot.stored_name(name)).collect(),
            skip: serde.skip,
            ty: &slot.ty,
            serde: FieldSerde::of_slot(cx, slot),
            is_present: quote!(#get.is_some()),
            get,
            put: quote!(self.#ident = ::core::option::Option::Some(__value)),
        }
    });
    let (fields, slots): (Vec<_>, Vec<_>) = (fields.collect(), slots.collect());
    let state_out = serialize(cx, parameters, &own, &fields, None);
    let state_in = deserialize(cx, &own, &fields);
    let update_out = serialize(cx, &any, &narrow, &slots, Some(differs(cx)));
    let update_in = deserialize(cx, &wide, &slots);
    let durable = durable(cx, &wide, &fields);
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
    if kept(&slots).any(|(_, slot)| slot.serde.needs_deserialize() && borrows(slot.ty)) {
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

fn differs(cx: &Context) -> TokenStream {
    let private = &cx.private;
    let arms = cx.slots.iter().enumerate().map(|(index, slot)| {
        let [mine, theirs] = [quote!(self), quote!(__other)].map(|it| cx.peek(slot, &it));
        quote!(#index => #private::Compare(&#mine, &#theirs).differ(),)
    });
    quote! {
        fn differs(&self, __index: ::core::primitive::usize, __other: &Self) -> ::core::primitive::bool {
            match __index {
                #(#arms)*
                _ => false,
            }
        }
    }
}

fn serialize(
    cx: &Context,
    parameters: &TokenStream,
    target: &TokenStream,
    fields: &[Stored],
    differs: Option<TokenStream>,
) -> TokenStream {
    let Context { private, bounds, .. } = cx;
    let names = fields.iter().map(|Stored { names, skip, .. }| {
        let (current, aliases) = (&names[0], &names[1..]);
        quote!(#private::Name { current: #current, aliases: &[#(#aliases),*], skipped: #skip })
    });
    let plain =
        kept(fields).filter(|(_, it)| it.serde.needs_serialize()).map(|(_, it)| it.serde.ty);
    let present =
        kept(fields).map(|(index, Stored { is_present, .. })| quote!(#index => #is_present,));
    let arms = kept(fields).map(|(index, Stored { get, serde, .. })| {
        let write = serde.write();
        quote!(#index => if let ::core::option::Option::Some(__value) = #get {
            return #write;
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

            #differs
        }
    }
}

fn deserialize(cx: &Context, target: &TokenStream, fields: &[Stored]) -> TokenStream {
    let Context { private, parameters, bounds, .. } = cx;
    let plain =
        kept(fields).filter(|(_, it)| it.serde.needs_deserialize()).map(|(_, it)| it.serde.ty);
    let arms = kept(fields).map(|(index, Stored { ty, put, serde, .. })| {
        let read = serde.read();
        quote!(#index => {
            let __value: #ty = #read;
            #put;
        })
    });
    quote! {
        impl<#parameters> #private::DeserializeFields for #target
        where #bounds #(for<'__any> #plain: #private::Owned,)*
        {
            fn deserialize_field<'__de, __D: #private::serde::Deserializer<'__de>>(
                &mut self,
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

fn durable(cx: &Context, update: &TokenStream, fields: &[Stored]) -> TokenStream {
    let Context { state, lib, private, parameters, .. } = cx;
    let rereads = kept(fields).map(|(index, Stored { ty, serde, .. })| {
        let (ident, read, write) = (&state.fields[index].ident, serde.read(), serde.write());
        quote!(#index => {
            let __value: #ty = #read;
            let __value = &__value;
            (#write)?;
            #private::Compare(&self.#ident, __value).differ()
        })
    });
    let written = kept(fields).filter(|(_, it)| it.serde.needs_serialize()).map(|(_, it)| it.ty);
    let read = kept(fields).filter(|(_, it)| it.serde.needs_deserialize()).map(|(_, it)| it.ty);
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
            for<'__any> #update: #private::Stored + #private::SerializeFields + #private::DeserializeFields,
            #(for<'__any> #written: #private::serde::Serialize,)*
            #(for<'__any> #read: #private::Owned,)*
            #(for<'__any> #journaled: #private::Stored,)*
            #nested
        {
            const VERSION: ::core::primitive::u32 = #version;
            const RETIRED: &'static [&'static ::core::primitive::str] = &[#(#retired),*];

            fn reread_field(
                &self,
                __index: ::core::primitive::usize,
                __from: &mut #private::ValueReader<'_>,
                __to: &mut #private::ValueWriter<'_>,
            ) -> ::core::result::Result<::core::primitive::bool, #lib::CodecError> {
                ::core::result::Result::Ok(match __index {
                    #(#rereads)*
                    _ => false,
                })
            }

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
