//! The graphs that the peers have twins of. Each node hides its result from the optimizer.

use crate::sample::message;
use agentflow::prelude::*;
use std::hint::black_box;

/// How many steps each of many threads takes.
pub const THREAD_STEPS: u64 = 10;

#[derive(State, Clone, Default)]
pub struct Count {
    #[reducer(sum)]
    pub total: u64,
}

pub async fn add_one(_: &Count, _: &Ctx<u64>) -> Result<CountUpdate> {
    Ok(Count::update().total(black_box(1)))
}

async fn add_item(_: &Count, item: &u64, _: &Ctx<u64>) -> Result<CountUpdate> {
    Ok(Count::update().total(black_box(*item)))
}

/// A few milliseconds of arithmetic.
pub fn crunch() -> u64 {
    (0..5_000_000).fold(1_u64, |seed, _| black_box(seed.rotate_left(7).wrapping_mul(31) | 1)) & 1
}

async fn heavy(_: &Count, _: &Ctx) -> Result<CountUpdate> {
    Ok(Count::update().total(crunch()))
}

graph! {
    pub Loop<Count, u64> {
        START -> add_one;
        add_one -> if state.total < *deps { add_one } else { END };
    }
}

graph! {
    pub Chain<Count, u64> {
        START -> a;
        a = add_one -> b;
        b = add_one -> c;
        c = add_one -> END;
    }
}

graph! {
    pub Fan<Count, u64> {
        START -> [a, b, c, d, e, f, g, h];
        a = add_one -> gather;
        b = add_one -> gather;
        c = add_one -> gather;
        d = add_one -> gather;
        e = add_one -> gather;
        f = add_one -> gather;
        g = add_one -> gather;
        h = add_one -> gather;
        #[join]
        gather = add_one -> if state.total < *deps { [a, b, c, d, e, f, g, h] } else { END };
    }
}

graph! {
    pub Map<Count, u64> {
        START -> for item in 0..*deps { add_item(item) } else { END };
        add_item(u64) -> END;
    }
}

graph! {
    pub Spawn<Count> {
        START -> [left, right];
        #[spawn]
        left = heavy -> END;
        #[spawn]
        right = heavy -> END;
    }
}

#[derive(State, Default)]
pub struct Talk {
    #[reducer(append)]
    pub messages: Vec<String>,
}

async fn reply(_: &Talk, _: &Ctx<u64>) -> Result<TalkUpdate> {
    Ok(Talk::update().messages([message()]))
}

graph! {
    pub Chat<Talk, u64> {
        START -> reply;
        reply -> if (state.messages.len() as u64) < *deps { reply } else { END };
    }
}
