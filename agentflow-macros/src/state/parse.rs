use super::{
    model::{Field, Reducer, ReducerKind, Retired, State},
    serde_attrs::{self, Renaming},
};
use crate::support::{Errors, nearest};
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DeriveInput, Error, Fields, Ident, LitStr, Meta, Result, Token, ext::IdentExt,
    parenthesized, parse::ParseStream, token::Paren,
};

const REDUCERS: [&str; 10] =
    ["append", "union", "merge", "upsert", "sum", "min", "max", "last", "exclusive", "with"];

const CHOICES: &str = "the reducers are `append`, `union`, `merge`, `merge(reducer)`, \
    `upsert(key = id)`, `sum`, `min`, `max`, `last`, `exclusive` and `with = function`";

pub fn parse(input: TokenStream, errors: &mut Errors) -> Option<State> {
    let input: DeriveInput = syn::parse2(input).map_err(|error| errors.push(error)).ok()?;
    let fields = match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => &data.fields,
        _ => {
            errors.at(&input.ident, "a state must be a struct with named fields");
            return None;
        }
    };
    let renaming = serde_attrs::container(&input.attrs, errors);
    let (ident, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    let own_type = quote!(#ident #arguments);
    let mut state = State {
        fields: fields.iter().filter_map(|it| field(it, &own_type, renaming, errors)).collect(),
        vis: input.vis,
        ident: input.ident,
        generics: input.generics,
        retired: Vec::new(),
        version: None,
        migrate: None,
    };
    for attr in &input.attrs {
        if attr.path().is_ident("reducer") {
            errors.at(attr, "`#[reducer(..)]` goes on a field, not on the struct");
        } else if attr.path().is_ident("state") {
            state_options(attr, &mut state).unwrap_or_else(|error| errors.push(error));
        }
    }
    Some(state)
}

fn state_options(attr: &Attribute, state: &mut State) -> Result<()> {
    attr.parse_nested_meta(|option| {
        if option.path.is_ident("version") {
            state.version = Some(option.value()?.parse()?);
        } else if option.path.is_ident("migrate") {
            state.migrate = Some(option.value()?.parse()?);
        } else if option.path.is_ident("retired") {
            let names;
            parenthesized!(names in option.input);
            state.retired.extend(names.parse_terminated(retired, Token![,])?);
        } else {
            return Err(option.error(
                "unknown option; a state takes `retired(field, ..)` and \
                 `version = 2, migrate = function`, and a field takes `per_run`",
            ));
        }
        Ok(())
    })
}

fn retired(input: ParseStream) -> Result<Retired> {
    if input.peek(LitStr) {
        let text: LitStr = input.parse()?;
        return Ok(Retired { name: text.value(), tokens: text.to_token_stream() });
    }
    let ident = Ident::parse_any(input)?;
    Ok(Retired { name: ident.unraw().to_string(), tokens: ident.to_token_stream() })
}

fn field(
    field: &syn::Field,
    own_type: &TokenStream,
    renaming: Renaming,
    errors: &mut Errors,
) -> Option<Field> {
    let ident = field.ident.clone()?;
    let ty = syn::parse2(spell_out_self(field.ty.to_token_stream(), own_type));
    let mut parsed = Field {
        serde: serde_attrs::field(&ident, &field.attrs, renaming, errors),
        ty: ty.unwrap_or_else(|_| field.ty.clone()),
        ident,
        reducer: None,
        per_run: false,
    };
    for attr in &field.attrs {
        if attr.path().is_ident("reducer") {
            if parsed.reducer.is_some() {
                errors.at(attr, format!("`{}` already has a reducer; keep one", parsed.name()));
                continue;
            }
            let reducer = match &attr.meta {
                Meta::List(_) => {
                    attr.parse_args_with(|input: ParseStream| reducer(input, &parsed.name()))
                }
                bare => Err(Error::new_spanned(bare, no_reducer(&parsed.name()))),
            };
            // A stand-in that fits any type, so that the field's other uses raise nothing more.
            parsed.reducer = Some(reducer.unwrap_or_else(|error| {
                errors.push(error);
                Reducer { word: parsed.ident.clone(), kind: ReducerKind::Last }
            }));
        } else if attr.path().is_ident("state") {
            let options = attr.parse_nested_meta(|option| {
                parsed.per_run = option.path.is_ident("per_run");
                let name = parsed.name();
                let unknown = || {
                    option.error(format!(
                        "unknown option on `{name}`; a field takes `#[state(per_run)]`"
                    ))
                };
                parsed.per_run.then_some(()).ok_or_else(unknown)
            });
            options.unwrap_or_else(|error| errors.push(error));
        }
    }
    Some(parsed)
}

fn spell_out_self(tokens: TokenStream, own_type: &TokenStream) -> TokenStream {
    let spell = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => own_type.clone(),
        TokenTree::Group(group) => {
            let mut spelled =
                Group::new(group.delimiter(), spell_out_self(group.stream(), own_type));
            spelled.set_span(group.span());
            spelled.into_token_stream()
        }
        other => other.into_token_stream(),
    };
    tokens.into_iter().flat_map(spell).collect()
}

fn no_reducer(field: &str) -> String {
    format!("name a reducer for `{field}`, as in `#[reducer(append)]`\nnote: {CHOICES}")
}

fn reducer(input: ParseStream, field: &str) -> Result<Reducer> {
    let word =
        Ident::parse_any(input).map_err(|error| Error::new(error.span(), no_reducer(field)))?;
    let kind = match word.to_string().as_str() {
        "exclusive" => ReducerKind::Exclusive,
        "last" => ReducerKind::Last,
        "sum" => ReducerKind::Sum,
        "min" => ReducerKind::Min { from_default: from_default(input, &word)? },
        "max" => ReducerKind::Max { from_default: from_default(input, &word)? },
        "append" => ReducerKind::Append,
        "union" => ReducerKind::Union,
        "merge" if input.peek(Paren) => {
            let inner;
            parenthesized!(inner in input);
            ReducerKind::Merge(Box::new(reducer(&inner, field)?))
        }
        "merge" => {
            ReducerKind::Merge(Box::new(Reducer { word: word.clone(), kind: ReducerKind::Last }))
        }
        "upsert" => upsert(input).map_err(|_| {
            let fix = "name the field that identifies an item: `upsert(key = id)`";
            Error::new(word.span(), format!("`upsert` on `{field}` needs a key; {fix}"))
        })?,
        "with" => with(input).map_err(|_| {
            let fix = "write `with = function`, or `with = function, update = Type`";
            Error::new(word.span(), format!("`with` on `{field}` needs a function; {fix}"))
        })?,
        unknown => {
            let help =
                nearest(unknown, REDUCERS).map(|near| format!("\nhelp: did you mean `{near}`?"));
            let help = help.unwrap_or_default();
            let message =
                format!("unknown reducer `{unknown}` on `{field}`{help}\nnote: {CHOICES}");
            return Err(Error::new(word.span(), message));
        }
    };
    input.parse::<Option<Token![,]>>()?;
    if !input.is_empty() {
        return Err(
            input.error(format!("unexpected words after `{word}`; a field has one reducer"))
        );
    }
    Ok(Reducer { word, kind })
}

fn from_default(input: ParseStream, word: &Ident) -> Result<bool> {
    if !input.peek(Paren) {
        return Ok(false);
    }
    let inner;
    parenthesized!(inner in input);
    if inner.parse::<Ident>().is_ok_and(|option| option == "from_default") && inner.is_empty() {
        return Ok(true);
    }
    Err(Error::new(word.span(), format!("write `{word}`, or `{word}(from_default)`")))
}

fn keyword(input: ParseStream, word: &str) -> Result<()> {
    if input.parse::<Ident>()? != word {
        return Err(input.error(word));
    }
    input.parse::<Token![=]>().map(drop)
}

fn upsert(input: ParseStream) -> Result<ReducerKind> {
    let inner;
    parenthesized!(inner in input);
    keyword(&inner, "key")?;
    let key = inner.parse()?;
    let key_ty = inner.parse::<Option<Token![:]>>()?.map(|_| inner.parse()).transpose()?;
    Ok(ReducerKind::Upsert { key, key_ty })
}

fn with(input: ParseStream) -> Result<ReducerKind> {
    input.parse::<Token![=]>()?;
    let function = input.parse()?;
    let mut update = None;
    if input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        keyword(input, "update")?;
        update = Some(input.parse()?);
    }
    Ok(ReducerKind::With { function, update })
}
