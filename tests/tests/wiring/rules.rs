//! What each form of target selects.

use crate::*;

struct Limits {
    longest: usize,
}

graph! {
    Forms<Trail, Limits> {
        START -> [d, c, b, a, d];
        a -> if state.draft == "one" { e } else if let [_, _] = state.urls[..] { last } else { END };
        b -> match state.urls.first() {
            Some(url) if url.len() > deps.longest => END,
            Some(url) => { fetch(format!("{url} in {}", state.draft)) }
            None if state.draft == "never" => unreachable!("no draft is called {}", state.draft),
            None => [e, last],
        };
        c -> for url in &state.urls {
            for letter in url.chars() { if letter == '.' { END } else if letter != '-' { fetch(letter.into()) } }
        } else if state.draft.is_empty() { e } else { last };
        d -> for url in &state.urls { for letter in url.chars() { fetch(letter.into()) } else { e } } else { last };
        e -> END;
        fetch(String) -> END;
        last -> END;
    }
}

fn select(from: impl Into<Option<FormsNode>>, draft: &str, urls: &[&str]) -> Vec<FormsTask> {
    let state = Trail { draft: draft.to_owned(), ..Trail::with_urls(urls) };
    Forms::new(Limits { longest: 3 }).select(from, &state)
}

fn fetching(url: &str) -> FormsTask {
    FormsTask::Fetch(url.to_owned())
}

#[test]
fn a_list_merges_plain_nodes_and_comes_out_in_fold_order() {
    assert_eq!(select(None, "", &[]), [FormsTask::A, FormsTask::B, FormsTask::C, FormsTask::D]);
}

#[test]
fn if_takes_the_first_branch_that_holds() {
    assert_eq!(select(FormsNode::A, "one", &["x", "y"]), [FormsTask::E]);
    assert_eq!(select(FormsNode::A, "", &["x", "y"]), [FormsTask::Last]);
    assert_eq!(select(FormsNode::A, "", &[]), []);
}

#[test]
fn match_binds_and_guards() {
    assert_eq!(select(FormsNode::B, "", &["long"]), []);
    assert_eq!(select(FormsNode::B, "it", &["x"]), [fetching("x in it")]);
    assert_eq!(select(FormsNode::B, "", &[]), [FormsTask::E, FormsTask::Last]);
}

#[test]
#[should_panic(expected = "no draft is called never")]
fn a_target_may_be_a_panic() {
    select(FormsNode::B, "never", &[]);
}

#[test]
fn items_keep_their_order_and_never_merge() {
    assert_eq!(select(FormsNode::C, "", &["yx", "y"]), ["y", "x", "y"].map(fetching));
}

#[test]
fn the_else_of_a_for_fires_only_if_nothing_else_did() {
    assert_eq!(select(FormsNode::C, "", &["-"]), [FormsTask::E]);
    assert_eq!(select(FormsNode::C, "it", &[]), [FormsTask::Last]);
    assert_eq!(select(FormsNode::C, "", &["."]), [], "`END` is something");
    assert_eq!(select(FormsNode::D, "", &["x", ""]), [FormsTask::E, fetching("x")]);
    assert_eq!(select(FormsNode::D, "", &[""]), [FormsTask::E], "an inner `else` is something");
}

#[tokio::test]
async fn a_chain_may_name_functions_and_carry_attributes() {
    graph! {
        Flow<Trail> {
            START -> [first, meet];
            first = crate::a -> second = crate::b::<()> -> #[join] meet -> END
        }
    }
    assert_eq!(Flow::new().run(Trail::default()).await.unwrap().steps(), "a | b | meet");
}

#[tokio::test]
async fn a_graph_may_have_no_nodes() {
    graph! { Flow<Trail> { START -> END; } }
    assert_eq!(Flow::new().run(Trail::with_urls(&["x"])).await.unwrap().urls, ["x"]);
}

#[tokio::test]
async fn a_join_waits_for_a_feeder_past_the_first_word_of_its_mask() {
    macro_rules! long_branch {
        ($($node:ident)*) => {
            graph! { Flow<Trail> { START -> [meet, fork]; fork -> $($node = a ->)* meet; #[join] meet -> END; } }
        };
    }
    long_branch! {
        a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
        d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 f0 f1 f2 f3 f4 f5 f6 f7 f8 f9
        g0 g1 g2 g3 g4 g5 g6 g7 g8 g9
    }
    let steps = Flow::new().run(Trail::default()).await.unwrap().steps();
    assert_eq!(steps, format!("fork | {}meet", "a | ".repeat(70)));
}
