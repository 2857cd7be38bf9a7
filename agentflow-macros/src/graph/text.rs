//! Tokens as a person would have typed them, for labels and messages.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

const KEYWORDS: [&str; 7] = ["let", "if", "in", "mut", "as", "match", "else"];

/// One line, spaced the same whichever compiler or editor supplies the tokens.
pub fn source_text(tokens: &TokenStream) -> String {
    let mut text = String::new();
    let mut tokens = tokens.clone().into_iter().peekable();
    // Whether what came last is a value, and whether a space should follow it.
    let (mut after_value, mut space) = (false, false);
    let mut open_generics = 0;
    while let Some(token) = tokens.next() {
        let (word, space_before, is_value, space_after) = match token {
            TokenTree::Ident(ident) => {
                let word = ident.to_string();
                let is_value = !KEYWORDS.contains(&word.as_str());
                (word, true, is_value, true)
            }
            TokenTree::Literal(literal) => (literal.to_string(), true, true, true),
            TokenTree::Group(group) => {
                let inner = source_text(&group.stream());
                match group.delimiter() {
                    Delimiter::Parenthesis => (format!("({inner})"), !after_value, true, true),
                    Delimiter::Bracket => (format!("[{inner}]"), !after_value, true, true),
                    Delimiter::Brace => (format!("{{ {inner} }}"), true, true, true),
                    Delimiter::None => (inner, true, true, true),
                }
            }
            TokenTree::Punct(mut punct) => {
                let mut word = punct.to_string();
                while punct.spacing() == Spacing::Joint
                    && let Some(TokenTree::Punct(next)) = tokens.peek()
                    && (open_generics == 0 || word == ":")
                    && !matches!(next.as_char(), ',' | '\'')
                    && word != "::"
                {
                    punct = next.clone();
                    word.push(punct.as_char());
                    tokens.next();
                }
                let follows_a_type = text.ends_with("::") || ends_with_a_type_name(&text);
                let (before, is_value, after) = match word.as_str() {
                    "<" if follows_a_type => {
                        open_generics += 1;
                        (false, false, false)
                    }
                    ">" if open_generics > 0 => {
                        open_generics -= 1;
                        (false, true, true)
                    }
                    "." | "::" | ".." | "..=" => (!after_value, false, false),
                    "," | ";" | ":" => (false, false, true),
                    "?" => (false, true, true),
                    "!" if after_value => (false, true, true),
                    "!" | "&" | "*" | "-" | "'" if !after_value => (true, false, false),
                    _ => (true, false, true),
                };
                (word, before, is_value, after)
            }
        };
        if space && space_before {
            text.push(' ');
        }
        text.push_str(&word.replace(['\n', '\r'], " "));
        (after_value, space) = (is_value, space_after);
    }
    text
}

/// `Vec` is taken for a type; `limit` and `LIMIT` are not.
fn ends_with_a_type_name(text: &str) -> bool {
    let word = text.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or("");
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}
