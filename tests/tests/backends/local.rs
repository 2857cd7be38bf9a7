//! What SQLite and the folder both promise.

use crate::{
    processes::{assert_finishes, counter},
    records::{fill, is_busy, message, record},
    runner::{NEVER, Runner},
};
use agentflow::testing::conformance;
use agentflow_tests::place::Place;
use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};
use tokio::process::Command;

/// Every file and folder under `folder`.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            [if path.is_dir() { walk(&path) } else { Vec::new() }, vec![path]].concat()
        })
        .collect()
}

fn lock_files(folder: &Path) -> Vec<PathBuf> {
    let in_runners = |path: &PathBuf| path.parent().unwrap().to_string_lossy().ends_with("runners");
    walk(folder).into_iter().filter(in_runners).collect()
}

pub async fn conforms(place: Place, _: &Path) {
    let (first, second) = tokio::join!(place.open(), place.open());
    conformance::check(&first, &second).await;
}

pub async fn a_runner_whose_lock_file_is_gone_is_fenced(place: Place, folder: &Path) {
    let first = place.open().await;
    let lock_file = lock_files(folder).remove(0);
    let expire = async |_: &str| fs::remove_file(lock_file).unwrap();
    conformance::check_takeover(&first, &place.open().await, expire).await;
}

pub async fn a_handle_has_one_lock_file_and_dead_ones_are_removed(place: Place, folder: &Path) {
    let mut runner = Runner::counting(&place, "t", 0).await;
    runner.reaches(0).await;
    runner.kill().await;
    let dead = lock_files(folder);
    let storage = place.open().await;
    let _claims = [storage.claim("t").await.unwrap(), storage.claim("u").await.unwrap()];
    let live = lock_files(folder);
    assert!(dead.len() == 1 && live.len() == 1 && live != dead, "{dead:?}, then {live:?}");
}

pub async fn another_path_to_the_same_place_excludes(place: Place, folder: &Path) {
    let mut runner = Runner::counting(&place, "t", 0).await;
    runner.reaches(0).await;
    let links = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if ["runs.db", "agentflow"].map(Some).contains(&entry.file_name().to_str()) {
            symlink(entry.path(), links.path().join(entry.file_name())).unwrap();
        }
    }
    let roundabout = folder.join("..").join(folder.file_name().unwrap());
    for alias in [links.path(), &roundabout] {
        let alias = Place(place.0.replace(folder.to_str().unwrap(), alias.to_str().unwrap()));
        assert!(is_busy(&alias.open().await, "t").await, "{alias:?}");
    }
}

pub async fn a_dropped_claim_is_soon_free_for_other_processes(place: Place, _: &Path) {
    let storage = place.open().await;
    drop(storage.claim("t").await.unwrap());
    for _ in 0..100 {
        if Runner::counting(&place, "t", 0).await.line().await.unwrap() == "node 0" {
            return;
        }
    }
    panic!("the thread stays busy");
}

pub async fn all_that_it_creates_is_private(place: Place, folder: &Path) {
    let storage = place.open().await;
    let id = "x".repeat(300);
    let claim = fill(&storage, &id, 2, 50_000).await;
    claim.trim(record(1, 50_000), &[]).await.unwrap();
    storage.post(&id, message(1, &[1])).await.unwrap();
    let paths = walk(folder);
    assert!(paths.len() >= 5, "{paths:?}");
    for path in paths {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
}

/// A limit on the size of files stands in for the end of the disk, since it needs no privilege.
pub async fn a_full_disk_fails_the_run_and_the_thread_resumes(place: Place, _: &Path) {
    let blocks = if place.0.starts_with("sqlite") { 400 } else { 40 };
    let runner = Runner::command(&place, "t", NEVER);
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
    limited.arg(runner.as_std().get_program()).args(runner.as_std().get_args());
    let mut runner = Runner::ready(&mut limited).await;
    runner.proceed().await;
    let mut nodes = runner.rest().await;
    let error = nodes.pop().unwrap();
    assert!(error.starts_with("Storage"), "{error}");
    assert!(error.contains("disk may be full") || error.contains("File too large"), "{error}");

    let thread = counter(&place, "t").await;
    let committed = thread.snapshot().await.unwrap().unwrap().state.count;
    assert!(committed > 0);
    assert_eq!(nodes.len() as u64, committed + 1, "no node runs after the commit that failed");
    assert_finishes(&thread, committed).await;
}

pub async fn a_watch_is_woken_and_does_not_poll(place: Place, _: &Path) {
    let storage = place.open().await;
    crate::watches::wake_at_news_alone(&*storage, &*storage).await;
}

pub async fn any_string_names_a_thread(place: Place, _: &Path) {
    crate::records::any_string_names_a_thread(place.open().await).await;
}

pub async fn processes_that_race_or_freeze_do_no_harm(place: Place, _: &Path) {
    crate::processes::races(&place).await;
}

pub async fn processes_can_create_it_at_once(place: Place, _: &Path) {
    let runners =
        ["a", "b", "c", "d"].map(async |id| Runner::counting(&place, id, NEVER).await.rest().await);
    for mut lines in futures_util::future::join_all(runners).await {
        assert_eq!(lines.pop().unwrap(), "done");
    }
}

/// Declares all of the above as tests of the place that `$place` makes in a folder.
macro_rules! local_tests {
    ($place:path) => {
        $crate::local::local_tests! { $place:
            conforms
            a_watch_is_woken_and_does_not_poll
            a_runner_whose_lock_file_is_gone_is_fenced
            a_handle_has_one_lock_file_and_dead_ones_are_removed
            another_path_to_the_same_place_excludes
            a_dropped_claim_is_soon_free_for_other_processes
            all_that_it_creates_is_private
            a_full_disk_fails_the_run_and_the_thread_resumes
            any_string_names_a_thread
            processes_that_race_or_freeze_do_no_harm
            processes_can_create_it_at_once
        }

        #[tokio::test(start_paused = true)]
        async fn a_paused_clock_does_not_jump_while_it_works() {
            let folder = tempfile::tempdir().unwrap();
            let work = async { $crate::records::fill(&$place(&folder).open().await, "t", 20, 8).await };
            tokio::time::timeout(std::time::Duration::from_millis(1), work).await.unwrap();
        }
    };
    ($place:path: $($name:ident)*) => {$(
        #[tokio::test]
        async fn $name() {
            let folder = tempfile::tempdir().unwrap();
            $crate::local::$name($place(&folder), folder.path()).await;
        }
    )*};
}
pub(crate) use local_tests;
