mod field_serde;
mod fold;
mod join;
mod setters;
mod slots;
mod stored;
mod update;

use super::{
    model::{Field, State},
    narrow::field_hash,
};
use crate::support::{generated_at, proven, respan};
use heck::ToSnakeCase;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use slots::{Role, Slot};
use syn::{GenericParam, Generics, Ident, ext::IdentExt, parse_quote, spanned::Spanned};

/// What every part of the expansion refers to.
struct Context<'a> {
    state: &'a State,
    lib: &'a TokenStream,
    /// The library's hidden module.
    private: TokenStream,
    /// The module of the fields' marker types.
    markers: Ident,
    update: Ident,
    slots: Vec<Slot<'a>>,
    /// The state's parameters without their defaults, each followed by a comma.
    parameters: TokenStream,
    arguments: TokenStream,
    /// The state's `where` clause and what `State` demands, each followed by a comma.
    bounds: TokenStream,
}

pub fn expand(state: &State, lib: &TokenStream) -> TokenStream {
    let cx = Context::new(state, lib);
    let Context { private, markers, update, parameters, arguments, bounds, .. } = &cx;
    let (vis, own) = (&state.vis, cx.own_type());
    let idents: Vec<_> = state.fields.iter().map(|field| &field.ident).collect();
    let hashes = idents.iter().map(|ident| field_hash(ident));
    let indexes = 0..idents.len();
    let paths = indexes.clone().map(|index| cx.path_to_leaf(index));
    let names = state.fields.iter().map(|field| field.name());
    let has_reducer = state.fields.iter().map(|field| field.reducer.is_some());
    let per_run = state.fields.iter().map(|field| field.per_run);
    let (update_type, update_impls) = (update::definition(&cx), update::impls(&cx));
    let (fold, stored) = (fold::body(&cx), stored::impls(&cx));
    let (shareable, state_bounds) = (cx.shareable(), cx.state_bounds());
    quote! {
        #update_type

        #[doc(hidden)]
        #[allow(non_camel_case_types, unreachable_pub, clippy::empty_enums)]
        #vis mod #markers {
            #(pub enum #idents {})*
        }

        #[allow(dead_code, private_bounds, private_interfaces, unused_qualifications)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            #[allow(unused_imports)]
            use #private::Incomparable as _;

            #(
                impl #private::Field for #markers::#idents {
                    type Path = #paths;
                    const INDEX: ::core::primitive::usize = #indexes;
                }

                impl<#parameters> #private::HasField<#hashes> for #own where #bounds {
                    type Marker = #markers::#idents;
                }
            )*

            impl<#parameters> #own where #bounds {
                /// An update that writes nothing yet.
                #[inline]
                #vis fn update<__W: #lib::state::WriteSet>() -> #update<#arguments __W> {
                    ::core::default::Default::default()
                }
            }

            impl<#parameters> #private::Narrow for #own where #bounds {
                type Wide = #update<#arguments>;
                type Narrowed<__W: #lib::state::WriteSet> = #update<#arguments __W>;
            }

            type __Shareable = #shareable;

            impl<#parameters> #lib::state::State for #own where #state_bounds {
                type Update = #update<#arguments>;

                const FIELDS: &'static [#lib::state::FieldInfo] = {
                    // A graph reads this, and so learns that a field has been reported.
                    let _: __Shareable = ();
                    &[#(#lib::state::FieldInfo { name: #names, has_reducer: #has_reducer, per_run: #per_run }),*]
                };

                #[inline]
                fn fold_all(
                    &mut self,
                    __updates: &mut [#private::Written<#update<#arguments>>],
                    __fold: &mut #private::Fold<'_, #private::Silent>,
                ) -> ::core::result::Result<(), #lib::state::FoldError> {
                    #fold
                }
            }

            impl<#parameters> #lib::state::Initial<#own> for #update<#arguments>
            where #state_bounds for<'__any> #own: ::core::default::Default
            {
                fn into_state(self) -> ::core::result::Result<#own, #lib::state::FoldError> {
                    let mut state = <#own as ::core::default::Default>::default();
                    #lib::state::State::apply(&mut state, self).map(|()| state)
                }
            }

            #update_impls
            #stored
        };
    }
}

impl<'a> Context<'a> {
    fn new(state: &'a State, lib: &'a TokenStream) -> Self {
        let name = state.ident.unraw().to_string();
        let mut parameters = TokenStream::new();
        let mut arguments = TokenStream::new();
        let mut generics: Generics = state.generics.clone();
        let mut bounds = generics.make_where_clause().predicates.clone();
        for parameter in &mut generics.params {
            match parameter {
                GenericParam::Type(parameter) => {
                    parameter.default = None;
                    let ident = &parameter.ident;
                    arguments.extend(quote!(#ident,));
                    bounds.push(
                        parse_quote!(#ident: ::core::marker::Send + ::core::marker::Sync + 'static),
                    );
                }
                GenericParam::Const(parameter) => {
                    parameter.default = None;
                    let ident = &parameter.ident;
                    arguments.extend(quote!(#ident,));
                }
                GenericParam::Lifetime(parameter) => {
                    let lifetime = &parameter.lifetime;
                    arguments.extend(quote!(#lifetime,));
                    bounds.push(parse_quote!(#lifetime: 'static));
                }
            }
            parameters.extend(quote!(#parameter,));
        }
        let bounds = bounds.iter();
        Self {
            state,
            lib,
            private: quote!(#lib::__private),
            markers: format_ident!("__{}_fields", name.to_snake_case(), span = Span::call_site()),
            update: format_ident!("{name}Update", span = state.ident.span()),
            slots: slots::of(state, lib),
            parameters,
            arguments,
            bounds: quote!(#(#bounds,)*),
        }
    }

    fn slot(&self, field: &Field, role: Role) -> Option<&Slot<'a>> {
        self.slots.iter().find(|slot| slot.field.ident == field.ident && slot.role == role)
    }

    fn own_type(&self) -> TokenStream {
        let (ident, arguments) = (&self.state.ident, &self.arguments);
        quote!(#ident<#arguments>)
    }

    /// The bounds of an impl that relies on `State`. They silence it if a field has been reported.
    fn state_bounds(&self) -> TokenStream {
        let bounds = &self.bounds;
        quote!(#bounds __Shareable: ::core::marker::Send + ::core::marker::Sync,)
    }

    /// `()`, once each field is known to be `Send + Sync`.
    fn shareable(&self) -> TokenStream {
        // A constant in a type cannot name a generic parameter.
        if !self.parameters.is_empty() {
            return quote!(());
        }
        let own_updates = self.slots.iter().filter(|it| it.role == Role::Write && !it.like_field);
        let fields = self.state.fields.iter().map(|field| &field.ty);
        let checks = fields.chain(own_updates.map(|slot| &slot.ty)).map(|ty| {
            let span = generated_at(ty.span());
            let lib = respan(self.lib, span);
            quote_spanned!(span=> #lib::__private::is_field::<#ty>();)
        });
        proven(&quote!(#(#checks)* true), quote!(()), Span::call_site())
    }

    /// A field's index in binary, as the way to its leaf in a write set's tree.
    fn path_to_leaf(&self, index: usize) -> TokenStream {
        let private = &self.private;
        let depth = self.state.fields.len().next_power_of_two().ilog2();
        (0..depth).fold(quote!(#private::Here), |rest, bit| match index >> bit & 1 {
            0 => quote!(#private::Left<#rest>),
            _ => quote!(#private::Right<#rest>),
        })
    }
}
