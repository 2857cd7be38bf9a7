//! Graphs whose edges lead anywhere.

use super::{
    engine::JOINS,
    plan::{Kind, Plan, PlanNode, Rule},
};
use fastrand::Rng;

pub fn generate(rng: &mut Rng) -> Plan {
    let size = rng.usize(2..12);
    // Mostly forward edges make long branches that run side by side; the rest make tangles.
    let forward = rng.u32(..3) > 0;
    let mut joins = 0;
    let nodes = (0..size).map(|node| {
        let kind = match rng.u32(..10) {
            0..3 if joins < JOINS => Kind::Join,
            3 => Kind::Item,
            _ => Kind::Plain,
        };
        joins += usize::from(kind == Kind::Join);
        PlanNode { rule: rule(rng, if forward { node + 1 } else { 0 }, size, 2), kind }
    });
    let nodes = nodes.collect();
    let start = Rule::All((0..rng.usize(1..4)).map(|_| rule(rng, 0, size.min(5), 1)).collect());
    Plan { start, nodes }
}

fn rule(rng: &mut Rng, lowest: usize, size: usize, depth: u32) -> Rule {
    let inner = |rng: &mut Rng| rule(rng, lowest, size, depth - 1);
    match rng.u32(..if depth == 0 { 10 } else { 16 }) {
        0 => Rule::Edge(rng.usize(..size)),
        1..9 if lowest < size => Rule::Edge(rng.usize(lowest..size)),
        1..10 => Rule::End,
        10..12 => Rule::All((0..rng.usize(2..4)).map(|_| inner(rng)).collect()),
        12..15 => Rule::OneOf { coin: rng.u64(..), arms: vec![inner(rng), inner(rng)] },
        _ => {
            let filter =
                Rule::OneOf { coin: rng.u64(..), arms: vec![inner(rng), Rule::All(Vec::new())] };
            let body = if rng.bool() { filter } else { inner(rng) };
            Rule::Each { coin: rng.u64(..), body: body.into(), otherwise: inner(rng).into() }
        }
    }
}
