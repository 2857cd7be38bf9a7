//! How one field of the state, or one slot of the update, is written and read.

use super::{
    Context,
    slots::{Role, Slot},
};
use crate::state::model::{Field, Serde};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Type;

pub struct FieldSerde<'a> {
    cx: &'a Context<'a>,
    /// The field's attributes, if they apply.
    serde: Option<&'a Serde>,
    /// The type that they apply to.
    pub ty: &'a Type,
    /// Whether the value is a list of that type.
    is_list: bool,
}

impl<'a> FieldSerde<'a> {
    pub fn of_field(cx: &'a Context<'a>, field: &'a Field) -> Self {
        Self { cx, serde: Some(&field.serde), ty: &field.ty, is_list: false }
    }

    pub fn of_slot(cx: &'a Context<'a>, slot: &'a Slot<'a>) -> Self {
        match cx.slot(slot.field, Role::Write) {
            Some(write) if slot.role == Role::Queue && slot.field.serde.is_custom() => {
                Self { is_list: true, ..Self::of_slot(cx, write) }
            }
            _ => {
                let serde = slot.like_field.then_some(&slot.field.serde);
                Self { cx, serde, ty: &slot.ty, is_list: false }
            }
        }
    }

    pub fn needs_serialize(&self) -> bool {
        self.serde.is_none_or(|serde| serde.serialize_with.is_none())
    }

    pub fn needs_deserialize(&self) -> bool {
        self.serde.is_none_or(|serde| serde.deserialize_with.is_none())
    }

    /// Whether `__value` is left out, for a field that may be. It must come back from the default.
    pub fn is_omitted(&self) -> Option<TokenStream> {
        let ((skip_if, default), private, ty) =
            (self.serde?.omission()?, &self.cx.private, self.ty);
        Some(quote!((#skip_if(__value) && {
            let __default: #ty = #default();
            #skip_if(&__default) && !#private::Compare(__value, &__default).differ()
        })))
    }

    /// Writes the reference `__value` to `__to`.
    pub fn write(&self) -> TokenStream {
        let Context { private, parameters, arguments, bounds, .. } = self.cx;
        let (own, ty) = (self.cx.own_type(), self.ty);
        let mut one = match self.serde.and_then(|serde| serde.serialize_with.as_ref()) {
            Some(function) => quote!(#function(__value, __to)),
            None => quote!(#private::serde::Serialize::serialize(__value, __to)),
        };
        if let Some(is_omitted) = self.is_omitted() {
            one = quote!(if #is_omitted { #private::omit(__to) } else { #one });
        }
        if !self.is_list {
            return one;
        }
        let bound =
            self.needs_serialize().then(|| quote!(for<'__any> #ty: #private::serde::Serialize));
        quote!({
            struct __One<'__one, #parameters>(&'__one #ty, ::core::marker::PhantomData<#own>) where #bounds;
            impl<#parameters> #private::serde::Serialize for __One<'_, #arguments> where #bounds #bound {
                fn serialize<__S: #private::serde::Serializer>(&self, __to: __S)
                    -> ::core::result::Result<__S::Ok, __S::Error>
                {
                    let __value = self.0;
                    #one
                }
            }
            let __all = ::core::iter::Iterator::map(__value.iter(), |__one| __One::<#arguments>(__one, ::core::marker::PhantomData));
            #private::serde::Serializer::collect_seq(__to, __all)
        })
    }

    /// Reads a value from `__from`, or returns the error.
    pub fn read(&self) -> TokenStream {
        let private = &self.cx.private;
        let mut one = match self.serde.and_then(|serde| serde.deserialize_with.as_ref()) {
            Some(function) => quote!(#function(__from)?),
            None => quote!(#private::Owned::owned(__from)?),
        };
        if let Some((_, default)) = self.serde.and_then(Serde::omission) {
            let (item, name) = self.reader(&one);
            one = quote!({
                #item
                #private::unless_omitted::<#name, _>(__from)?.map_or_else(#default, |__one| __one.0)
            });
        }
        if !self.is_list {
            return one;
        }
        let (item, name) = self.reader(&one);
        quote!({
            #item
            let __all: ::std::vec::Vec<#name> = #private::Owned::owned(__from)?;
            let __all = ::core::iter::IntoIterator::into_iter(__all);
            ::core::iter::Iterator::collect(::core::iter::Iterator::map(__all, |__one| __one.0))
        })
    }

    /// A type whose `Deserialize` is `read`, and its name.
    fn reader(&self, read: &TokenStream) -> (TokenStream, TokenStream) {
        let Context { private, parameters, arguments, bounds, .. } = self.cx;
        let (own, ty) = (self.cx.own_type(), self.ty);
        let bound = self.needs_deserialize().then(|| quote!(for<'__any> #ty: #private::Owned));
        let item = quote! {
            struct __One<#parameters>(#ty, ::core::marker::PhantomData<#own>) where #bounds;
            impl<'__de, #parameters> #private::serde::Deserialize<'__de> for __One<#arguments> where #bounds #bound {
                fn deserialize<__D: #private::serde::Deserializer<'__de>>(__from: __D)
                    -> ::core::result::Result<Self, __D::Error>
                {
                    ::core::result::Result::Ok(Self(#read, ::core::marker::PhantomData))
                }
            }
        };
        (item, quote!(__One<#arguments>))
    }
}
