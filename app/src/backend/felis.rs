//! Felis's own operations, in words.

use drover_model::Key;
use drover_model::felis::{self, Operation};

use super::scene::Scene;
use crate::format::relative;
use crate::screen::Line;
use crate::ui::Tone;

const SHOWN: usize = 50;

impl Scene<'_> {
    pub(super) fn felis_lines(&self, is_wanted: impl Fn(&Operation) -> bool) -> Vec<Line> {
        let line = |each: Operation| Line {
            about: format!(
                "{} {} in {}",
                if each.kind == "failover" { "Failover" } else { "Migration" },
                each.id,
                each.namespace
            ),
            tone: match each.state.as_str() {
                "succeeded" => Tone::Good,
                "failed" => Tone::Bad,
                "aborted" => Tone::Plain,
                _ => Tone::Busy,
            },
            state: each.state.replace('_', " "),
            message: each.error,
            cells: vec![each.source_node, each.target_node, relative(each.started, self.now)],
            key: Key::new(each.namespace, each.server),
        };
        let all = self.read(felis::operations).into_iter();
        all.filter(|each| self.sees(&each.namespace) && is_wanted(each)).take(SHOWN).map(line).collect()
    }
}
