//! The work on files: finding, checking and fixing them.

use crate::{
    anchors::Anchors,
    markdown::{self, Link},
};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::{
    borrow::Cow,
    collections::HashMap,
    fmt, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
};

static EXTERNAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^([a-zA-Z][a-zA-Z0-9+.-]*:|//)").unwrap());

/// What a name must not bring into a link as it is.
const SPECIAL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'\'')
    .add(b'#')
    .add(b'%')
    .add(b'&')
    .add(b'(')
    .add(b')')
    .add(b':')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'|')
    .add(b'`');

#[derive(Serialize, Deserialize)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub what: String,
    pub fix: Option<Fix>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fix {
    pub from: String,
    pub to: String,
}

impl Problem {
    fn unreadable(file: impl Into<String>, why: impl fmt::Display) -> Self {
        Self { file: file.into(), line: None, what: format!("cannot be read: {why}"), fix: None }
    }

    pub fn place(&self) -> String {
        let file = self.file.replace(char::is_control, "\u{fffd}");
        self.line.map_or(file.clone(), |line| format!("{file}:{line}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.what)
    }
}

/// The graph's deps.
pub struct Folder {
    root: PathBuf,
    /// Many links lead to one page, which is parsed once.
    anchors: Mutex<HashMap<PathBuf, Arc<Anchors>>>,
}

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("md") || it.eq_ignore_ascii_case("markdown"))
}

fn read(path: &Path) -> io::Result<String> {
    // Reading a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned())
}

/// The one choice that `wanted` is a slip of the finger away from.
fn near_miss(wanted: &str, choices: impl Iterator<Item = String>) -> Option<String> {
    let distance =
        |choice: &str| strsim::damerau_levenshtein(&wanted.to_lowercase(), &choice.to_lowercase());
    let allowed = (wanted.chars().count() / 4).min(2);
    let close = choices.filter(|choice| choice.len().abs_diff(wanted.len()) <= 4 * allowed);
    let mut near: Vec<_> =
        close.map(|it| (distance(&it), it)).filter(|it| it.0 <= allowed).collect();
    near.sort();
    match &near[..] {
        [(best, _), (second, _), ..] if best == second => None,
        _ => near.first().map(|(_, choice)| for_link(choice)),
    }
}

/// A name as a link can hold it. Beyond ASCII, only spaces and control characters are encoded.
fn for_link(name: &str) -> String {
    let parts = name.split_inclusive(|_| true).map(|character| {
        let is_plain =
            character.chars().all(|c| !(c.is_ascii() || c.is_whitespace() || c.is_control()));
        if is_plain { character.into() } else { Cow::from(utf8_percent_encode(character, SPECIAL)) }
    });
    parts.collect()
}

/// A link in quotes, safe to print. `{:?}` would also escape accents and vowel signs.
pub fn quoted(link: &str) -> String {
    format!("\"{}\"", link.escape_debug().to_string().replace("\\'", "'"))
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root, anchors: Mutex::default() }
    }

    pub fn markdown_files(&self) -> (Vec<String>, Vec<Problem>) {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .sort_by_file_name(Ord::cmp);
        for entry in walk.build() {
            match entry {
                Ok(entry) if is_markdown(entry.path()) && !entry.path().is_dir() => {
                    let file = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
                    match file.to_str() {
                        Some(file) => files.push(file.to_owned()),
                        None => problems.push(Problem::unreadable(
                            file.to_string_lossy(),
                            "its name is not UTF-8",
                        )),
                    }
                }
                Ok(_) => {}
                Err(error) => problems.push(Problem::unreadable(".", error)),
            }
        }
        (files, problems)
    }

    pub fn check(&self, file: &str) -> Vec<Problem> {
        let path = self.root.join(file);
        let text = match read(&path) {
            Ok(text) => text,
            Err(error) => return vec![Problem::unreadable(file, error)],
        };
        let relative =
            markdown::links(&text).into_iter().filter(|link| !EXTERNAL.is_match(&link.target));
        let problems = relative.filter_map(|Link { target, line, written_at }| {
            let (why, better) = self.fault(&path, &target)?;
            let better =
                better.filter(|it| written_at.is_some() && self.fault(&path, it).is_none());
            let what = format!("{} {why}", quoted(&target));
            let fix = better.map(|to| Fix { from: target, to });
            Some(Problem { file: file.to_owned(), line: Some(line), what, fix })
        });
        problems.collect()
    }

    /// What is wrong with a link in the file `from`, and the link that may have been meant.
    fn fault(&self, from: &Path, link: &str) -> Option<(&'static str, Option<String>)> {
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy();
        let (address, anchor) = link.split_once('#').unwrap_or((link, ""));
        let (written, query) = address.split_once('?').unwrap_or((address, ""));
        let path = match written.strip_prefix('/') {
            _ if written.is_empty() => from.to_owned(),
            Some(from_root) => self.root.join(&*decoded(from_root)),
            None => from.parent()?.join(&*decoded(written)),
        };
        if !path.exists() {
            let name_at = written.rfind('/').map_or(0, |slash| slash + 1);
            let siblings =
                path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
            let names = siblings.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            let name = near_miss(&decoded(&written[name_at..]), names);
            let better =
                name.map(|name| format!("{}{name}{}", &written[..name_at], &link[written.len()..]));
            return Some(("leads to no file", better));
        }
        // `?plain=1` shows the source, whose anchors are its lines.
        let is_source = query.split('&').any(|pair| pair == "plain=1");
        if anchor.is_empty() || is_source || !is_markdown(&path) || path.is_dir() {
            return None;
        }
        let Ok(anchors) = self.anchors_of(path) else {
            return Some(("leads to a file that cannot be read", None));
        };
        let anchor = decoded(anchor);
        let better = || near_miss(&anchor, anchors.names()).map(|it| format!("{address}#{it}"));
        (!anchors.contains(&anchor)).then(|| ("leads to no such anchor", better()))
    }

    fn anchors_of(&self, path: PathBuf) -> io::Result<Arc<Anchors>> {
        let path = path.canonicalize()?;
        if let Some(anchors) = self.anchors.lock().unwrap().get(&path) {
            return Ok(anchors.clone());
        }
        let anchors = Arc::new(Anchors::of(&read(&path)?));
        self.anchors.lock().unwrap().insert(path, anchors.clone());
        Ok(anchors)
    }

    /// Applies the fixes to the file as it is now, and gives the links that it changed.
    pub fn rewrite(&self, file: &str, fixes: &[Fix]) -> io::Result<Vec<String>> {
        // Only plain UTF-8 can be written back byte for byte, and only inside the folder is ours.
        let path = self.root.join(file).canonicalize().ok().filter(|it| it.starts_with(&self.root));
        let Some((Ok(whole), path)) = path.map(|path| (fs::read_to_string(&path), path)) else {
            return Ok(Vec::new());
        };
        let text = whole.trim_start_matches('\u{feff}');
        let mut edits: Vec<_> = markdown::links(text)
            .into_iter()
            .filter_map(|link| {
                Some((link.written_at?, fixes.iter().find(|fix| fix.from == link.target)?))
            })
            .collect();
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let (mut fixed, bom) = (whole.clone(), whole.len() - text.len());
        for (range, fix) in &edits {
            fixed.replace_range(bom + range.start..bom + range.end, &fix.to);
        }
        if fixed != whole {
            let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&self.root))?;
            new.write_all(fixed.as_bytes())?;
            new.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
            new.as_file().sync_all()?;
            new.persist(&path)?;
        }
        Ok(edits.into_iter().map(|(_, fix)| fix.from.clone()).collect())
    }
}
