//! Each attribute reaches the engine, in each form that it may take.

use crate::*;
use std::time::Duration;

async fn flaky(_: &Trail, cx: &Ctx<u32>) -> Visit {
    if cx.attempt() < 3 {
        return Err(std::io::Error::other("not yet").into());
    }
    Ok(Trail::update().visits([visit("flaky", cx)]))
}

async fn fail(_: &Trail, _: &Ctx) -> Result<Update![Trail: visits], std::fmt::Error> {
    Err(std::fmt::Error)
}

async fn fail_on(_: &Trail, _: &str, _: &Ctx) -> Visit {
    Err(NodeError::permanent(std::io::Error::other("gone")))
}

fn note(text: impl ToString) -> Update![Trail: visits] {
    Trail::update().visits([(0, text.to_string())])
}

#[tokio::test(start_paused = true)]
async fn retry_takes_a_number_or_a_policy_and_sees_deps() {
    graph! { Fixed<Trail, u32> { START -> flaky; #[retry(2)] flaky -> END; } }
    graph! { Given<Trail, u32> { START -> flaky; #[retry(Retry::times(*deps))] flaky -> END; } }
    assert_eq!(Fixed::new(0).run(Trail::default()).await.unwrap().steps(), "flaky");
    assert_eq!(Given::new(2).run(Trail::default()).await.unwrap().steps(), "flaky");
    Given::new(1).run(Trail::default()).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn timeout_and_concurrency_see_the_state() {
    async fn nap(_: &Trail, _: &u8, _: &Ctx) -> Visit {
        tokio::time::sleep(Duration::from_millis(1500)).await;
        Ok(Trail::update())
    }
    graph! {
        Flow<Trail> {
            START -> for nap in 0..6 { nap(nap) } else { END };
            #[timeout(Duration::from_secs(state.urls.len() as u64))]
            #[concurrency(state.urls.len())]
            nap(u8) -> END;
        }
    }
    let start = tokio::time::Instant::now();
    Flow::new().run(Trail::with_urls(&["x", "y"])).await.unwrap();
    assert_eq!(start.elapsed(), Duration::from_millis(4500));
    Flow::new().run(Trail::with_urls(&["x"])).await.unwrap_err();
}

#[tokio::test]
async fn on_error_takes_each_form_of_function() {
    fn alone(_: NodeError) -> Update![Trail: visits] {
        note("alone")
    }
    fn with_state(state: &Trail, _: NodeError) -> Visit {
        Ok(note(&state.urls[0]))
    }
    fn with_item(_: &Trail, url: &str, error: NodeError) -> Update![Trail: visits] {
        note(format!("{url}:{error}"))
    }
    graph! {
        Flow<Trail> {
            START -> [one, two, three("3".into()), four, five, six("6".into()), seven("7".into())];
            #[on_error(alone)] one = fail -> END;
            #[on_error(with_state)] two = fail -> END;
            #[on_error(with_item)] three(String) = fail_on -> END;
            #[on_error(|error| note(error.is_permanent()))] four = fail -> END;
            #[on_error(|state, _| note(state.urls.len()))] five = fail -> END;
            #[on_error(|_, url, _| note(url.repeat(2)))] six(String) = fail_on -> END;
            #[on_error(alone)] seven(String) = fail_on -> END;
        }
    }
    let steps = Flow::new().run(Trail::with_urls(&["x"])).await.unwrap().steps();
    assert_eq!(steps, "alone x 3:gone false 1 66 alone");
}

#[tokio::test]
async fn the_rule_routes_on_what_on_error_wrote_and_on_error_may_fail() {
    fn apologize(state: &Trail, error: NodeError) -> Result<TrailUpdate> {
        if state.urls.is_empty() { Err(error) } else { Ok(Trail::update().draft("sorry")) }
    }
    graph! {
        Flow<Trail> {
            START -> fail;
            #[on_error(apologize)]
            fail -> if state.draft == "sorry" { a } else { END };
            a -> END;
        }
    }
    assert_eq!(Flow::new().run(Trail::with_urls(&["x"])).await.unwrap().steps(), "a");
    Flow::new().run(Trail::default()).await.unwrap_err();
}

#[tokio::test]
async fn allow_reruns_runs_a_node_and_what_follows_for_each_branch() {
    graph! {
        Flow<Trail> {
            START -> [meet, a];
            a -> meet;
            #[allow(reruns)]
            meet -> last -> END;
        }
    }
    assert_eq!(
        Flow::new().run(Trail::default()).await.unwrap().steps(),
        "a meet | meet last | last"
    );
}

#[tokio::test]
async fn allow_endless_on_one_node_permits_its_cycle() {
    graph! { Flow<Trail> { START -> fork -> a -> b; #[allow(endless)] b -> a; } }
    let error = Flow::new().run(Trail::default()).step_limit(5).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StepLimit);
}
