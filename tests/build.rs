//! Turns the Rust blocks of each page of the manual into a module of the `docs` suite.
//!
//! A page's blocks build on each other, so they compile as one. A block that quotes the workspace's
//! source is left out, as it is compiled there; once it drifts, it is no quote and fails here.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// The features of this package that a page's own blocks need.
const NEEDS: &[(&str, &str)] = &[
    ("agents", "mcp"),
    ("agents", "models"),
    ("coding_agents", "acp"),
    ("fleet", "temporal"),
    ("handlers", "http"),
    ("server", "http"),
    ("storage", "servers"),
];

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push(path);
        }
    }
    found
}

fn without_indentation(code: &str) -> String {
    code.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

fn rust_blocks(page: &str) -> Vec<String> {
    let (mut blocks, mut open) = (Vec::new(), None);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tag))) if tag.starts_with("rust") => {
                open = Some(String::new());
            }
            Event::Text(text) => open.iter_mut().for_each(|block| block.push_str(&text)),
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

fn main() {
    let read = |path: &PathBuf| fs::read_to_string(path).unwrap();
    let quotable = ["../examples", "tests"].map(|folder| files(Path::new(folder), "rs")).concat();
    let quotable: Vec<String> =
        quotable.iter().map(|path| without_indentation(&read(path))).collect();
    for watched in ["../README.md", "../docs", "../examples"] {
        println!("cargo::rerun-if-changed={watched}");
    }

    let mut modules = String::new();
    for page in files(Path::new("../docs"), "md").into_iter().chain(["../README.md".into()]) {
        let name = page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_");
        let mut blocks = rust_blocks(&read(&page));
        blocks.retain(|block| {
            !quotable.iter().any(|source| source.contains(&without_indentation(block)))
        });
        for (_, feature) in NEEDS.iter().filter(|(page, _)| *page == name) {
            modules += &format!("#[cfg(feature = {feature:?})]\n");
        }
        modules += &format!("mod {name} {{\n{}}}\n", blocks.join("\n"));
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("pages.rs"), modules).unwrap();
}
