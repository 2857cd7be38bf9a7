//! What must not compile, and what rustc then says.
//!
//! `TRYBUILD=overwrite cargo test -p agentflow-ui-tests` rewrites the snapshots. Run it once more
//! to bring the quotes in the docs up to date.

use std::{
    fs,
    path::{Path, PathBuf},
};

const PAGES: [&str; 2] = ["../../docs/errors.md", "../../README.md"];

/// Each case's `topic/name`, and its snapshot.
fn snapshots() -> Vec<(String, String)> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let topics = entries(Path::new("cases")).filter(|path| path.is_dir());
    let cases: Vec<PathBuf> = topics.flat_map(|topic| entries(&topic)).collect();
    let snapshots = cases.iter().filter(|path| path.extension().is_some_and(|it| it == "stderr"));
    let read = |path: &PathBuf| {
        let name = path.strip_prefix("cases").unwrap().with_extension("");
        (name.to_string_lossy().replace('\\', "/"), fs::read_to_string(path).unwrap())
    };
    let snapshots: Vec<_> = snapshots.map(read).collect();
    assert!(snapshots.len() >= 60, "found only {} snapshots", snapshots.len());
    snapshots
}

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("cases/*/*.rs");
}

#[test]
fn each_mistake_makes_one_error() {
    let count = |snapshot: &str| snapshot.lines().filter(|line| line.starts_with("error")).count();
    let mistakes = |name: &str| if name.starts_with("several/three") { 3 } else { 1 };
    let mut wrong = snapshots();
    wrong.retain(|(name, snapshot)| count(snapshot) != mistakes(name));
    assert_eq!(Vec::from_iter(wrong.iter().map(|(name, _)| name)), [""; 0]);
}

/// rustc quotes the standard library only where `rust-src` is installed.
#[test]
fn no_snapshot_depends_on_rust_src() {
    for (name, snapshot) in snapshots() {
        assert!(!snapshot.contains("$RUST") && !snapshot.contains("/rustc/"), "{name}");
    }
}

/// In a page, the code block after `<!-- topic/name -->` is that case's snapshot.
#[test]
fn the_docs_quote_the_snapshots() {
    let snapshots = snapshots();
    let mut quoted = Vec::new();
    for page in PAGES {
        let text = fs::read_to_string(page).unwrap();
        let mut current = text.clone();
        for (name, snapshot) in &snapshots {
            let opening = format!("<!-- {name} -->\n```text\n");
            let Some(start) = current.find(&opening).map(|at| at + opening.len()) else { continue };
            let end = start + current[start..].find("```\n").unwrap();
            current.replace_range(start..end, &quote(name, snapshot));
            quoted.push(name.as_str());
        }
        if std::env::var("TRYBUILD").is_ok_and(|mode| mode == "overwrite") {
            fs::write(page, current).unwrap();
        } else {
            assert!(text == current, "{page} is out of date; see the top of {}", file!());
        }
    }

    let page = fs::read_to_string(PAGES[0]).unwrap();
    for marker in page.lines().filter_map(|line| line.strip_prefix("<!-- ")?.strip_suffix(" -->")) {
        assert!(quoted.contains(&marker), "no case is named {marker}");
    }
    for (name, _) in &snapshots {
        let topic = name.split_inclusive('/').next().unwrap();
        assert!(quoted.iter().any(|it| it.starts_with(topic)), "the docs show nothing of {topic}");
    }
}

/// The snapshot as if its case were the user's `main.rs`, less rustc's footnote on macros.
fn quote(name: &str, snapshot: &str) -> String {
    let snapshot = snapshot.replace(&format!("cases/{name}.rs"), "src/main.rs");
    let lines = snapshot.lines().filter(|line| !line.contains("this error originates in"));
    let text = lines.collect::<Vec<_>>().join("\n");
    format!("{}\n", text.trim_end_matches([' ', '|', '\n']))
}
