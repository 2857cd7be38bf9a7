use agentflow_tests::example;
use std::{
    fs,
    process::{Command, Output},
    sync::LazyLock,
};
use tempfile::TempDir;

static WATCHER: LazyLock<Command> = LazyLock::new(|| example("watcher"));

fn watch(folder: &TempDir, options: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(WATCHER.get_program());
    command.current_dir(folder).args(["build.log", "finished"]).args(options);
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn a_new_process_does_not_poll_before_the_stored_time() {
    let (folder, hourly) = (tempfile::tempdir().unwrap(), ["--every", "3600", "--no-wait"]);
    assert_eq!(watch(&folder, &hourly), (Some(1), "poll 1: not yet\n".into()));
    fs::write(folder.path().join("build.log"), "finished").unwrap();
    assert_eq!(watch(&folder, &hourly), (Some(1), String::new()));
}

#[test]
fn a_new_process_sleeps_out_the_rest_and_counts_on() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("build.log"), "building").unwrap();
    assert_eq!(watch(&folder, &["--every", "2", "--no-wait"]).1, "poll 1: not yet\n");
    fs::write(folder.path().join("build.log"), "build finished").unwrap();
    assert_eq!(watch(&folder, &[]), (Some(0), "poll 2: found\n".into()));
    assert_eq!(watch(&folder, &[]), (Some(0), "poll 1: found\n".into()));
}
