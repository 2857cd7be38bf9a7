use crate::*;

async fn job(_: &Trail, n: &u32, cx: &Cx) -> Result<Adds> {
    let probe = cx.deps();
    if *n == 0 {
        probe.after("2").await;
    }
    if *n == 1 {
        probe.after("0").await;
    }
    probe.run(n)?;
    saw(n)
}

graph! {
    Jobs<Trail, Probe> {
        START -> for n in 0..5 { job(n) } else { END };
        job(u32) -> END;
    }
}

#[tokio::test]
async fn after_a_failure_none_start_the_rest_finish_and_the_first_in_fold_order_is_blamed() {
    let probe = Probe::default();
    probe.switch(&["fail 0", "fail 2"]);
    let error = Jobs::new(probe.clone()).run(Trail::default()).await.unwrap_err();
    assert_eq!(probe.marks(), ["2", "0", "1"]);
    assert_eq!(error.to_string(), "step 1, node `job`, item 0: 0 failed (and 1 more task failed)");
    assert_eq!(error.others()[0].to_string(), "node `job`, item 2: 2 failed");
}

#[derive(State, Debug, Default)]
struct Fragile {
    #[reducer(exclusive)]
    winner: u8,
    #[reducer(sum)]
    small: u8,
    #[reducer(with = explode)]
    fuse: bool,
}

fn explode(_: &mut bool, _: bool) {
    panic!("bang");
}

async fn first(_: &Fragile, _: &Cx) -> Result<FragileUpdate> {
    Ok(Fragile::update().winner(1).replace_small(200))
}

async fn second(_: &Fragile, cx: &Cx) -> Result<FragileUpdate> {
    let update = Fragile::update();
    let is = |switch| cx.deps().is_on(switch);
    assert!(!is("panic"), "node {}", 2);
    if is("io") {
        Err(anyhow::Error::new(std::io::Error::other("no disk")).context("saving"))?;
    }
    Ok(match () {
        () if is("write") => update.winner(2),
        () if is("replace") => update.replace_small(1),
        () if is("overflow") => update.small(100),
        () if is("reducer") => update.fuse(true),
        () => update,
    })
}

graph! {
    Breaking<Fragile, Probe> {
        START -> [first, second];
        first -> END;
        second -> if deps.is_on("rule") && state.winner / (state.winner - 1) > 0 { END } else { END };
    }
}

async fn failure(switch: &str) -> agentflow::Error {
    Breaking::new(Probe::default().switch(&[switch]).clone())
        .run(Fragile::default())
        .await
        .unwrap_err()
}

#[tokio::test]
async fn every_failure_names_its_step_node_and_cause() {
    for (switch, kind, cause) in [
        ("panic", ErrorKind::Panic, "it panicked: node 2"),
        ("io", ErrorKind::Node, "saving: no disk"),
        ("write", ErrorKind::Reducer, "`first` and `second` both overwrote `winner` in one step"),
        ("replace", ErrorKind::Reducer, "`first` and `second` both overwrote `small` in one step"),
        ("overflow", ErrorKind::Reducer, "the sum in `small` overflowed"),
        ("reducer", ErrorKind::Panic, "the reducer of `fuse` panicked: bang"),
        ("rule", ErrorKind::Panic, "its rule panicked: attempt to divide by zero"),
    ] {
        let error = failure(switch).await;
        assert_eq!(
            (error.kind(), error.to_string()),
            (kind, format!("step 1, node `second`: {cause}"))
        );
    }
}

#[tokio::test]
async fn a_nodes_own_error_can_be_had_back() {
    assert_eq!(
        failure("io").await.downcast_ref::<std::io::Error>().unwrap().to_string(),
        "no disk"
    );
}

async fn ask(_: &Trail, cx: &Cx) -> Result<Adds> {
    saw(cx.interrupt::<bool>("publish", "?").await?)
}

graph! {
    Asking<Trail, Probe> {
        START -> ask -> END;
    }
}

#[tokio::test]
async fn a_pause_in_memory_is_an_error_that_says_why() {
    let error = Asking::new(Probe::default()).run(Trail::default()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Paused);
    assert!(
        error.to_string().contains("waits for an answer to \"publish\", and a run in memory"),
        "{error}"
    );
}
