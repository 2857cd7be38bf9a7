//! The attributes of a node, and those of the graph.

use crate::{
    graph::ast::{Attributes, GraphAttributes, name_of},
    support::{Errors, nearest, quoted_list},
};
use proc_macro2::Span;
use quote::ToTokens;
use syn::{
    Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Meta, Result, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream},
    punctuated::Punctuated,
    spanned::Spanned,
};

/// Each attribute of a node, with an example of it.
const KNOWN: [(&str, &str); 10] = [
    ("join", "#[join]"),
    ("retry", "#[retry(3)]"),
    ("timeout", "#[timeout(Duration::from_secs(30))]"),
    ("on_error", "#[on_error(function)]"),
    ("concurrency", "#[concurrency(8)]"),
    ("spawn", "#[spawn]"),
    ("memo", "#[memo]"),
    ("subgraph", "#[subgraph(ChildGraph)]"),
    ("alias", "#[alias(old_name)]"),
    ("allow", "#[allow(reruns)]"),
];
const REPEATABLE: [&str; 3] = ["subgraph", "alias", "allow"];
const ALLOWANCES: [&str; 2] = ["reruns", "endless"];

fn name(attribute: &Attribute) -> String {
    attribute.path().to_token_stream().to_string().replace(' ', "")
}

pub fn of_graph(all: Vec<Attribute>, errors: &mut Errors) -> GraphAttributes {
    let GraphAttributes { mut docs, mut lints, mut aliases } = GraphAttributes::default();
    for attribute in all {
        let name = name(&attribute);
        let allows_a_mistake = list::<Ident>(&attribute, Ident::parse)
            .is_ok_and(|words| words.iter().any(|word| ALLOWANCES.iter().any(|it| word == it)));
        let help = match name.as_str() {
            "doc" => {
                docs.push(attribute);
                continue;
            }
            "allow" | "warn" | "deny" | "expect" if !allows_a_mistake => {
                lints.push(attribute);
                continue;
            }
            "alias" => {
                let help =
                    "`#[alias]` takes the graph's former names\nhelp: write `#[alias(OldName)]`";
                match list(&attribute, alias) {
                    Ok(names) => aliases.extend(names.into_iter().map(|(name, _)| name)),
                    Err(_) => errors.at(attribute, help),
                }
                continue;
            }
            "cfg" => "put it before `graph!`",
            _ if KNOWN.iter().any(|(known, _)| *known == name) => "put it before a node's rule",
            _ => "a graph takes doc comments, lint levels and `#[alias]`",
        };
        errors
            .at(attribute, format!("this attribute does not apply to a whole graph\nhelp: {help}"));
    }
    GraphAttributes { docs, lints, aliases }
}

pub fn of_node(all: Vec<Attribute>, errors: &mut Errors) -> Attributes {
    let mut attributes = Attributes::default();
    let mut seen: Vec<(&str, Span)> = Vec::new();
    for attribute in all {
        let (name, span) = (name(&attribute), attribute.path().span());
        if name == "doc" {
            attributes.docs.push(attribute);
            continue;
        }
        let Some(&(known, example)) = KNOWN.iter().find(|(known, _)| *known == name) else {
            unknown(&attribute, &mut attributes, errors);
            continue;
        };
        if let Some(&(_, first)) = seen.iter().find(|(other, _)| *other == known) {
            let message = format!("this node has `#[{name}]` twice\nhelp: keep one of them");
            errors.conflict(span, "first_one", [first], message);
            continue;
        }
        if !REPEATABLE.contains(&known) {
            seen.push((known, span));
        }
        if read(known, &attribute, &mut attributes, errors).is_err() {
            let problem = match &attribute.meta {
                _ if !example.contains('(') => "takes no argument",
                Meta::Path(_) => "needs an argument",
                Meta::List(list) if list.tokens.is_empty() => "needs an argument",
                Meta::List(_) => "cannot take this argument",
                Meta::NameValue(_) => "takes its argument in parentheses",
            };
            errors.at(&attribute.meta, format!("`#[{name}]` {problem}\nhelp: write `{example}`"));
        }
    }
    attributes
}

fn unknown(attribute: &Attribute, attributes: &mut Attributes, errors: &mut Errors) {
    let (name, choices) = (name(attribute), KNOWN.map(|(known, _)| known));
    let meant = nearest(&name, choices);
    let help = match meant {
        Some(meant) => format!("help: did you mean `{meant}`?\n"),
        None if name == "cfg" => "help: put `#[cfg]` on the node's function or on the whole \
                                  `graph!`, or route with `if cfg!(..)`\n"
            .to_owned(),
        None => String::new(),
    };
    if meant == Some("join") {
        // Or the same typo would be reported again, as a node that runs twice.
        attributes.join = Some(attribute.span());
    }
    let choices = quoted_list(choices, "and");
    let message = format!("unknown node attribute `{name}`\n{help}note: a node takes {choices}");
    errors.at(attribute.path(), message);
}

fn read(
    name: &str,
    attribute: &Attribute,
    into: &mut Attributes,
    errors: &mut Errors,
) -> Result<()> {
    match name {
        "join" => into.join = Some(attribute.path().span()),
        "spawn" => into.spawn = true,
        "memo" => into.memo = true,
        _ => return read_arguments(name, attribute, into, errors),
    }
    attribute.meta.require_path_only().map(drop)
}

fn read_arguments(
    name: &str,
    attribute: &Attribute,
    into: &mut Attributes,
    errors: &mut Errors,
) -> Result<()> {
    match name {
        "retry" => into.retry = Some(attribute.parse_args()?),
        "timeout" => into.timeout = Some(attribute.parse_args()?),
        "on_error" => {
            let (handler, recovers_panics) = attribute.parse_args_with(on_error)?;
            (into.on_error, into.recovers_panics) = (Some(handler), recovers_panics);
        }
        "concurrency" => into.concurrency = Some(concurrency(attribute.parse_args()?, errors)),
        "subgraph" => into.subgraphs.extend(list(attribute, Parse::parse)?),
        "alias" => into.aliases.extend(list(attribute, alias)?),
        _ => list(attribute, Ident::parse_any)?.iter().for_each(|word| allow(word, into, errors)),
    }
    Ok(())
}

/// The handler, and whether `panics` follows it.
fn on_error(input: ParseStream) -> Result<(Expr, bool)> {
    let handler = input.parse()?;
    if input.parse::<Option<Token![,]>>()?.is_none() || input.is_empty() {
        return Ok((handler, false));
    }
    let word = input.call(Ident::parse_any)?;
    if word != "panics" {
        return Err(syn::Error::new(word.span(), "only `panics` can follow the function"));
    }
    input.parse::<Option<Token![,]>>()?;
    Ok((handler, true))
}

/// One or more arguments.
fn list<T>(attribute: &Attribute, parser: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let items = attribute.parse_args_with(|input: ParseStream| {
        Punctuated::<T, Token![,]>::parse_terminated_with(input, parser)
    })?;
    if items.is_empty() {
        return Err(Error::new_spanned(attribute, "no argument"));
    }
    Ok(items.into_iter().collect())
}

fn concurrency(cap: Expr, errors: &mut Errors) -> Expr {
    if let Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) = &cap
        && literal.base10_digits() == "0"
    {
        let help = "help: the lowest cap is 1, which runs them one at a time";
        errors.at(literal, format!("with a cap of 0, no task of this node could start\n{help}"));
    }
    cap
}

fn alias(input: ParseStream) -> Result<(String, Span)> {
    if input.peek(LitStr) {
        return input.parse().map(|name: LitStr| (name.value(), name.span()));
    }
    Ident::parse_any(input).map(|name| (name_of(&name), name.span()))
}

fn allow(word: &Ident, into: &mut Attributes, errors: &mut Errors) {
    let name = word.to_string();
    let meant = nearest(&name, ALLOWANCES);
    into.allow_reruns |= meant == Some("reruns");
    into.allow_endless |= meant == Some("endless");
    let help = match meant {
        Some(meant) if meant == name => return,
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "a lint level goes before the graph's name".to_owned(),
    };
    errors.at(word, format!("a node can allow `reruns` or `endless`, not `{name}`\nhelp: {help}"));
}
