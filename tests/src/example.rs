use std::{env, path::PathBuf, process::Command};

/// The features of these tests that the examples have too.
const FEATURES: [(&str, bool); 3] = [
    ("models", cfg!(feature = "models")),
    ("telemetry", cfg!(feature = "telemetry")),
    ("temporal", cfg!(feature = "temporal")),
];

/// Builds one of the examples, and gives the command that runs it.
///
/// It asks for what the running `cargo test` asked for, so that there is seldom anything to build.
pub fn example(name: &str) -> Command {
    let workspace = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../Cargo.toml");
    let mut build = escargot::CargoBuild::new().manifest_path(workspace).example(name);
    let features: Vec<_> = FEATURES.iter().filter(|(_, is_on)| *is_on).map(|it| it.0).collect();
    if features.len() == FEATURES.len() {
        build = build.all_features();
    } else if !features.is_empty() {
        build = build.features(features.join(","));
    }
    // Some build scripts run again when they see what cargo sets for this test.
    let is_ours = |name: &String| {
        name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") || name == "OUT_DIR"
    };
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_ours);
    names.fold(build, escargot::CargoBuild::env_remove).run().expect("the example builds").command()
}
