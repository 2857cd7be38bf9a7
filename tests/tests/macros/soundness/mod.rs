//! The real analysis and the real engine, on seeded random graphs.

mod engine;
mod plan;
mod reference;
mod structured;
mod unstructured;

use crate::graph::analyze::{Analysis, Mistake, analyze};
use fastrand::Rng;
use plan::{Kind, Plan, Trace};
use reference::Reference;
use structured::Sequential;

const GRAPHS: u64 = 1500;
const RUNS: u64 = 3;

/// Two in three are unstructured.
fn plans() -> impl Iterator<Item = (u64, Plan)> {
    let plans = (0..GRAPHS).map(|seed| match (seed % 3, &mut Rng::with_seed(seed)) {
        (0, rng) => (seed, structured::generate(rng).0),
        (_, rng) => (seed, unstructured::generate(rng)),
    });
    plans.filter(|(_, plan)| engine::fits(plan))
}

/// The analysis of a plan, unless it finds a mistake that `#[allow]` cannot permit. Nodes that
/// nothing reaches are left in, as they do no harm.
fn accepted(plan: &Plan) -> Option<Analysis> {
    let (analysis, mistakes) = analyze(&plan.shape(true));
    mistakes.iter().all(|mistake| matches!(mistake, Mistake::Unreachable(_))).then_some(analysis)
}

#[tokio::test]
async fn the_engine_agrees_with_the_reference_and_shares_steps_only_as_predicted() {
    let (mut graphs, mut pairs) = (0, 0);
    for (seed, plan) in plans() {
        let Some(analysis) = accepted(&plan) else { continue };
        let (mates, reference) = (analysis.step_mates(), Reference::new(&plan));
        graphs += 1;
        for run in 0..RUNS {
            let expected = reference.run(run).unwrap_or_else(|| panic!("seed {seed} stalls"));
            let trace = engine::run(&plan, &analysis, run).await.unwrap();
            assert_eq!(trace, expected, "seed {seed}, run {run}");
            for step in &trace {
                for (at, (a, _)) in step.iter().enumerate() {
                    for (b, _) in &step[..at] {
                        assert!(mates[*a].contains(*b), "seed {seed}: {a} and {b} shared a step");
                        pairs += 1;
                    }
                }
            }
        }
    }
    assert!(graphs > 1000 && pairs > 10_000, "only {graphs} graphs and {pairs} pairs");
}

#[test]
fn every_graph_that_stalls_is_refused() {
    let mut stalled = 0;
    for seed in 0..4000 {
        let plan = unstructured::generate(&mut Rng::with_seed(seed));
        let reference = Reference::new(&plan);
        if (0..RUNS).any(|run| reference.run(run).is_none()) {
            assert!(accepted(&plan).is_none(), "seed {seed} stalls");
            stalled += 1;
        }
    }
    assert!(stalled > 50, "only {stalled} graphs stalled");
}

#[tokio::test]
async fn the_order_of_a_list_changes_no_verdict_and_no_run() {
    // Items fold in the order sent, which is the one thing that a list's order decides.
    let sorted = |mut trace: Trace| {
        trace.iter_mut().for_each(|step| step.sort_unstable());
        trace
    };
    for (seed, plan) in plans().take(600) {
        let shuffled = plan.with_lists_shuffled(&mut Rng::with_seed(seed));
        let [(one, its_mistakes), (other, other_mistakes)] =
            [&plan, &shuffled].map(|plan| analyze(&plan.shape(false)));
        assert_eq!(its_mistakes, other_mistakes, "seed {seed}");
        assert_eq!(one.step_mates(), other.step_mates(), "seed {seed}");
        if let Some(one) = accepted(&plan) {
            let trace = engine::run(&plan, &one, seed).await.unwrap();
            let other = engine::run(&shuffled, &accepted(&shuffled).unwrap(), seed).await.unwrap();
            assert_eq!(sorted(trace), sorted(other), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_structured_graph_is_accepted_and_runs_each_node_as_often_as_sequential_code() {
    let mut compared = 0;
    for seed in 0..GRAPHS {
        let (plan, program) = structured::generate(&mut Rng::with_seed(seed));
        let (analysis, mistakes) = analyze(&plan.shape(false));
        assert_eq!(mistakes, [], "seed {seed}");
        if !engine::fits(&plan) {
            continue;
        }
        let trace = engine::run(&plan, &analysis, seed).await.unwrap();
        if trace.len() < plan::STEPS {
            let mut sequential = Sequential { seed, runs: vec![0; plan.nodes.len()] };
            sequential.run(&program);
            let mut runs = vec![0; plan.nodes.len()];
            trace.iter().flatten().for_each(|(node, _)| runs[*node] += 1);
            assert_eq!(runs, sequential.runs, "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared > 1000, "only {compared} runs were compared");
}

#[test]
fn a_missing_join_is_reported_once_and_on_its_own_node() {
    let mut reported = 0;
    for seed in 0..GRAPHS {
        let rng = &mut Rng::with_seed(seed);
        let (mut plan, _) = structured::generate(rng);
        let joins = (0..plan.nodes.len()).filter(|node| plan.nodes[*node].kind == Kind::Join);
        let Some(join) = rng.choice(joins.collect::<Vec<_>>()) else { continue };
        let runs = |plan: &Plan| {
            let reference = Reference::new(plan);
            (0..RUNS).map(|run| reference.run(run)).collect::<Vec<_>>()
        };
        let with_join = runs(&plan);
        plan.nodes[join].kind = Kind::Plain;
        match &analyze(&plan.shape(false)).1[..] {
            [] => assert_eq!(runs(&plan), with_join, "seed {seed} needs its join"),
            [Mistake::Rerun(rerun)] if rerun.node == join => reported += 1,
            // Without a join at the head of their loop, the joins of two branches feed each other.
            [Mistake::Stall(_)] => {}
            mistakes => panic!("seed {seed} lacks a join on {join}, but has {mistakes:?}"),
        }
    }
    assert!(reported > 300, "only {reported} joins were missed");
}
