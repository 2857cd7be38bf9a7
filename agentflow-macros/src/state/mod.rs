//! `#[derive(State)]`, and `Update![..]`, which names the types that the derive makes.

mod check;
mod expand;
mod model;
mod narrow;
mod parse;
mod serde_attrs;

pub use narrow::narrow;

use crate::support::{Errors, library};
use proc_macro2::TokenStream;
use quote::quote;

pub fn derive(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let expansion = parse::parse(input, &mut errors).map(|state| {
        check::check(&state, &mut errors);
        expand::expand(&state, &library())
    });
    quote!(#errors #expansion)
}
