//! The links of one Markdown text.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use regex_lite::Regex;
use std::{ops::Range, sync::LazyLock};

pub struct Link {
    pub target: String,
    pub line: usize,
    /// Where the target stands in the text, unless it is written with escapes.
    pub written_at: Option<Range<usize>>,
}

static HTML_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->|<[a-zA-Z][^>]*>").unwrap());
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\s(id|name|href|src)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#).unwrap()
});

pub fn parser(text: &str) -> Parser<'_> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    Parser::new_ext(text, options)
}

/// Where the values of these attributes stand, in the HTML at `html`.
pub fn attributes(text: &str, html: Range<usize>, names: [&str; 2]) -> Vec<Range<usize>> {
    let tags =
        HTML_TAG.find_iter(&text[html.clone()]).filter(|tag| !tag.as_str().starts_with("<!--"));
    let values = tags.flat_map(|tag| {
        ATTRIBUTE.captures_iter(tag.as_str()).filter_map(move |found| {
            let value = found.iter().skip(2).flatten().next()?;
            let start = html.start + tag.start() + value.start();
            names.contains(&&*found[1].to_lowercase()).then_some(start..start + value.len())
        })
    });
    values.collect()
}

/// The parser does not end a line at a lone CR. Nothing moves, so positions still hold.
pub fn with_newlines(text: &str) -> String {
    let lines: Vec<String> = text.split("\r\n").map(|line| line.replace('\r', "\n")).collect();
    lines.join("\r\n")
}

pub fn links(text: &str) -> Vec<Link> {
    let text = &with_newlines(text);
    // Each target, the text that holds it, and what stands just before it there.
    let mut found: Vec<(String, Range<usize>, &str)> = Vec::new();
    let mut events = parser(text).into_offset_iter();
    for (event, range) in events.by_ref() {
        match event {
            Event::Start(
                Tag::Link { link_type: LinkType::Inline, dest_url, .. }
                | Tag::Image { link_type: LinkType::Inline, dest_url, .. },
            ) => found.push((dest_url.into_string(), range, "](")),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let values = attributes(text, range, ["href", "src"]).into_iter();
                found.extend(values.map(|value| (text[value.clone()].to_owned(), value, "")));
            }
            _ => {}
        }
    }
    let definitions = events.reference_definitions().iter();
    found.extend(definitions.map(|(_, it)| (it.dest.to_string(), it.span.clone(), "]:")));
    found.sort_by_key(|(_, range, _)| range.start);

    let newlines: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let links = found.into_iter().map(|(target, range, lead)| {
        let source = &text[range.clone()];
        let leads: Vec<usize> = source.match_indices(lead).map(|(at, _)| at + lead.len()).collect();
        let start = leads.into_iter().rev().find_map(|at| {
            let rest = source[at..].trim_start().trim_start_matches('<');
            rest.starts_with(&target).then_some(range.end - rest.len())
        });
        let line = 1 + newlines.partition_point(|&newline| newline < start.unwrap_or(range.start));
        Link { written_at: start.map(|start| start..start + target.len()), target, line }
    });
    links.collect()
}
