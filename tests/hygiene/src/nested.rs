//! Graphs inside functions, and inside other macros.

use flow::prelude::*;
use std::future::ready;

#[derive(State, Default)]
struct Counter<T: Default> {
    label: T,
    #[reducer(sum)]
    count: u32,
}

async fn add<D: Send + Sync>(_: &Counter<u8>, _: &Ctx<D>) -> Result<Update![Counter<u8>: count]> {
    ready(Ok(Counter::update().count(1))).await
}

#[tokio::test]
async fn everything_may_be_local_to_a_function() -> Result<(), flow::Error> {
    struct Step(u32);

    #[derive(State)]
    struct Local {
        count: u32,
    }

    async fn advance(state: &Local, cx: &Ctx<Step>) -> Result<Update![Local: count]> {
        ready(Ok(Local::update().count(state.count + cx.deps().0))).await
    }

    graph! {
        Flow<Local, Step> {
            START -> advance -> if state.count < 2 * deps.0 { advance } else { END };
        }
    }
    assert_eq!(Flow::new(Step(4)).run(Local { count: 1 }).await?.count, 9);
    Ok(())
}

/// Its caller and its own body both mention `state`, which `macro_rules!` keeps apart.
macro_rules! repeat {
    ($(#[$attribute:meta])* $visibility:vis $name:ident<$kind:ty, $deps:ty>: $node:ident = $function:path,
     $condition:expr, $pattern:pat, $last:block) => {
        graph! {
            $visibility $name<$kind, $deps> {
                START -> $node;
                $(#[$attribute])*
                $node = $function -> if state.label == 0 && $condition { $node } else {
                    match state.count { $pattern => $last, _ => $node }
                };
            }
        }
    };
}

repeat!(#[retry(*deps)] #[allow(reruns)] Three<Counter<u8>, u32>: again = add, state.count < 3 || state.count < *deps, 4 | 6.., { END });

#[tokio::test]
async fn a_macro_may_supply_any_part() -> Result<(), flow::Error> {
    assert_eq!(Three::new(0).run(Counter::default()).await?.count, 4);
    assert_eq!(Three::new(5).run(Counter::default()).await?.count, 6);
    assert_eq!(Three::new(5).run(Counter { label: 1, count: 0 }).await?.count, 4);
    Ok(())
}

macro_rules! state_and_node {
    ($state:ident { $field:ident: $kind:ty = $value:expr }) => {
        #[derive(State, Default)]
        struct $state {
            $field: $kind,
            #[reducer(merge(sum))]
            hits: std::collections::BTreeMap<u8, u8>,
        }

async fn set(_: &$state, _: &Ctx) -> Result<Update![$state: $field]> {
            ready(Ok($state::update().$field($value))).await
        }

        graph! { Setter<$state> { START -> set -> END; } }
    };
}

#[tokio::test]
async fn a_macro_may_declare_the_state_too() -> Result<(), flow::Error> {
    state_and_node!(Note { text: String = "set" });
    assert_eq!(Setter::new().run(Note::default()).await?.text, "set");
    Ok(())
}
