//! The examples, run as their users run them.

mod link_audit;
mod order;
mod watcher;

#[test]
fn counter_counts() {
    let output = agentflow_tests::example("counter").output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "counted to 10\n");
}
