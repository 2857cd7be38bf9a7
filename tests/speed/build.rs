//! Writes the graphs that are too long to write by hand.

use std::{env, fs, path::Path};

fn ring(nodes: usize) -> String {
    let rules: String =
        (1..nodes).map(|node| format!("n{node} = add_one -> n{};\n", node + 1)).collect();
    let last = format!("n{nodes} = add_one -> if state.total < *deps {{ n1 }} else {{ END }};");
    format!("graph! {{ Ring{nodes}<Count, u64> {{ START -> n1; {rules} {last} }} }}\n")
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let path = Path::new(&env::var_os("OUT_DIR").unwrap()).join("rings.rs");
    fs::write(path, ring(100) + &ring(1000)).unwrap();
}
