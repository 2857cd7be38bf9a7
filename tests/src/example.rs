use std::{path::PathBuf, process::Command};

/// Builds one of the examples, and gives the command that runs it.
pub fn example(name: &str) -> Command {
    let workspace = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../Cargo.toml");
    let build = escargot::CargoBuild::new().manifest_path(workspace).example(name);
    let features = [("mcp", cfg!(feature = "mcp")), ("models", cfg!(feature = "models"))];
    // The features of these tests, so that the example shares their build.
    let features = features.iter().filter(|(_, is_on)| *is_on);
    let build = features.fold(build, |build, (feature, _)| build.features(feature));
    build.run().expect("the example builds").command()
}
