//! What stands after an arrow.

use super::{expected, group, inside, verbatim};
use crate::graph::ast::{Arm, Branch, Edge, For, Match, Target};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{Error, Expr, Ident, Macro, Pat, Result, Token, parse::ParseStream, token};

const TARGETS: &str = "a target: a node, `END`, `[a, b]`, `if`, `match` or `for`";

pub fn target(input: ParseStream) -> Result<Target> {
    if input.peek(Token![if]) {
        branches(input)
    } else if input.peek(Token![match]) {
        arms(input)
    } else if input.peek(Token![for]) {
        each(input)
    } else if input.peek(token::Brace) {
        block(input)
    } else if let Some(brackets) = group(input, Delimiter::Bracket) {
        Ok(Target::All(brackets.span(), inside(&brackets, list)?))
    } else if input.peek(Ident) && input.peek2(Token![!]) {
        panic(input)
    } else if input.peek(Ident) {
        edge(input)
    } else if input.peek(token::Paren) {
        Err(expected(input, format!("{TARGETS}\nhelp: a list takes square brackets")))
    } else if input.peek(syn::LitStr) {
        Err(expected(input, format!("{TARGETS}\nhelp: write a node's name without quotes")))
    } else if input.peek(Token![#]) {
        let help = "help: an attribute goes before the rule that declares its node";
        Err(expected(input, format!("{TARGETS}\n{help}")))
    } else {
        Err(expected(input, TARGETS))
    }
}

fn edge(input: ParseStream) -> Result<Target> {
    let to: Ident = input.parse()?;
    if input.peek(Token![::]) {
        let help = "help: declare `name = module::function -> target;`, and write `name` here";
        return Err(Error::new(to.span(), format!("expected a node's name, found a path\n{help}")));
    }
    let item = match group(input, Delimiter::Parenthesis) {
        Some(parentheses) if to == "END" => {
            return Err(Error::new(parentheses.span(), "`END` takes no item"));
        }
        Some(parentheses) => Some(inside(&parentheses, |input| item(input, &to))?),
        None => None,
    };
    Ok(if to == "END" { Target::End } else { Target::Edge(Edge { to, item, node: None }) })
}

fn item(input: ParseStream, to: &Ident) -> Result<TokenStream> {
    if input.is_empty() {
        let help = format!("help: write `{to}(item)`, or just `{to}` if it takes none");
        return Err(expected(input, format!("an item\n{help}")));
    }
    let item = verbatim(input, |input| input.parse::<Expr>())?;
    input.parse::<Option<Token![,]>>()?;
    if !input.is_empty() {
        let help = format!("help: send several values as a tuple: `{to}((a, b))`");
        return Err(input.error(format!("a task has one item\n{help}")));
    }
    Ok(item)
}

fn panic(input: ParseStream) -> Result<Target> {
    let name: Ident = input.fork().parse()?;
    if !["todo", "unimplemented", "unreachable", "panic"].iter().any(|known| name == known) {
        return Err(expected(input, format!("{TARGETS}\nnote: a macro cannot supply targets")));
    }
    verbatim(input, |input| input.parse::<Macro>()).map(Target::Panic)
}

fn list(input: ParseStream) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    while !input.is_empty() {
        targets.push(target(input)?);
        separator(input, "`,` or `]`")?;
    }
    Ok(targets)
}

fn separator(input: ParseStream, what: &str) -> Result<()> {
    if input.is_empty() || input.parse::<Option<Token![,]>>()?.is_some() {
        return Ok(());
    }
    Err(nested_chain(input).unwrap_or_else(|| expected(input, what)))
}

fn nested_chain(input: ParseStream) -> Option<Error> {
    let arrow: Token![->] = input.fork().parse().ok()?;
    let message = "a chain cannot stand inside a target\nhelp: give this node a rule of its own";
    Some(Error::new_spanned(arrow, message))
}

fn block(input: ParseStream) -> Result<Target> {
    let braces = group(input, Delimiter::Brace)
        .ok_or_else(|| expected(input, "a target in braces, such as `{ END }`"))?;
    inside(&braces, |input| {
        if input.is_empty() {
            return Ok(Target::All(braces.span(), Vec::new()));
        }
        let target = target(input)?;
        if input.is_empty() {
            return Ok(target);
        }
        let help = "help: write it without `;`, or put several in a list: `{ [a, b] }`";
        let surplus = input.error(format!("a block holds one target\n{help}"));
        Err(nested_chain(input).unwrap_or(surplus))
    })
}

/// The expression between a keyword and its block.
fn expression(input: ParseStream, what: &str) -> Result<TokenStream> {
    let ahead = input.fork();
    let took_the_block = group(&ahead, Delimiter::Brace).is_some()
        && (ahead.is_empty() || ahead.peek(Token![else]) || ahead.peek(Token![;]));
    if took_the_block || input.is_empty() || input.peek(Token![;]) {
        return Err(expected(input, what));
    }
    verbatim(input, Expr::parse_without_eager_brace)
}

fn branches(input: ParseStream) -> Result<Target> {
    let mut branches = Vec::new();
    loop {
        let keyword = input.parse()?;
        let condition = expression(input, "a condition after `if`")?;
        branches.push(Branch { keyword, condition, target: block(input)? });
        if input.parse::<Option<Token![else]>>()?.is_none() {
            return Ok(Target::If(branches, None));
        }
        if !input.peek(Token![if]) {
            return Ok(Target::If(branches, Some(Box::new(block(input)?))));
        }
    }
}

fn arms(input: ParseStream) -> Result<Target> {
    let keyword = input.parse()?;
    let scrutinee = expression(input, "a value after `match`")?;
    let braces = group(input, Delimiter::Brace)
        .ok_or_else(|| expected(input, "the arms of the `match`: `{ pattern => target, .. }`"))?;
    let arms = inside(&braces, |input| {
        let mut arms = Vec::new();
        while !input.is_empty() {
            arms.push(arm(input)?);
        }
        Ok(arms)
    })?;
    let braces = token::Brace { span: braces.delim_span() };
    Ok(Target::Match(Match { keyword, scrutinee, braces, arms }))
}

fn arm(input: ParseStream) -> Result<Arm> {
    // Cut off first, or syn would read a fragment that ends in `..` on into the `=>`.
    let pattern = verbatim(input, |input| {
        while !input.is_empty() && !input.peek(Token![=>]) {
            input.parse::<TokenTree>()?;
        }
        Ok(())
    })?;
    let arrow: Token![=>] =
        input.parse().map_err(|_| expected(input, "`=>` and a target after the pattern"))?;
    let mut head = Group::new(Delimiter::Brace, pattern.clone());
    head.set_span(arrow.spans[0]);
    inside(&head, |input| {
        Pat::parse_multi_with_leading_vert(input)?;
        if input.parse::<Option<Token![if]>>()?.is_some() {
            input.parse::<Expr>()?;
        }
        if input.is_empty() { Ok(()) } else { Err(expected(input, "`=>` after the pattern")) }
    })?;
    let ends_in_a_brace = input.peek(token::Brace)
        || input.peek(Token![if])
        || input.peek(Token![match])
        || input.peek(Token![for]);
    let mut parsed = Target::Broken;
    let tokens = verbatim(input, |input| target(input).map(|target| parsed = target))?;
    let end = tokens.into_iter().last().map_or(input.span(), |token| token.span());
    if input.peek(Token![,]) || !ends_in_a_brace {
        separator(input, "`,` after this arm")?;
    }
    Ok(Arm { pattern, arrow, target: parsed, end })
}

fn each(input: ParseStream) -> Result<Target> {
    let keyword = input.parse()?;
    let pattern = verbatim(input, Pat::parse_multi_with_leading_vert)
        .and_then(|pattern| input.parse::<Token![in]>().map(|_| pattern))
        .map_err(|_| expected(input, "the form `for pattern in items { target }`"))?;
    let items = expression(input, "the items after `in`")?;
    let body = block(input)?;
    let otherwise = match input.parse::<Option<Token![else]>>()? {
        Some(_) if input.peek(Token![if]) => Some(branches(input)?),
        Some(_) => Some(block(input)?),
        None => None,
    };
    Ok(Target::For(Box::new(For { keyword, pattern, items, body, otherwise })))
}
