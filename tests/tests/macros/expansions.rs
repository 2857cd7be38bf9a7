//! What the macros expand to. `cargo insta review` shows and accepts a change.

use proc_macro2::TokenStream;
use quote::quote;

fn pretty(expansion: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(expansion).unwrap())
}

#[test]
fn state() {
    let expansion = crate::state::derive(quote! {
        pub struct Research {
            topic: String,
            #[state(per_run)] approved: bool,
            #[reducer(append)] notes: Vec<String>,
            #[reducer(merge(sum))] hits: BTreeMap<String, u32>,
        }
    });
    insta::assert_snapshot!(pretty(expansion));
}

#[test]
fn narrowed_update() {
    let update = crate::state::narrow(quote!(Research: topic, notes));
    insta::assert_snapshot!(pretty(quote!(type Narrowed = #update;)));
}

#[test]
fn graph() {
    let expansion = crate::graph::expand(quote! {
        /// Researches a topic until a person approves the draft.
        pub Researcher<Research, Deps> {
            START -> plan;
            plan -> [recall, for url in &state.urls { fetch(url.clone()) }];
            recall = memory::recall -> write;
            #[retry(3)] #[timeout(Duration::from_secs(30))] #[concurrency(8)] #[on_error(skip)]
            fetch(String) -> write;
            #[join]
            write -> review;
            #[subgraph(Review)] #[alias(check)]
            review -> if state.approved { END } else { plan };
        }
    });
    insta::assert_snapshot!(pretty(expansion));
}

#[test]
fn a_graph_with_too_many_nodes_gets_one_error() {
    let rules: String = (0..1025).map(|node| format!("n{node} -> ")).collect();
    let graph = format!("Long<Research> {{ START -> {rules} END; }}");
    let expansion = crate::graph::expand(graph.parse().unwrap()).to_string();
    assert!(expansion.contains("`Long` has 1025 nodes, and the limit is 1024"));
    assert_eq!(expansion.matches("compile_error").count(), 1);
}
