use crate::{agent, run};
use agentflow::agent::acp::{Action, Permissions};
use std::{fs, sync::mpsc};

#[tokio::test]
async fn each_policy_allows_just_what_it_says_and_never_for_always() {
    for (permissions, prompt, expected) in [
        (Permissions::deny_all(), "work", &[][..]),
        (Permissions::allow([Action::Read, Action::Edit]), "work", &["edit"]),
        (Permissions::callback(async |it| it.title == "Write execute"), "work", &["execute"]),
        (Permissions::allow_all(), "work", &["edit", "execute", "other"]),
        (Permissions::allow_all(), "insist", &[]),
    ] {
        let (report, folder) = run(&agent(permissions), prompt).await;
        report.unwrap();
        for name in ["edit", "execute", "other"] {
            let written = fs::read_to_string(folder.path().join(name)).ok();
            let allowed = expected.contains(&name).then_some("once");
            assert_eq!(written.as_deref(), allowed, "{name} of {expected:?}");
        }
    }
}

#[tokio::test]
async fn a_callback_sees_all_that_the_agent_has_said_of_the_call() {
    let (seen, requests) = mpsc::channel();
    let permissions = Permissions::callback(move |request| {
        seen.send(request).unwrap();
        async { false }
    });
    let (_, folder) = run(&agent(permissions), "work").await;
    let first = requests.try_recv().unwrap();
    assert_eq!((first.action, first.paths), (Action::Edit, vec![folder.path().join("edit")]));
    assert_eq!(first.call.arguments, r#"{"file":"edit"}"#);
}

#[tokio::test]
async fn the_mode_is_set_before_any_work_and_a_refused_one_gives_none() {
    let agent = agent(Permissions::allow_all());
    assert_eq!(run(&agent.clone().mode("careful"), "mode").await.0.unwrap().text, "careful");
    let (report, folder) = run(&agent.mode("odd"), "work").await;
    let error = report.unwrap_err().to_string();
    assert!(error.contains(r#"refused the mode "odd""#), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
