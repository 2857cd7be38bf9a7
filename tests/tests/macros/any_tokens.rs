//! Whatever is typed, the macros neither panic nor emit something that is not Rust.

use fastrand::Rng;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

const GRAPH: &str = r#"
    /// Docs.
    #[allow(unused)]
    pub(crate) Flow<Research<u8>, Deps> {
        START -> plan -> r#loop = nodes::again::<u8> -> pick;
        /// Picks.
        pick -> [recall, for (at, url) in state.urls.iter().enumerate() {
            if let Some(url) = url { fetch((at, url.clone())) }
        } else { END }];
        #[spawn] #[memo] #[alias(old, "older")] #[subgraph(Child, Flow)] #[allow(reruns, endless)]
        recall = memory::recall -> write;
        #[retry(3)] #[timeout(deps.limit)] #[concurrency(8)] #[on_error(|error| skip(error))]
        fetch((usize, String)) -> write;
        #[join]
        write -> match state.verdict {
            Verdict::Good | Verdict::Fine if deps.lenient => END,
            Verdict::Odd => todo!(),
            _ => if state.a < 3 { plan } else if !state.b { pick } else { [END] }
        };
    }"#;

const STATE: &str = r#"
    #[state(version = 2, migrate = upgrade, retired(old, "older"))]
    #[serde(rename_all = "camelCase")]
    pub struct Research<T: Clone = u8, const N: usize = 2> where T: Default {
        #[state(per_run)] r#type: T,
        #[reducer(append)] #[serde(rename = "n", alias = "m", default)] notes: Vec<Self>,
        #[reducer(merge(merge(sum)))] hits: BTreeMap<String, BTreeMap<u8, u32>>,
        #[reducer(upsert(key = id: u32))] todos: Vec<Todo>,
        #[reducer(with = keep, update = Source)] #[serde(with = "hex")] best: Option<Source>,
        #[reducer(max)] #[serde(skip)] top: [u8; N],
    }"#;

const UPDATE: &str = "Research<u8>: notes, r#type,";

const ODD: &str = r#"START END _ __ _1 self self_ Self crate r#fn r#START é ß 名 a_b aB 0 1.5 -1 "" "a\n```"
    b'x' 'a 'static $ # ! @ ? :: => -> = ; , . .. < > & | () [] {} if else match for in let struct enum"#;

fn all_tokens(tokens: TokenStream, into: &mut Vec<TokenTree>) {
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            all_tokens(group.stream(), into);
        }
        into.push(token);
    }
}

/// Drops, swaps, adds and cuts off tokens, each with a chance of one in `rarity`.
fn mutate(tokens: TokenStream, pool: &[TokenTree], rarity: u32, rng: &mut Rng) -> TokenStream {
    let mut mutated = Vec::new();
    for token in tokens {
        let other = pool[rng.usize(..pool.len())].clone();
        match (rng.u32(..rarity * 5), token) {
            (0, _) => {}
            (1, _) => mutated.push(other),
            (2, token) => mutated.extend([other, token]),
            (3, token) => mutated.push(Group::new(Delimiter::None, token.into()).into()),
            (4, _) => break,
            (_, TokenTree::Group(group)) => {
                let stream = mutate(group.stream(), pool, rarity, rng);
                mutated.push(Group::new(group.delimiter(), stream).into());
            }
            (_, token) => mutated.push(token),
        }
    }
    mutated.into_iter().collect()
}

fn survives(sample: &str, expand: fn(TokenStream) -> TokenStream) {
    let sample: TokenStream = sample.parse().unwrap();
    assert!(!expand(sample.clone()).to_string().contains("compile_error"));
    let mut pool = Vec::new();
    all_tokens(sample.clone(), &mut pool);
    all_tokens(ODD.parse().unwrap(), &mut pool);
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let input = match seed % 4 {
            0 => (0..rng.usize(..12)).map(|_| pool[rng.usize(..pool.len())].clone()).collect(),
            1 => mutate(sample.clone(), &pool, 12, rng),
            _ => mutate(sample.clone(), &pool, 120, rng),
        };
        let output =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| expand(input.clone())));
        let output = output.unwrap_or_else(|_| panic!("seed {seed} panics: {input}"));
        if let Err(error) = syn::parse2::<syn::File>(output) {
            panic!("seed {seed} expands to something that is not Rust ({error}): {input}");
        }
    }
}

#[test]
fn graph() {
    survives(GRAPH, crate::graph::expand);
}

#[test]
fn state() {
    survives(STATE, crate::state::derive);
}

#[test]
fn narrowed_update() {
    survives(UPDATE, |input| {
        let update = crate::state::narrow(input);
        quote::quote!(type Narrowed = #update;)
    });
}

#[test]
fn odd_names_make_valid_variants() {
    for name in ["__", "_1", "self_", "r#fn", "é", "ß", "名", "_名", "ŉ", "_·"] {
        let graph = format!("Flow<Research> {{ START -> {name} -> END; }}");
        let expansion = crate::graph::expand(graph.parse().unwrap());
        assert!(!expansion.to_string().contains("compile_error"), "{name}");
        syn::parse2::<syn::File>(expansion).unwrap();
    }
}
