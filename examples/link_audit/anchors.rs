//! The anchors of one Markdown text, named and found as on GitHub.

use crate::markdown::{attributes, parser, with_newlines};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex_lite::Regex;
use std::{
    collections::{BTreeMap, HashMap},
    iter,
    sync::LazyLock,
};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

static HTML_HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)<!--.*?-->|<h[1-6](?:\s[^>]*)?>(.*?)</h[1-6]\s*>").unwrap());
static MARKUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<[^>]*>|&#?\w+;").unwrap());
/// `# Title {#id}`, which site generators know and GitHub takes for text.
static CUSTOM_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\s*#([^\s}]+)[^}]*\}$").unwrap());

#[derive(Default)]
pub struct Anchors {
    /// Each as it is written, by its lower case.
    names: BTreeMap<String, String>,
    /// The headings' anchors, each with how often it has come again.
    repeats: HashMap<String, usize>,
}

impl Anchors {
    pub fn of(text: &str) -> Self {
        let text = &with_newlines(text);
        let (mut anchors, mut heading, mut images) = (Self::default(), None, 0);
        for (event, range) in parser(text).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                // An image's description is no part of a heading's text.
                Event::Start(Tag::Image { .. }) => images += 1,
                Event::End(TagEnd::Image) => images -= 1,
                Event::Text(part) | Event::Code(part) if images == 0 => {
                    heading.iter_mut().for_each(|it| *it += &part);
                }
                Event::End(TagEnd::Heading(_)) => {
                    anchors.add_heading(&heading.take().unwrap_or_default());
                }
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    let headings = HTML_HEADING.captures_iter(&text[range.clone()]);
                    for html in headings.filter_map(|found| found.get(1)) {
                        anchors.add_heading(&text_of(html.as_str()));
                    }
                    for value in attributes(text, range, ["id", "name"]) {
                        anchors.add(&text[value]);
                    }
                }
                _ => {}
            }
        }
        anchors
    }

    /// Whether a link with this decoded fragment leads somewhere. Case does not count.
    pub fn contains(&self, fragment: &str) -> bool {
        let fragment = fragment.to_lowercase();
        // GitHub's pages give every id this prefix, and a link may have it too.
        let bare = fragment.strip_prefix("user-content-").unwrap_or(&fragment);
        fragment == "top" || self.names.contains_key(&fragment) || self.names.contains_key(bare)
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.names.values().cloned()
    }

    fn add(&mut self, name: &str) {
        self.names.insert(name.to_lowercase(), name.to_owned());
    }

    fn add_heading(&mut self, heading: &str) {
        if let Some(custom) = CUSTOM_ID.captures(heading) {
            self.add(&custom[1]);
        }
        let slug = heading.to_lowercase().replace(' ', "-").replace(|c| !is_kept(c), "");
        let mut free = slug.clone();
        while self.repeats.contains_key(&free) {
            let count = self.repeats.entry(slug.clone()).or_default();
            *count += 1;
            free = format!("{slug}-{count}");
        }
        self.add(&free);
        self.repeats.insert(free, 0);
    }
}

/// HTML without its tags, and with its entities decoded.
fn text_of(html: &str) -> String {
    let decoded = |found: &regex_lite::Captures| {
        let texts = Parser::new(&found[0]).filter_map(|event| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        texts.collect::<String>()
    };
    MARKUP.replace_all(html, decoded).into_owned()
}

/// An anchor keeps letters, marks, digits, hyphens, and the underscore and its like.
fn is_kept(c: char) -> bool {
    // Numbers such as `²`, `½` and `①` stand for other characters, and are no digits.
    let is_digit = c.is_numeric() && (iter::once(c).nfkc().eq([c]) || matches!(c, '０'..='９'));
    c.is_alphabetic() || is_combining_mark(c) || is_digit || "-_‿⁀⁔︳︴﹍﹎﹏＿".contains(c)
}
