//! Reads the `#[serde(..)]` attributes that bear on storage. Serde reports malformed ones itself.

use super::model::Serde;
use crate::support::Errors;
use heck::{ToLowerCamelCase, ToUpperCamelCase};
use syn::{
    Attribute, Expr, ExprLit, ExprPath, Ident, Lit, LitStr, Meta, Token, ext::IdentExt,
    parse_quote, punctuated::Punctuated,
};

/// What `#[serde(rename_all = ..)]` does to a field's name.
pub type Renaming = fn(&str) -> String;

fn nested(meta: &Meta) -> Vec<Meta> {
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    let list = meta.require_list().and_then(|list| list.parse_args_with(parser));
    list.into_iter().flatten().collect()
}

fn options(attrs: &[Attribute]) -> impl Iterator<Item = (String, Meta)> {
    let serde = attrs.iter().filter(|attr| attr.path().is_ident("serde"));
    serde
        .flat_map(|attr| nested(&attr.meta))
        .filter_map(|meta| Some((meta.path().get_ident()?.to_string(), meta)))
}

fn text(meta: &Meta) -> Option<&LitStr> {
    let mut value = &meta.require_name_value().ok()?.value;
    while let Expr::Group(group) = value {
        value = &group.expr;
    }
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text),
        _ => None,
    }
}

/// The value of `option = ".."`, or of `option(direction = "..")`.
fn directed(meta: &Meta, direction: &str) -> Option<String> {
    let inner = nested(meta).into_iter().find(|inner| inner.path().is_ident(direction));
    text(inner.as_ref().unwrap_or(meta)).map(LitStr::value)
}

pub fn container(attrs: &[Attribute], errors: &mut Errors) -> Renaming {
    let mut renaming: Renaming = str::to_owned;
    for (option, meta) in options(attrs) {
        match option.as_str() {
            "from" | "try_from" | "into" | "remote" => errors.at(
                &meta,
                format!(
                    "a thread stores a state field by field, so `#[serde({option})]` would not \
                     hold; put `#[serde(with = ..)]` on the fields instead"
                ),
            ),
            "rename_all" => {
                renaming = match directed(&meta, "serialize").as_deref() {
                    Some("UPPERCASE" | "SCREAMING_SNAKE_CASE") => str::to_ascii_uppercase,
                    Some("PascalCase") => str::to_upper_camel_case,
                    Some("camelCase") => str::to_lower_camel_case,
                    Some("kebab-case") => |name| name.replace('_', "-"),
                    Some("SCREAMING-KEBAB-CASE") => {
                        |name| name.to_ascii_uppercase().replace('_', "-")
                    }
                    _ => str::to_owned,
                }
            }
            _ => {}
        }
    }
    renaming
}

pub fn field(ident: &Ident, attrs: &[Attribute], renaming: Renaming, errors: &mut Errors) -> Serde {
    let mut serde = Serde { name: renaming(&ident.unraw().to_string()), ..Serde::default() };
    let mut halves = Vec::new();
    for (option, meta) in options(attrs) {
        let path = text(&meta).and_then(|text| text.parse::<ExprPath>().ok());
        match option.as_str() {
            "rename" => {
                serde.name = directed(&meta, "serialize").unwrap_or(serde.name);
                serde.aliases.extend(directed(&meta, "deserialize").filter(|it| *it != serde.name));
            }
            "alias" => serde.aliases.extend(text(&meta).map(LitStr::value)),
            "skip" => serde.skip = true,
            "skip_serializing" | "skip_deserializing" => halves.push((option, meta)),
            "skip_serializing_if" => serde.skip_if = path,
            "default" => {
                serde.default =
                    path.or_else(|| Some(parse_quote!(::core::default::Default::default)));
            }
            "serialize_with" => serde.serialize_with = path,
            "deserialize_with" => serde.deserialize_with = path,
            "with" => {
                serde.serialize_with = path.as_ref().map(|path| parse_quote!(#path::serialize));
                serde.deserialize_with = path.as_ref().map(|path| parse_quote!(#path::deserialize));
            }
            _ => {}
        }
    }
    if let [(option, meta)] = &halves[..]
        && !serde.skip
    {
        errors.at(
            meta,
            format!(
                "a thread both writes and reads `{}`, so a lone `{option}` would lose its value; \
                 remove it to store the field, or write `#[serde(skip)]` to never store it",
                ident.unraw()
            ),
        );
    }
    serde.skip |= !halves.is_empty();
    serde
}
