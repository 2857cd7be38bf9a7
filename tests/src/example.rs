use std::{path::PathBuf, process::Command};

/// Builds one of the examples, and gives the command that runs it.
pub fn example(name: &str) -> Command {
    let workspace = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../Cargo.toml");
    let build = escargot::CargoBuild::new().manifest_path(workspace).example(name);
    build.run().expect("the example builds").command()
}
