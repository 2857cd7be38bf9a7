//! What both macros need: the path to the library, and a way to report every mistake at once.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::fmt::Display;

/// The library's path in the user's crate, which may have renamed it.
pub fn library() -> TokenStream {
    match crate_name("agentflow") {
        Ok(FoundCrate::Name(name)) => {
            let name = format_ident!("{name}");
            quote!(::#name)
        }
        Ok(FoundCrate::Itself) | Err(_) => quote!(::agentflow),
    }
}

/// The span for generated code whose errors belong on the user's token. rustc still knows it for a
/// macro's, so it neither lints it nor suggests edits to it, and its variables stay out of sight.
pub fn generated_at(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

/// A path or a name, at another place.
pub fn respan(tokens: impl ToTokens, span: Span) -> TokenStream {
    let tokens = tokens.into_token_stream().into_iter().map(|mut token| {
        token.set_span(span);
        token
    });
    tokens.collect()
}

/// Every token, at any depth, except the brackets.
pub fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let leaves = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) => flatten(group.stream()),
        leaf => vec![leaf],
    });
    leaves.collect()
}

/// Reports `error` in the place of a type, such that rustc says nothing about any use of that type.
///
/// A bare `compile_error!` would count as `()` there.
pub fn error_type(error: syn::Error) -> TokenStream {
    proven(&error.to_compile_error(), quote!(()), generated_at(error.span()))
}

/// `kind` if the constant `check` compiles. If not, rustc reports that once, and then says nothing
/// about any use of this type. As a bound's subject, it then also proves that bound of every type.
pub fn proven(check: &TokenStream, kind: impl ToTokens, span: Span) -> TokenStream {
    let library = respan(library(), span);
    quote_spanned! {span=>
        <#library::__private::Proven<{ #check }> as #library::__private::Then<#kind>>::Type
    }
}

/// Collects mistakes, so that one compile shows them all.
#[derive(Default)]
pub struct Errors(TokenStream);

impl Errors {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, error: syn::Error) {
        self.0.extend(error.into_compile_error());
    }

    pub fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.push(syn::Error::new_spanned(tokens, message));
    }

    /// One error that marks `here`, and each of `others` as being `role`.
    ///
    /// `compile_error!` marks one place only, but a constant that panics shows its whole call stack.
    pub fn conflict(
        &mut self,
        here: Span,
        role: &str,
        others: impl IntoIterator<Item = Span>,
        message: impl Display,
    ) {
        let places: Vec<Span> = [here].into_iter().chain(others).map(generated_at).collect();
        let message = message.to_string();
        let mut places = places.into_iter().rev();
        let panic = places.next().map(|span| quote_spanned!(span=> ::core::panic!("{}", #message)));
        let stack = places.fold(quote!(#panic), |body, span| {
            let role = Ident::new(role, span);
            quote_spanned!(span=> const fn #role() { #body } #role())
        });
        self.0.extend(quote!(const _: () = { #stack };));
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// "`a`, `b` and `c`", with `conjunction` before the last.
pub fn quoted_list(words: impl IntoIterator<Item: Display>, conjunction: &str) -> String {
    let words: Vec<String> = words.into_iter().map(|word| format!("`{word}`")).collect();
    match &words[..] {
        [first @ .., last] if !first.is_empty() => {
            format!("{} {conjunction} {last}", first.join(", "))
        }
        _ => words.concat(),
    }
}

/// The choice that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    choices
        .into_iter()
        .map(|choice| (strsim::damerau_levenshtein(word, choice), choice))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, choice)| choice)
}

/// Whether a type holds a reference, such as `&'static str`, and so can never be read back.
///
/// The impls for threads have bounds that may be false, but rustc takes this one for true and then
/// fails on its lifetimes. So those impls are left out for such a type.
pub fn borrows(ty: impl ToTokens) -> bool {
    ty.into_token_stream().into_iter().any(|token| match token {
        proc_macro2::TokenTree::Punct(punct) => punct.as_char() == '&',
        proc_macro2::TokenTree::Group(group) => borrows(group.stream()),
        _ => false,
    })
}
