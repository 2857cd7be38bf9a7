//! `#[attribute] node(Item) = path -> target;`, and chains of those.

use super::{attempt, attributes, expected, group, inside, names_in, target::target, verbatim};
use crate::{
    graph::ast::{Edge, Graph, Node, Start, Stray, Target},
    support::{Errors, error_type},
};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Attribute, Error, ExprPath, Ident, Result, Token, Type, ext::IdentExt, parse::ParseStream,
};

/// What stands before an arrow.
struct Head {
    attributes: Vec<Attribute>,
    ident: Ident,
    item: Option<TokenStream>,
    function: Option<TokenStream>,
}

pub fn rules(input: ParseStream, graph: &mut Graph, errors: &mut Errors) -> Result<()> {
    while !input.is_empty() {
        let rule = input.fork();
        if let Err(error) = chain(input, graph, errors) {
            errors.push(error);
            graph.incomplete = true;
            graph.unread_names.extend(names_in(rest_of_rule(&rule)?));
            rest_of_rule(input)?;
        }
    }
    Ok(())
}

fn rest_of_rule(input: ParseStream) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() && input.parse::<Option<Token![;]>>()?.is_none() {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    Ok(tokens)
}

/// Reads up to a `;`, and declares each node on the way, even one whose target is unreadable.
fn chain(input: ParseStream, graph: &mut Graph, errors: &mut Errors) -> Result<()> {
    let mut from = name(input)?;
    if let Err(error) = item_and_function(input, &mut from).and_then(|()| arrow(input, &from)) {
        declare(from, Target::Broken, true, graph, errors);
        return Err(error);
    }
    while let Ok(next) = attempt(input, link) {
        let edge = Target::Edge(Edge { to: next.ident.clone(), item: None, node: None });
        let target = if next.ident == "END" { Target::End } else { edge };
        declare(std::mem::replace(&mut from, next), target, false, graph, errors);
    }
    match attempt(input, target) {
        Ok(target) => declare(from, target, false, graph, errors),
        Err(error) => {
            declare(from, Target::Broken, false, graph, errors);
            return Err(error);
        }
    }
    semicolon(input, errors)
}

fn name(input: ParseStream) -> Result<Head> {
    let attributes = attempt(input, Attribute::parse_outer)?;
    if let (true, Some(last)) = (input.is_empty(), attributes.last()) {
        return Err(Error::new_spanned(last, "expected a rule after this attribute"));
    }
    let ident = input.parse().map_err(|_| match input.fork().call(Ident::parse_any) {
        Ok(word) if !["_", "self", "Self", "super", "crate"].iter().any(|it| word == it) => {
            let help = format!(
                "help: a rule is `node -> target;`. For a node of this name, write `r#{word}`"
            );
            expected(input, format!("a rule, found the keyword `{word}`\n{help}"))
        }
        _ if input.peek(syn::token::Bracket) => {
            let help = "help: give each node a rule of its own: `a -> next; b -> next;`";
            expected(input, format!("one node before the `->`, found a list\n{help}"))
        }
        _ => expected(input, "a rule, such as `node -> target;`"),
    })?;
    Ok(Head { attributes, ident, item: None, function: None })
}

fn item_and_function(input: ParseStream, head: &mut Head) -> Result<()> {
    let ident = &head.ident;
    if let Some(parentheses) = group(input, Delimiter::Parenthesis) {
        let item = inside(&parentheses, |input| input.parse::<Type>()).map_err(|_| {
            let help =
                format!("help: write `{ident}(String)`, or `{ident}((A, B))` for two values");
            let message = format!("expected the type of the item that `{ident}` takes\n{help}");
            Error::new(parentheses.span(), message)
        });
        head.item = Some(match item {
            Ok(Type::Reference(item)) if item.lifetime.is_none() => {
                let message = "an item is owned by its task, so its type cannot borrow\n\
                    help: declare the owned type, such as `String`; the function may still take `&str`";
                error_type(Error::new_spanned(item, message))
            }
            Ok(item) => item.into_token_stream(),
            Err(error) => error_type(error),
        });
    }
    if !input.peek(Token![=>]) && input.parse::<Option<Token![=]>>()?.is_some() {
        let what = format!("the path of a function, as in `{ident} = module::function`");
        let path = verbatim(input, |input| input.parse::<ExprPath>());
        head.function = Some(path.map_err(|_| expected(input, what))?);
    }
    Ok(())
}

fn arrow(input: ParseStream, head: &Head) -> Result<()> {
    if input.parse::<Option<Token![->]>>()?.is_some() {
        return Ok(());
    }
    let ident = &head.ident;
    Err(if input.peek(Token![::]) {
        let help = "help: name the node first: `name = module::function -> target;`";
        expected(input, format!("a node's name, found a path\n{help}"))
    } else if input.is_empty() || input.peek(Token![;]) {
        let help = format!("help: say what comes next: `{ident} -> END;`");
        Error::new(ident.span(), format!("the rule for `{ident}` has no target\n{help}"))
    } else {
        expected(input, format!("`->` after `{ident}`\nhelp: a rule is `{ident} -> target;`"))
    })
}

/// A node in the middle of a chain.
fn link(input: ParseStream) -> Result<Head> {
    let mut head = name(input)?;
    if !input.peek(syn::token::Paren) {
        item_and_function(input, &mut head)?;
    }
    arrow(input, &head)?;
    // As the end of this rule, `START` is reported once: as an edge, and not as a second rule too.
    if head.ident == "START" { Err(input.error("not a node")) } else { Ok(head) }
}

fn semicolon(input: ParseStream, errors: &mut Errors) -> Result<()> {
    if input.is_empty() || input.parse::<Option<Token![;]>>()?.is_some() {
        return Ok(());
    }
    if input.peek(Token![->]) {
        let message = "a chain can go on only from a single node without an item\n\
                       help: end this rule with `;`, and give each of its targets a rule of its own";
        return Err(Error::new_spanned(input.parse::<Token![->]>()?, message));
    }
    let ahead = input.fork();
    let comma = ahead.parse::<Option<Token![,]>>()?;
    let starts_a_rule = name(&ahead).is_ok_and(|mut head| {
        item_and_function(&ahead, &mut head).is_ok() && ahead.peek(Token![->])
    });
    match comma {
        Some(_) if starts_a_rule || ahead.is_empty() => {
            errors.at(input.parse::<Token![,]>()?, "a rule ends with `;`, not `,`");
        }
        Some(_) => {
            return Err(expected(input, "`;`\nhelp: put several targets in a list: `[a, b]`"));
        }
        None if starts_a_rule => errors.push(expected(input, "`;` before this rule")),
        None => return Err(expected(input, "`;` at the end of the rule")),
    }
    Ok(())
}

fn declare(head: Head, target: Target, faulty: bool, graph: &mut Graph, errors: &mut Errors) {
    let Head { attributes, ident, item, function } = head;
    if ident == "END" {
        let help = "help: `END` ends a branch. Put what should come last before it: `last -> END;`";
        errors.at(ident, format!("no edge can leave `END`\n{help}"));
        graph.strays.push(Stray { from: None, target });
    } else if ident == "START" {
        if let Some(attribute) = attributes.iter().find(|it| !it.path().is_ident("doc")) {
            let help = "help: move it to the rule of the node that it is meant for";
            errors
                .at(attribute, format!("`START` is not a node, so it takes no attribute\n{help}"));
        } else if item.is_some() || function.is_some() {
            let message = "`START` is not a node, so it has no item or function";
            errors.at(&ident, format!("{message}\nhelp: write `START -> target;`"));
        }
        graph.starts.push(Start { keyword: ident, target });
    } else {
        let attributes = attributes::of_node(attributes, errors);
        graph.nodes.push(Node { ident, function, item, attributes, target, faulty });
    }
}
