//! Graphs that look like mistakes to a naive check. None has an `#[allow]`.

use crate::*;

/// Declares a graph and runs it.
macro_rules! steps {
    ($initial:expr; $($rules:tt)*) => {{
        graph! { Flow<Trail> { $($rules)* } }
        Flow::new().run($initial).await.unwrap().steps()
    }};
}

/// May write every field, so it may share a step with no writer of a plain one.
async fn write(_: &Trail, cx: &Ctx) -> Result<TrailUpdate> {
    Ok(Trail::update().draft("written").visits([visit("write", cx)]))
}

async fn rewrite(_: &Trail, cx: &Ctx) -> Result<TrailUpdate> {
    Ok(Trail::update().draft("rewritten").visits([visit("rewrite", cx)]))
}

#[tokio::test]
async fn a_react_loop() {
    let steps = steps! { Trail::default();
        START -> write;
        write -> if state.runs("write") < 3 { rewrite } else { END };
        rewrite -> write;
    };
    assert_eq!(steps, "write | rewrite | write | rewrite | write");
}

#[tokio::test]
async fn an_even_diamond_without_a_join() {
    let steps = steps! { Trail::default();
        START -> fork -> [a, b];
        a -> write;
        b -> write;
        write -> END;
    };
    assert_eq!(steps, "fork | a b | write");
}

#[tokio::test]
async fn an_even_diamond_in_a_loop_that_enters_both_branches() {
    let steps = steps! { Trail::default();
        START -> [a, b];
        a -> c -> write;
        b -> d -> write;
        write -> if state.runs("write") < 2 { [a, b] } else { END };
    };
    assert_eq!(steps, "a b | c d | write | a b | c d | write");
}

#[tokio::test]
async fn an_even_diamond_first_entered_by_one_branch() {
    let steps = steps! { Trail::default();
        START -> a;
        a -> write;
        b -> write;
        write -> if state.runs("write") < 2 { [a, b] } else { END };
    };
    assert_eq!(steps, "a | write | a b | write");
}

#[tokio::test]
async fn uneven_branches_with_a_join() {
    let steps = steps! { Trail::default();
        START -> [a, b];
        a -> write;
        b -> c -> d -> write;
        #[join]
        write -> END;
    };
    assert_eq!(steps, "a b | c | d | write");
}

#[tokio::test]
async fn two_joins_in_a_chain() {
    let steps = steps! { Trail::default();
        START -> fork -> [a, b, d];
        a -> write;
        b -> c -> write;
        d -> rewrite;
        #[join]
        write -> rewrite;
        #[join]
        rewrite -> if state.runs("rewrite") < 2 { fork } else { END };
    };
    assert_eq!(steps, "fork | a b d | c | write | rewrite | fork | a b d | c | write | rewrite");
}

#[tokio::test]
async fn a_join_after_a_branch_that_was_not_taken() {
    let steps = steps! { Trail::default();
        START -> [a, if !state.urls.is_empty() { b }, d];
        a -> write;
        b -> c -> write;
        d -> e -> if state.urls.is_empty() { END } else { write };
        #[join]
        write -> END;
    };
    assert_eq!(steps, "a d | e | write");
}

#[tokio::test]
async fn a_supervisor_that_is_both_join_and_loop_head() {
    let steps = steps! { Trail::default();
        START -> write;
        #[join]
        write -> if state.runs("write") < 3 { [a, b] } else { END };
        a -> write;
        b -> c -> write;
    };
    assert_eq!(steps, "write | a b | c | write | a b | c | write");
}

#[tokio::test]
async fn a_branch_that_loops_back_to_the_fork_while_its_sibling_waits() {
    let steps = steps! { Trail::default();
        START -> fork -> [a, b];
        a -> write;
        b -> c -> if state.runs("c") < 2 { fork } else { write };
        #[join]
        write -> END;
    };
    assert_eq!(steps, "fork | a b | c | fork | a b | c | write");
}

#[tokio::test]
async fn two_match_arms_that_write_the_same_plain_field() {
    let steps = steps! { Trail::with_urls(&["x"]);
        START -> match state.urls.len() {
            0 => write,
            _ => rewrite,
        };
        write -> END;
        rewrite -> END;
    };
    assert_eq!(steps, "rewrite");
}

#[tokio::test]
async fn a_filter_inside_a_for_with_an_else() {
    graph! {
        Flow<Trail> {
            START -> for url in &state.urls { if url.len() > 1 { fetch(url.clone()) } } else { write };
            fetch(String) -> END;
            write -> END;
        }
    }
    let run = async |urls| Flow::new().run(Trail::with_urls(urls)).await.unwrap().steps();
    assert_eq!(run(&["x", "yy", "zz"]).await, "yy zz");
    assert_eq!(run(&["x"]).await, "write");
    assert_eq!(run(&[]).await, "write");
}

#[tokio::test]
async fn one_item_for_a_node_that_writes_a_plain_field() {
    async fn quote(_: &Trail, url: &str, cx: &Ctx) -> Result<TrailUpdate> {
        Ok(Trail::update().draft(url).visits([visit(url, cx)]))
    }
    let steps = steps! { Trail::with_urls(&["x"]);
        START -> if let Some(url) = state.urls.first() { quote(url.clone()) } else { quote("none".into()) };
        quote(String) -> if state.draft == "x" { quote("again".into()) } else { END };
    };
    assert_eq!(steps, "x | again");
}

#[tokio::test]
async fn map_reduce_inside_a_critique_loop() {
    let steps = steps! { Trail::with_urls(&["x", "y"]);
        START -> fork -> for url in &state.urls { fetch(url.clone()) } else { write };
        fetch(String) -> write;
        write -> rewrite -> if state.runs("rewrite") < 2 { fork } else { END };
    };
    assert_eq!(steps, "fork | x y | write | rewrite | fork | x y | write | rewrite");
}

#[tokio::test]
async fn a_crawler_that_sends_items_to_itself() {
    let steps = steps! { Trail::default();
        START -> fetch("root".into());
        fetch(String) -> [write, for url in ["x", "y"] { if state.runs(url) == 0 { fetch(url.into()) } }];
        #[join]
        write -> END;
    };
    assert_eq!(steps, "root | x y | write");
}

#[tokio::test]
async fn siblings_that_write_different_plain_fields() {
    async fn list(_: &Trail, _: &Ctx) -> Result<Update![Trail: urls]> {
        Ok(Trail::update().urls(["x".to_owned()]))
    }
    async fn title(_: &Trail, _: &Ctx) -> Result<Update![Trail: draft]> {
        Ok(Trail::update().draft("title"))
    }
    graph! { Flow<Trail> { START -> [list, title]; list -> END; title -> END; } }
    let done = Flow::new().run(Trail::default()).await.unwrap();
    assert_eq!((done.urls, done.draft), (vec!["x".to_owned()], "title".to_owned()));
}

#[tokio::test]
async fn two_checks_that_share_a_fix_which_runs_both_again() {
    let steps = steps! { Trail::default();
        START -> [a, b];
        a -> if state.runs("write") < 1 { write } else { END };
        b -> if state.runs("write") < 2 { write } else { END };
        write -> [a, b];
    };
    assert_eq!(steps, "a b | write | a b | write | a b");
}

#[tokio::test]
async fn a_join_that_loops_back_into_its_slower_branch() {
    let steps = steps! { Trail::default();
        START -> [a, b];
        a -> write;
        b -> c -> d -> write;
        #[join]
        write -> if state.runs("write") < 2 { d } else { END };
    };
    assert_eq!(steps, "a b | c | d | write | d | write");
}

#[tokio::test]
async fn a_loop_with_a_side_branch_and_an_exit() {
    let steps = steps! { Trail::default();
        START -> a;
        a -> [b, if state.runs("a") < 2 { c } else { END }];
        b -> END;
        c -> a;
    };
    assert_eq!(steps, "a | b c | a | b");
}

#[tokio::test]
async fn a_state_that_holds_its_own_update_and_deps_that_hold_their_own_graph() {
    #[derive(State, Default)]
    struct Edit {
        draft: String,
        proposals: Vec<Proposal>,
    }

    struct Proposal(Update![Edit: draft]);

    struct Nested(Option<Flow>);

    async fn propose(_: &Edit, cx: &Ctx<Nested>) -> Result<EditUpdate> {
        let draft = if cx.deps().0.is_some() { "outer" } else { "inner" };
        Ok(Edit::update().proposals([Proposal(Edit::update().draft(draft))]))
    }

    graph! { Flow<Edit, Nested> { START -> propose -> END; } }
    let outer = Flow::new(Nested(Some(Flow::new(Nested(None)))));
    let done = outer.run(Edit::default()).await.unwrap();
    assert_eq!(done.proposals[0].0.draft.as_deref(), Some("outer"));
}

#[tokio::test]
async fn deps_that_are_a_trait_object() {
    type Judge = std::sync::Arc<dyn Fn(&Trail) -> bool + Send + Sync>;

    graph! {
        Flow<Trail, Judge> {
            START -> a;
            a -> if deps(state) { END } else { a };
        }
    }
    let flow = Flow::new(std::sync::Arc::new(|trail| trail.runs("a") == 2));
    assert_eq!(flow.run(Trail::default()).await.unwrap().steps(), "a | a");
}
