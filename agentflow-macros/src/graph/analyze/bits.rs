/// A set of nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn empty(nodes: usize) -> Self {
        Self(vec![0; nodes.div_ceil(64)])
    }

    pub fn of(nodes: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut bits = Self::empty(nodes);
        for member in members {
            bits.insert(member);
        }
        bits
    }

    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0[node / 64] >> (node % 64) & 1 == 1
    }

    /// Gives whether it was new.
    pub fn insert(&mut self, node: usize) -> bool {
        let word = &mut self.0[node / 64];
        let before = *word;
        *word |= 1 << (node % 64);
        *word != before
    }

    pub fn remove(&mut self, node: usize) {
        self.0[node / 64] &= !(1 << (node % 64));
    }

    pub fn union(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a & b)
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }

    fn zip(&self, other: &Self, combine: fn(u64, u64) -> u64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| combine(*a, *b)).collect())
    }

    /// In ascending order.
    pub fn members(&self) -> Vec<usize> {
        let mut members = Vec::new();
        for (index, &word) in self.0.iter().enumerate() {
            let mut rest = word;
            while rest != 0 {
                members.push(index * 64 + rest.trailing_zeros() as usize);
                rest &= rest - 1;
            }
        }
        members
    }
}
