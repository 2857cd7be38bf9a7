//! What must not be repeated, even when a server or a program repeats it.

use std::cmp::Reverse;

/// Anything shorter is a placeholder, and would blot out ordinary words.
const SHORTEST: usize = 6;

/// How much is kept of each end of someone else's text, which can be a whole log.
const KEPT_BYTES: usize = 1000;

/// Whether a variable, header or parameter of this name is meant to hold a secret.
#[cfg(any(feature = "acp", feature = "mcp"))]
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "cookie", "credential", "key", "pass", "secret", "session", "sig", "token"]
        .iter()
        .any(|word| name.contains(word))
}

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl FromIterator<String> for Secrets {
    fn from_iter<I: IntoIterator<Item = String>>(secrets: I) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().filter(|it| it.len() >= SHORTEST).collect();
        // One may hold another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }
}

impl Secrets {
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }

    /// Someone else's text, made fit for an error message.
    pub fn quote(&self, text: &str) -> String {
        let text = self.hide(text.trim());
        if text.len() <= 2 * KEPT_BYTES {
            return text;
        }
        let head = &text[..text.floor_char_boundary(KEPT_BYTES)];
        format!("{head} [...] {}", &text[text.ceil_char_boundary(text.len() - KEPT_BYTES)..])
    }
}
