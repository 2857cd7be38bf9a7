//! The table of modules in the architecture page is true.

use regex_lite::Regex;
use std::{fs, path::Path};

const PAGE: &str = include_str!("../../../docs/architecture.md");

fn sources(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap_or_default(),
    }
}

/// The modules that each row of the table names.
fn rows() -> Vec<Vec<&'static str>> {
    let table = PAGE.lines().skip_while(|line| !line.starts_with("| `plumbing`"));
    let first_cells = table.map_while(|row| row.split('|').nth(1));
    first_cells.map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()
}

/// A module's source, without its lines of comment.
fn code_of(module: &str) -> String {
    let source = sources(&Path::new("../agentflow/src").join(module));
    assert!(!source.is_empty(), "`{module}` does not exist");
    let code: Vec<&str> = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
    code.join("\n")
}

#[test]
fn each_module_imports_only_those_above_it() {
    let modules = rows().concat();
    assert_eq!(modules.len(), 16);

    let paths = Regex::new(r"use crate::[^;]*;|crate::\w+::").unwrap();
    for (level, module) in modules.iter().enumerate() {
        let code = code_of(module);
        let later =
            Regex::new(&format!(r"(crate::\{{?|\n    |, )({})::", modules[level..].join("|")))
                .unwrap();
        for path in paths.find_iter(&code) {
            let imported = later.captures_iter(path.as_str()).find(|found| found[2] != **module);
            assert!(imported.is_none(), "`{module}` has {}", path.as_str());
        }
    }
}

#[test]
fn the_engine_is_the_same_with_and_without_the_features_built_on_it() {
    let mut engine = rows();
    let features = engine.pop().unwrap();
    assert_eq!(features, ["store", "agent", "server", "temporal", "testing"]);

    // The condition alone, so that it is found within `any`, `not`, `cfg_attr` and `cfg!` too.
    let gate = Regex::new(&format!(r#"feature\s*=\s*"({})""#, features.join("|"))).unwrap();
    assert!(gate.is_match(&code_of("lib")), "the pattern must find the crate's own gates");
    for module in engine.concat() {
        let code = code_of(module);
        assert_eq!(gate.find(&code).map(|found| found.as_str()), None, "in `{module}`");
    }
}
