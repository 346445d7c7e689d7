//! Counts the entries that have each feature.

use std::collections::BTreeMap;

use crate::error::quote;
use crate::events::{Feature, Use};

#[derive(Default)]
pub struct Tally(BTreeMap<Feature, Use>);

impl Tally {
    pub fn add(&mut self, feature: Feature, path: impl FnOnce() -> Vec<u8>) {
        self.0.entry(feature).or_insert_with(|| Use { feature, files: 0, example: quote(&path()) }).files +=
            1;
    }

    pub fn uses(&self) -> Vec<Use> {
        self.0.values().cloned().collect()
    }
}
