use agentflow_tests::example;
use std::{process::Command, sync::LazyLock, thread::sleep, time::Duration};
use tempfile::TempDir;

static ORDER: LazyLock<Command> = LazyLock::new(|| example("order"));

/// What one command prints, less its receipt's random part.
fn order(folder: &TempDir, arguments: &str) -> String {
    let mut command = Command::new(ORDER.get_program());
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    printed.split('-').next().unwrap().trim().replace('\n', "; ")
}

#[test]
fn an_order_is_paid_for_once_by_the_first_gateway_that_works() {
    let folder = tempfile::tempdir().unwrap();
    let down = |name| format!("{name} is down; ").repeat(3);
    let paid = |id, name| format!("{name} charged 500 cents; {id} is shipped, with receipt {name}");
    assert_eq!(order(&folder, "place a 500"), paid("a", "primary"));
    assert_eq!(order(&folder, "place a 500"), "order: a has been placed already");
    assert_eq!(order(&folder, "resume a"), "a is shipped, with receipt primary");
    assert_eq!(
        order(&folder, "place b 500 --down primary"),
        down("primary") + &paid("b", "backup")
    );
    assert_eq!(
        order(&folder, "place c 500 --down primary --down backup"),
        down("primary") + &down("backup") + "c is cancelled: backup refused the connection"
    );
}

#[test]
fn a_large_order_is_approved_rejected_or_expires() {
    let folder = tempfile::tempdir().unwrap();
    for (id, seconds) in [("a", 3600), ("b", 3600), ("c", 2)] {
        let placed = order(&folder, &format!("place {id} 25000 --approve-within {seconds}"));
        assert_eq!(placed, format!("{id} waits for approval"));
    }
    sleep(Duration::from_secs(2));
    assert!(order(&folder, "approve c").starts_with("order: "));
    for (command, printed) in [
        ("expire", "c is cancelled: nobody approved it in time"),
        ("approve a", "primary charged 25000 cents; a is shipped, with receipt primary"),
        ("approve a", "order: a does not wait for approval"),
        ("reject b", "b is cancelled: it was rejected"),
    ] {
        assert_eq!(order(&folder, command), printed);
    }
}
