//! Graphs nested from sequences, forks, choices, loops, maps and supervisors. All are innocent, and
//! each is also a sequential program, which says how often each node should run.

use super::plan::{Kind, Plan, PlanNode, Rule, luck, toss};
use fastrand::Rng;

/// The numbers are nodes.
pub enum Block {
    Step(usize),
    Sequence(Box<Block>, Box<Block>),
    Fork { fork: usize, branches: Vec<Block>, join: usize },
    Choice { pick: usize, arms: Vec<Block>, merge: usize },
    Loop { head: usize, body: Box<Block>, tail: usize },
    Map { split: usize, each: usize, collect: usize },
    Supervisor { boss: usize, workers: Vec<Block> },
}

pub fn generate(rng: &mut Rng) -> (Plan, Block) {
    let mut plan = Plan { start: Rule::End, nodes: Vec::new() };
    let block = plan.block(rng, 3);
    plan.start = plan.wire(&block, Rule::End);
    (plan, block)
}

impl Plan {
    fn add(&mut self, kind: Kind) -> usize {
        self.nodes.push(PlanNode { rule: Rule::End, kind });
        self.nodes.len() - 1
    }

    fn block(&mut self, rng: &mut Rng, depth: u32) -> Block {
        let first = match rng.u32(..if depth == 0 { 1 } else { 9 }) {
            0 | 1 => return Block::Step(self.add(Kind::Plain)),
            2 => {
                return Block::Sequence(
                    self.block(rng, depth - 1).into(),
                    self.block(rng, depth - 1).into(),
                );
            }
            3 => {
                return Block::Supervisor {
                    boss: self.add(Kind::Join),
                    workers: self.blocks(rng, depth),
                };
            }
            _ => self.add(Kind::Plain),
        };
        match rng.u32(..5) {
            0 | 1 => Block::Fork {
                fork: first,
                branches: self.blocks(rng, depth),
                join: self.add(Kind::Join),
            },
            2 => Block::Choice {
                pick: first,
                arms: self.blocks(rng, depth),
                merge: self.add(Kind::Plain),
            },
            3 => Block::Loop {
                head: first,
                body: self.block(rng, depth - 1).into(),
                tail: self.add(Kind::Plain),
            },
            _ => Block::Map {
                split: first,
                each: self.add(Kind::Item),
                collect: self.add(Kind::Plain),
            },
        }
    }

    fn blocks(&mut self, rng: &mut Rng, depth: u32) -> Vec<Block> {
        (0..rng.usize(2..4)).map(|_| self.block(rng, depth - 1)).collect()
    }

    /// Writes the rules of `block`, which goes on to `next`, and gives the edge into it.
    fn wire(&mut self, block: &Block, next: Rule) -> Rule {
        let one_of = |node: usize, arms| Rule::OneOf { coin: node as u64, arms };
        let (entry, rule) = match *block {
            Block::Step(node) => (node, next),
            Block::Sequence(ref first, ref second) => {
                let second = self.wire(second, next);
                return self.wire(first, second);
            }
            Block::Fork { fork, ref branches, join } => {
                self.nodes[join].rule = next;
                (fork, Rule::All(self.wire_all(branches, join)))
            }
            Block::Choice { pick, ref arms, merge } => {
                self.nodes[merge].rule = next;
                (pick, one_of(pick, self.wire_all(arms, merge)))
            }
            Block::Loop { head, ref body, tail } => {
                self.nodes[tail].rule = one_of(tail, vec![next, Rule::Edge(head)]);
                (head, self.wire(body, Rule::Edge(tail)))
            }
            Block::Map { split, each, collect } => {
                (self.nodes[each].rule, self.nodes[collect].rule) = (Rule::Edge(collect), next);
                let (body, otherwise) = (Rule::Edge(each).into(), Rule::Edge(collect).into());
                (split, Rule::Each { coin: split as u64, body, otherwise })
            }
            Block::Supervisor { boss, ref workers } => {
                (boss, one_of(boss, vec![next, Rule::All(self.wire_all(workers, boss))]))
            }
        };
        self.nodes[entry].rule = rule;
        Rule::Edge(entry)
    }

    fn wire_all(&mut self, blocks: &[Block], to: usize) -> Vec<Rule> {
        blocks.iter().map(|block| self.wire(block, Rule::Edge(to))).collect()
    }
}

/// Runs a block as plain code, one node after another, and counts each node's tasks.
pub struct Sequential {
    pub seed: u64,
    pub runs: Vec<usize>,
}

impl Sequential {
    /// Runs a node, and tosses the coin in its rule.
    fn visit(&mut self, node: usize, sides: usize) -> usize {
        self.runs[node] += 1;
        toss(node as u64, luck(self.seed, self.runs[node]), sides)
    }

    pub fn run(&mut self, block: &Block) {
        match block {
            Block::Step(node) => self.runs[*node] += 1,
            Block::Sequence(first, second) => {
                self.run(first);
                self.run(second);
            }
            Block::Fork { fork, branches, join } => {
                self.runs[*fork] += 1;
                branches.iter().for_each(|branch| self.run(branch));
                self.runs[*join] += 1;
            }
            Block::Choice { pick, arms, merge } => {
                let arm = self.visit(*pick, arms.len());
                self.run(&arms[arm]);
                self.runs[*merge] += 1;
            }
            Block::Loop { head, body, tail } => loop {
                self.runs[*head] += 1;
                self.run(body);
                if self.visit(*tail, 2) == 0 {
                    break;
                }
            },
            Block::Map { split, each, collect } => {
                self.runs[*each] += self.visit(*split, 3);
                self.runs[*collect] += 1;
            }
            Block::Supervisor { boss, workers } => {
                while self.visit(*boss, 2) == 1 {
                    workers.iter().for_each(|worker| self.run(worker));
                }
            }
        }
    }
}
