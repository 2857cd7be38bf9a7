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

#[test]
fn each_module_imports_only_those_above_it() {
    let table = PAGE.lines().skip_while(|line| !line.starts_with("| `plumbing`"));
    let first_cells = table.map_while(|row| row.split('|').nth(1));
    let modules: Vec<&str> =
        first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert_eq!(modules.len(), 15);

    let paths = Regex::new(r"use crate::[^;]*;|crate::\w+::").unwrap();
    for (level, module) in modules.iter().enumerate() {
        let source = sources(&Path::new("../agentflow/src").join(module));
        assert!(!source.is_empty(), "`{module}` does not exist");
        let code: Vec<&str> =
            source.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let code = code.join("\n");
        let later =
            Regex::new(&format!(r"(crate::\{{?|\n    |, )({})::", modules[level..].join("|")))
                .unwrap();
        for path in paths.find_iter(&code) {
            let imported = later.captures_iter(path.as_str()).find(|found| found[2] != **module);
            assert!(imported.is_none(), "`{module}` has {}", path.as_str());
        }
    }
}
