use crate::{powerless, run};
use agentflow::{
    agent::{
        AgentEvent, ModelErrorKind,
        acp::{Assignment, CodingAgent},
    },
    prelude::*,
};
use std::{
    fs,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};
use tempfile::TempDir;

#[derive(State, Clone, Default)]
struct Job {
    folder: PathBuf,
    prompt: String,
}

async fn code(job: &Job, cx: &Ctx<CodingAgent>) -> Result<JobUpdate> {
    cx.deps().run_in(cx, Assignment::new(&job.folder, &job.prompt)).await?;
    Ok(JobUpdate::default())
}

graph! {
    Coder<Job, CodingAgent> {
        START -> code -> END;
    }
}

/// How many are alive of the agent and the command that it started.
fn alive(folder: &TempDir) -> usize {
    let processes = fs::read_to_string(folder.path().join("processes")).unwrap().replace(' ', ",");
    let states = Command::new("ps").args(["-o", "stat=", "-p", &processes]).output().unwrap();
    String::from_utf8(states.stdout).unwrap().lines().filter(|it| !it.contains('Z')).count()
}

async fn all_end(folder: &TempDir) {
    let started = Instant::now();
    while alive(folder) > 0 {
        assert!(started.elapsed().as_secs() < 60, "a process is left");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Starts a run, and gives it once its agent is at work.
async fn at_work(folder: &TempDir, prompt: &str) -> impl Sized + use<> {
    let job = Job { folder: folder.path().into(), prompt: prompt.into() };
    let mut events = Coder::new(powerless()).run(job).stream(StreamMode::CUSTOM).await.unwrap();
    let first = events.next().await.unwrap().unwrap();
    assert!(matches!(AgentEvent::of(&first), Some(AgentEvent::Text { .. })));
    assert_eq!(alive(folder), 2);
    events
}

#[tokio::test]
async fn dropping_a_run_cancels_the_agent_and_ends_its_processes_whether_it_listens_or_not() {
    for (prompt, listens) in [("hang until cancelled", true), ("hang", false)] {
        let folder = tempfile::tempdir().unwrap();
        drop(at_work(&folder, prompt).await);
        all_end(&folder).await;
        assert_eq!(folder.path().join("cancelled").exists(), listens);
    }
}

#[test]
fn so_does_ending_the_runtime() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), || tokio::runtime::Runtime::new());
    let _run = runtime().unwrap().block_on(at_work(&folder, "hang"));
    runtime().unwrap().block_on(all_end(&folder));
}

#[tokio::test]
async fn a_silent_agent_is_an_error_and_is_ended() {
    let (report, folder) = run(&powerless().stall_timeout(Duration::from_secs(3)), "hang").await;
    assert_eq!(report.unwrap_err().kind(), ModelErrorKind::Stalled);
    all_end(&folder).await;
}
