//! What the macros add to `cargo check`: `cargo bench -p agentflow-ui-tests`.
//!
//! Each case is a crate of its own, checked from scratch with and without the macro. Dependencies
//! are built beforehand, without optimization, as in a user's dev profile.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

const REPEATS: usize = 3;

struct Case {
    name: &'static str,
    without: String,
    with: String,
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A state with `fields` fields without a reducer, and as many with one as `reduced`.
fn state(derive: &str, fields: usize, reduced: usize) -> String {
    let reducer = if derive.contains("State") { "#[reducer(append)]" } else { "" };
    format!(
        "pub use agentflow::prelude::*;\n\
         #[derive({derive} Default, Serialize, Deserialize)] pub struct S {{\n{}{}}}\n",
        lines(fields, |field| format!("pub f{field}: u32,")),
        lines(reduced, |field| format!("{reducer} pub r{field}: Vec<String>,")),
    )
}

/// `count` nodes, each of which writes one of `fields` fields, wired by `rules`.
fn graph(name: &'static str, count: usize, fields: usize, rules: &str) -> Case {
    let nodes = lines(count, |node| {
        let field = node % fields;
        format!(
            "pub async fn n{node}(state: &S, _: &Ctx) -> Result<Update![S: f{field}, r0]> {{ \
             Ok(S::update().f{field}(state.f0 + 1)) }}"
        )
    });
    let without = state("State,", fields, 1) + &nodes;
    Case { name, with: format!("{without}graph! {{ pub G<S> {{\n{rules}}} }}"), without }
}

/// Rounds of five nodes: a fork, uneven branches, and a join that may loop back.
fn rounds(name: &'static str, count: usize) -> Case {
    let rules = lines(count / 5, |round| {
        let [fork, short, long, longer, join] =
            [0, 1, 2, 3, 4].map(|it| format!("n{}", round * 5 + it));
        let next = if round + 1 < count / 5 { format!("n{}", round * 5 + 5) } else { "END".into() };
        format!(
            "{fork} -> [{short}, {long}]; {short} -> {join}; {long} -> {longer} -> {join}; \
             #[join] {join} -> if state.f0 < {round} + 1 {{ {fork} }} else {{ {next} }};"
        )
    });
    graph(name, count, 10, &format!("START -> n0;\n{rules}"))
}

/// `width` branches side by side. Every node writes a plain field that only its branch does.
fn fan_out(name: &'static str, width: usize, length: usize) -> Case {
    let (join, first) = (width * length, lines(width, |node| format!("n{node},")));
    let rules = lines(join, |node| {
        let next = (node + width).min(join);
        format!("n{node} -> if state.f0 > 0 {{ n{next} }} else {{ n{join} }};")
    });
    graph(name, join + 1, width, &format!("START -> [{first}];\n{rules}#[join] n{join} -> END;"))
}

fn check(folder: &Path, source: &str) -> Duration {
    fs::write(folder.join("lib.rs"), source).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["check", "--quiet", "--offline"]).current_dir(folder).env("CARGO_INCREMENTAL", "0");
    let start = Instant::now();
    assert!(cargo.env("CARGO_TARGET_DIR", folder.join("target")).status().unwrap().success());
    start.elapsed()
}

fn scratch_crate() -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_cost");
    fs::create_dir_all(&folder).unwrap();
    fs::copy(repository.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = \"cost\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n\
         [dependencies]\nagentflow.path = {:?}\nserde = \"1\"\n",
        repository.join("agentflow"),
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    folder
}

fn main() {
    let cases = [
        rounds("10 nodes", 10),
        rounds("100 nodes", 100),
        rounds("1,000 nodes", 1000),
        fan_out("a 200-wide fan-out, with 200 fields", 200, 1),
        fan_out("1,001 nodes in 20 parallel branches", 20, 50),
        Case {
            name: "a 256-field state",
            without: state("", 128, 128),
            with: state("State,", 128, 128),
        },
    ];
    let filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let folder = scratch_crate();
    check(&folder, "");
    println!("| case | without the macro | with it | added |\n|---|---:|---:|---:|");
    for Case { name, without, with } in cases.iter().filter(|case| case.name.contains(&filter)) {
        let best =
            |source| (0..REPEATS).map(|_| check(&folder, source)).min().unwrap().as_secs_f64();
        let (without, with) = (best(without), best(with));
        println!("| {name} | {without:.2} s | {with:.2} s | {:.2} s |", with - without);
    }
}
