//! `Update![State: field, ..]`.

use crate::support::{error_type, flatten, generated_at, library};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Error, Ident, Token, Type,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

/// The number by which `HasField` finds a field: FNV-1a of its name.
pub fn field_hash(field: &Ident) -> Literal {
    let name = field.unraw().to_string();
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let mut hash = Literal::u64_unsuffixed(name.bytes().fold(0xcbf2_9ce4_8422_2325, mix));
    hash.set_span(generated_at(field.span()));
    hash
}

pub fn narrow(input: TokenStream) -> TokenStream {
    let parser = |input: ParseStream| {
        let state: Type = input.parse()?;
        input.parse::<Token![:]>()?;
        Ok((state, input.parse_terminated(<Ident as syn::parse::Parse>::parse, Token![,])?))
    };
    let (state, fields) = match parser.parse2(input) {
        Ok(parsed) => parsed,
        Err(error) => {
            let message = "write the state, a colon, and the fields that the node writes: \
                           `Update![State: field, ..]`";
            return error_type(Error::new(error.span(), message));
        }
    };
    let lib = library();
    // Sorted, so that two lists of the same fields are one type.
    let mut fields: Vec<_> = fields.into_iter().collect();
    fields.sort_by_key(|field| field.unraw());
    fields.dedup();
    // A constant in a type cannot name a generic parameter.
    let may_be_generic = flatten(state.to_token_stream())
        .iter()
        .any(|token| ["<", "Self", "_"].contains(&token.to_string().as_str()));
    let list = fields.iter().rev().fold(quote!(()), |rest, field| {
        let hash = field_hash(field);
        let span = generated_at(field.span());
        // Reading the field lets rustc report a misspelt one, once, and lets an editor rename it.
        let read = (!may_be_generic).then(|| {
            quote_spanned! {span=>
                if let ::core::option::Option::Some(update) =
                    ::core::option::Option::<&<#state as #lib::__private::Narrow>::Wide>::None
                {
                    let _ = &update.#field;
                }
            }
        });
        quote_spanned!(span=> (<#state as #lib::__private::HasField<{ #read #hash }>>::Marker, #rest))
    });
    quote!(<#state as #lib::__private::Narrow>::Narrowed<#lib::state::Only<#list>>)
}
