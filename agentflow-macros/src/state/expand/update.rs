//! The update type and its standard traits.

use super::{
    Context, setters,
    slots::{Role, Slot},
};
use crate::state::model::ReducerKind;
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

pub fn definition(cx: &Context) -> TokenStream {
    let Context { lib, private, markers, update, parameters, .. } = cx;
    let (vis, clause) = (&cx.state.vis, &cx.state.generics.where_clause);
    let summary =
        format!(" A partial update of `{}`: each field is an `Option`.", cx.state.ident.unraw());
    let slots = cx.slots.iter().map(|slot| {
        let (doc, ident, marker, ty) =
            (setters::doc(slot), &slot.ident, &slot.field.ident, &slot.ty);
        quote!(#doc pub #ident: #private::Slot<__W, #markers::#marker, #ty>,)
    });
    let phantom = cx.slots.is_empty().then(|| quote!(__writes: ::core::marker::PhantomData<__W>));
    quote! {
        #[doc = #summary]
        #[must_use = "an update changes nothing until a node returns it"]
        #[allow(dead_code, private_interfaces, clippy::type_complexity, clippy::pedantic)]
        #vis struct #update<#parameters __W: #lib::state::WriteSet = #lib::state::All> #clause {
            #(#slots)*
            #phantom
        }
    }
}

impl Context<'_> {
    /// The type whose functions open and close a slot of the write set `__W`.
    pub(super) fn leaf(&self, slot: &Slot) -> TokenStream {
        let (private, markers, marker) = (&self.private, &self.markers, &slot.field.ident);
        quote!(<#private::Leaf<__W, #markers::#marker> as #private::Tree>)
    }

    /// A slot of `owner`, as an `Option<&T>`.
    pub(super) fn peek(&self, slot: &Slot, owner: &TokenStream) -> TokenStream {
        let (leaf, ident, ty) = (self.leaf(slot), &slot.ident, &slot.ty);
        quote!(#leaf::peek::<#ty>(&#owner.#ident))
    }

    /// An update with each slot set to `value(slot)`.
    fn build(&self, value: impl Fn(&Slot) -> TokenStream) -> TokenStream {
        let update = &self.update;
        let (idents, values) =
            (self.slots.iter().map(|slot| &slot.ident), self.slots.iter().map(value));
        let phantom = self.slots.is_empty().then(|| quote!(__writes: ::core::marker::PhantomData));
        quote!(#update { #(#idents: #values,)* #phantom })
    }

    /// Bounds on every slot's type, in a form that need not hold.
    fn if_slots_are(&self, bound: &TokenStream) -> TokenStream {
        let types = self.slots.iter().filter(|slot| match slot.role {
            Role::Replace => !self.write_is_like_field(slot),
            role => !role.is_hidden(),
        });
        let types = types.map(|slot| &slot.ty);
        quote!(#(for<'__any> #types: #bound,)*)
    }

    fn write_is_like_field(&self, slot: &Slot) -> bool {
        let kind = slot.field.reducer.as_ref().map(|reducer| &reducer.kind);
        !matches!(kind, Some(ReducerKind::With { update: Some(_), .. }))
    }
}

pub fn impls(cx: &Context) -> TokenStream {
    let Context { lib, update, parameters, arguments, bounds, .. } = cx;
    let (own, state_bounds) = (cx.own_type(), cx.state_bounds());
    let any = quote!(impl<#parameters __W: #lib::state::WriteSet>);
    let (narrow, wide) = (quote!(#update<#arguments __W>), quote!(#update<#arguments>));
    let (this, other) = (quote!(self), quote!(other));
    let is_free = |name: &str| cx.slots.iter().all(|slot| slot.ident.unraw() != name);
    let close = |slot: &Slot, value: TokenStream| {
        let (leaf, ty) = (cx.leaf(slot), &slot.ty);
        quote!(#leaf::close::<#ty>(#value))
    };

    let setters =
        cx.slots.iter().filter(|slot| !slot.role.is_hidden()).map(|slot| setters::of(cx, slot));
    let widen = is_free("widen").then(|| {
        quote! {
            /// The same writes, as an update that may write any field.
            #[inline]
            pub fn widen(self) -> #wide where #state_bounds {
                <Self as #lib::state::Writes<#own>>::widen(self)
            }
        }
    });
    // The trait's `default` serves every write set, so only this one lets the bare name infer.
    let default = is_free("default").then(|| {
        quote! {
            impl<#parameters> #wide where #bounds {
                /// An update that writes nothing yet, and may write any field.
                #[inline]
                pub fn default() -> Self {
                    ::core::default::Default::default()
                }
            }
        }
    });
    let empty = cx.build(|slot| close(slot, quote!(::core::option::Option::None)));
    let widened = cx.build(|slot| {
        let (leaf, ident, ty) = (cx.leaf(slot), &slot.ident, &slot.ty);
        quote!(#leaf::open::<#ty>(self.#ident))
    });
    let cloned = cx.build(|slot| {
        let value = cx.peek(slot, &this);
        close(slot, quote!(#value.cloned()))
    });
    let mine: Vec<_> = cx.slots.iter().map(|slot| cx.peek(slot, &this)).collect();
    let theirs = cx.slots.iter().map(|slot| cx.peek(slot, &other));
    let names = cx.slots.iter().map(|slot| slot.ident.unraw().to_string());
    let update_name = update.to_string();
    let if_clone = cx.if_slots_are(&quote!(::core::clone::Clone));
    let if_debug = cx.if_slots_are(&quote!(::core::fmt::Debug));
    let if_equal = cx.if_slots_are(&quote!(::core::cmp::PartialEq));
    quote! {
        #any #narrow where #bounds {
            #(#setters)*
            #widen
        }

        #default

        #any ::core::default::Default for #narrow where #bounds {
            #[inline]
            fn default() -> Self {
                #empty
            }
        }

        #any #lib::state::Writes<#own> for #narrow where #state_bounds {
            const FIELDS: #lib::__private::Fields = __W::FIELDS;

            #[inline]
            fn widen(self) -> #wide {
                #widened
            }
        }

        #any ::core::clone::Clone for #narrow where #bounds #if_clone {
            fn clone(&self) -> Self {
                #cloned
            }
        }

        #any ::core::cmp::PartialEq for #narrow where #bounds #if_equal {
            fn eq(&self, other: &Self) -> ::core::primitive::bool {
                #(if #mine != #theirs {
                    return false;
                })*
                true
            }
        }

        #any ::core::fmt::Debug for #narrow where #bounds #if_debug {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let mut shown = f.debug_struct(#update_name);
                #(if let ::core::option::Option::Some(value) = #mine {
                    shown.field(#names, value);
                })*
                shown.finish()
            }
        }
    }
}
