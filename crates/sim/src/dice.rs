//! The only source of chance. Nothing else may vary between two runs of one seed.

use std::ops::Range;

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn within(&mut self, range: Range<u64>) -> u64 {
        self.0.u64(range)
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.within(0..count) == 0
    }

    pub fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices = Vec::from_iter(choices);
        (!choices.is_empty()).then(|| choices.swap_remove(self.within(0..choices.len() as u64) as usize))
    }

    pub fn among<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..choices.len() as u64) as usize]
    }
}
