//! Tokens to [`Graph`]. A part that cannot be read is reported and skipped, and the rest is kept.

mod attributes;
mod rule;
mod target;

use super::ast::Graph;
use crate::support::{Errors, error_type, flatten, generated_at};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Attribute, Error, Expr, Ident, Result, Token, Type,
    parse::{ParseStream, Parser, discouraged::Speculative},
};

const FORM: &str = "help: write `Name<State> { START -> node; node -> END; }`, \
                    or `Name<State, Deps> { .. }`";

/// Gives `None` only if the graph has no name.
pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Option<Graph> {
    let parser = |input: ParseStream| {
        let graph = graph(input, errors);
        input.parse::<TokenStream>()?;
        graph
    };
    parser.parse2(tokens).map_err(|error| errors.push(error)).ok()
}

fn graph(input: ParseStream, errors: &mut Errors) -> Result<Graph> {
    let attributes = attributes::of_graph(input.call(Attribute::parse_outer)?, errors);
    let visibility = input.parse()?;
    if let Some(keyword) = input.parse::<Option<Token![struct]>>()? {
        errors.at(keyword, format!("a graph is declared without `struct`\n{FORM}"));
    }
    let name: Ident =
        input.parse().map_err(|_| expected(input, format!("the graph's name\n{FORM}")))?;
    let types = attempt(input, |input| state_and_deps(input, &name));
    let has_types = types.is_ok();
    let (state, deps) = types.unwrap_or_else(|error| (error_type(error), None));
    let mut graph = Graph {
        attributes,
        visibility,
        name,
        state,
        deps,
        starts: Vec::new(),
        nodes: Vec::new(),
        strays: Vec::new(),
        incomplete: false,
        unread_names: Vec::new(),
    };

    if !has_types {
        while !input.is_empty() && !input.peek(syn::token::Brace) {
            input.parse::<TokenTree>()?;
        }
    }
    match group(input, Delimiter::Brace) {
        Some(body) => {
            inside(&body, |input| rule::rules(input, &mut graph, errors))?;
            if !input.is_empty() {
                let help = "help: give each graph a `graph!` of its own";
                errors.push(input.error(format!("unexpected tokens after the rules\n{help}")));
            }
        }
        None => {
            graph.incomplete = true;
            if has_types {
                errors.at(&graph.name, format!("expected the graph's rules, in braces\n{FORM}"));
            }
        }
    }
    if !has_types {
        graph.nodes.iter_mut().for_each(|node| node.faulty = true);
    }
    Ok(graph)
}

fn state_and_deps(input: ParseStream, name: &Ident) -> Result<(TokenStream, Option<TokenStream>)> {
    let read = || {
        input.parse::<Token![<]>()?;
        let state = input.parse::<Type>()?.into_token_stream();
        let mut deps = None;
        if input.parse::<Option<Token![,]>>()?.is_some() && !input.peek(Token![>]) {
            deps = Some(input.parse::<Type>()?.into_token_stream());
            input.parse::<Option<Token![,]>>()?;
        }
        input.parse::<Token![>]>()?;
        Ok((state, deps))
    };
    read().map_err(|_: Error| {
        let message = "needs the type of its state in `<..>`, then that of its deps if it has any";
        Error::new(name.span(), format!("`{name}` {message}\n{FORM}"))
    })
}

/// Runs `parser`, and consumes nothing if it fails.
fn attempt<T>(input: ParseStream, parser: impl FnOnce(ParseStream) -> Result<T>) -> Result<T> {
    let fork = input.fork();
    let parsed = parser(&fork)?;
    input.advance_to(&fork);
    Ok(parsed)
}

/// The very tokens that `parser` accepts.
fn verbatim<T>(
    input: ParseStream,
    parser: impl FnOnce(ParseStream) -> Result<T>,
) -> Result<TokenStream> {
    let mut cursor = input.cursor();
    attempt(input, parser)?;
    let mut tokens = TokenStream::new();
    while cursor < input.cursor()
        && let Some((token, rest)) = cursor.token_tree()
    {
        tokens.extend([keep_precedence(token)]);
        cursor = rest;
    }
    Ok(tokens)
}

/// Puts parentheses around an operation that `macro_rules!` passed in as one fragment. rustc forgets
/// that grouping on the way out of a macro like this one, so that `a && $b` could change its meaning.
fn keep_precedence(token: TokenTree) -> TokenTree {
    use Expr::{Binary, Cast, Closure, Range, Reference, Unary};
    let group = match token {
        TokenTree::Group(group) if holds_a_fragment(&group) => group,
        other => return other,
    };
    let is_operation = group.delimiter() == Delimiter::None
        && matches!(
            syn::parse2(group.stream()),
            Ok(Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_))
        );
    let delimiter = if is_operation { Delimiter::Parenthesis } else { group.delimiter() };
    let mut kept = Group::new(delimiter, group.stream().into_iter().map(keep_precedence).collect());
    kept.set_span(if is_operation { generated_at(group.span()) } else { group.span() });
    kept.into()
}

fn holds_a_fragment(group: &Group) -> bool {
    let holds_one = |token| matches!(token, TokenTree::Group(inner) if holds_a_fragment(&inner));
    group.delimiter() == Delimiter::None || group.stream().into_iter().any(holds_one)
}

/// Takes the next group, if it has this delimiter.
fn group(input: ParseStream, delimiter: Delimiter) -> Option<Group> {
    input.cursor().group(delimiter)?;
    let mut token = input.parse().ok()?;
    // `macro_rules!` wraps a fragment, such as a block, in a group without delimiters.
    loop {
        match token {
            TokenTree::Group(group) if group.delimiter() == delimiter => return Some(group),
            TokenTree::Group(group) => token = group.stream().into_iter().next()?,
            _ => return None,
        }
    }
}

/// Parses all of a group's content. An error at its end is put on the closing bracket.
fn inside<T>(group: &Group, parser: impl FnOnce(ParseStream) -> Result<T>) -> Result<T> {
    let mut brackets = Group::new(Delimiter::Brace, group.stream());
    brackets.set_span(group.span_close());
    let parser = |input: ParseStream| {
        let content;
        syn::braced!(content in input);
        parser(&content)
    };
    parser.parse2(brackets.into_token_stream())
}

/// "expected `what`", on the next token.
fn expected(input: ParseStream, what: impl std::fmt::Display) -> Error {
    Error::new(input.span(), format!("expected {what}"))
}

fn names_in(tokens: TokenStream) -> impl Iterator<Item = String> {
    flatten(tokens).into_iter().filter_map(|token| match token {
        TokenTree::Ident(ident) => Some(super::ast::name_of(&ident)),
        _ => None,
    })
}
