//! The types that rules route on.

use agentflow::{
    agent::{Usage, patterns::*},
    checkpoint::Memory,
    prelude::*,
};

#[test]
fn a_gate_retries_with_feedback_then_escalates_and_a_pass_starts_it_afresh() {
    let mut gate = QualityGate::default();
    assert_eq!((gate.verdict(2), gate.feedback()), (Verdict::Retry, None));
    let joint = Review::all([Review::fail("shorter"), Review::pass(), Review::fail("cite")]);
    for (review, verdict, feedback) in [
        (joint, Verdict::Retry, Some("shorter\ncite")),
        (Review::all([Review::fail("")]), Verdict::Escalate, Some("")),
        (Review::all([Review::pass()]), Verdict::Pass, None),
        (Review::fail("again"), Verdict::Retry, Some("again")),
    ] {
        gate = gate.after(review);
        assert_eq!((gate.verdict(2), gate.feedback()), (verdict, feedback));
    }
}

#[test]
fn a_search_stops_for_the_right_reason_with_its_best_try() {
    let patience = Stopping::patience(2);
    for (scores, min_gain, stopping, expected) in [
        (&[1.0, 3.0, 2.0, 3.0, 9.0][..], 0.0, patience, (Trend::Converged, 4, Some(1))),
        (&[-3.0, -4.0, -2.0, -1.0], 0.0, patience.target(-2.0), (Trend::Reached, 3, Some(2))),
        (&[1.0, 2.0, 3.0], 0.0, patience.max_tries(2), (Trend::Exhausted, 2, Some(1))),
        (&[0.0, 0.6, 1.2, 1.3, 1.4, 9.0], 1.0, patience, (Trend::Converged, 5, Some(4))),
        (&[f64::NAN, 1.0, f64::NAN], 0.0, patience, (Trend::Improving, 3, Some(1))),
        (&[f64::NAN; 3], 0.0, patience, (Trend::Converged, 2, None)),
        (&[1.0, 2.0, 0.0, 9.0], 0.0, Stopping::patience(0), (Trend::Converged, 3, Some(1))),
    ] {
        let mut search = Convergence::default();
        for (place, &score) in scores.iter().enumerate() {
            if search.trend(stopping) == Trend::Improving {
                search.record(Candidate::new(place, score).min_gain(min_gain));
            }
        }
        let best = search.best().map(|best| best.value);
        assert_eq!((search.trend(stopping), search.tries(), best), expected, "{scores:?}");
    }
}

#[test]
fn a_budget_runs_low_in_time_for_a_last_call() {
    let mut budget = TokenBudget::default();
    assert_eq!((budget.balance(1), budget.balance(0)), (Balance::Enough, Balance::Spent));
    for (output, left, balance) in [
        (29, 70, Balance::Enough),
        (9, 60, Balance::Enough),
        (0, 59, Balance::Low),
        (u64::MAX, 0, Balance::Spent),
    ] {
        budget.spend(Usage::new(1, output));
        assert_eq!((budget.left(100), budget.balance(100)), (left, balance));
    }
}

#[derive(State, Default, Serialize, Deserialize)]
struct Climb {
    #[reducer(with = Convergence::record, update = Candidate<i32>)]
    search: Convergence<i32>,
    #[reducer(with = TokenBudget::spend, update = Usage)]
    budget: TokenBudget,
}

async fn step(state: &Climb, by: &i32, _: &Ctx) -> Result<ClimbUpdate> {
    let place = state.search.best().map_or(0, |best| best.value) + by;
    let candidate = Candidate::new(place, -f64::from((place - 3).abs()));
    Ok(Climb::update().search(candidate).budget(Usage::new(2, 1)))
}

graph! {
    Climber<Climb> {
        START -> [step(-1), step(1)];
        step(i32) -> match state.search.trend(Stopping::patience(2)) {
            Trend::Improving => [step(-1), step(1)],
            _ => END,
        };
    }
}

#[tokio::test]
async fn they_fold_parallel_tasks_and_last_across_a_resume() {
    let thread = Climber::new().checkpointer(Memory::new()).thread("t");
    let stopped = thread.run(ClimbUpdate::default()).step_limit(2).await;
    assert_eq!(stopped.err().unwrap().kind(), ErrorKind::StepLimit);
    let Climb { search, budget } = thread.resume().await.unwrap().done().unwrap();
    assert_eq!((search.best().unwrap().value, search.tries()), (3, 8));
    assert_eq!(budget.spent(), Usage::new(16, 8));
}
