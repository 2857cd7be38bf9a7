use crate::{agent, powerless, run};
use agentflow::agent::{
    ModelErrorKind::{Cut, Server, Setup, Unauthorized},
    acp::{Assignment, CodingAgent, Permissions},
};
use std::{fs, future::pending};

#[tokio::test]
async fn a_failure_names_its_cause_and_no_key() {
    let agent = powerless().env("AGENT_LOGIN", "sk-hunter2");
    for (prompt, kind, cause) in [
        ("crash", Cut, "out of memory, with [hidden]"),
        ("quit", Cut, "ended before its work did"),
        ("give up", Server, "stopped early"),
        ("sign in", Unauthorized, "not signed in"),
        ("fail", Server, "the model is overloaded"),
    ] {
        let error = run(&agent, prompt).await.0.unwrap_err();
        let shown = format!("{error:?} {agent:?}");
        assert!(error.kind() == kind && shown.contains(cause), "{prompt}: {shown}");
        assert!(!shown.contains("hunter2") && shown.len() < 3000, "{prompt}: {shown}");
    }
}

#[tokio::test]
async fn a_missing_program_or_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    let no_program = CodingAgent::new(&missing, Permissions::deny_all());
    for (agent, folder) in [(no_program, folder.path()), (powerless(), &missing)] {
        let error = agent.run(Assignment::new(folder, "work")).await.unwrap_err();
        assert!(error.kind() == Setup && error.to_string().contains("missing"), "{error:?}");
    }
}

#[tokio::test]
async fn a_callback_is_not_awaited_for_an_agent_that_has_died() {
    let agent = agent(Permissions::callback(async |request| {
        fs::write(request.paths[0].with_file_name("asked"), "").unwrap();
        pending().await
    }));
    assert_eq!(run(&agent, "crash while asking").await.0.unwrap_err().kind(), Cut);
}
