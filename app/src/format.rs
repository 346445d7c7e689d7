//! Times and counts in words.

use drover_model::units;
use jiff::Timestamp;
use leptos::prelude::*;

/// `1 node`, `2 nodes`
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", units::count(count as u64), if count == 1 { "" } else { "s" })
}

pub(crate) fn rate(bytes_per_second: u64) -> String {
    format!("{}/s", units::bytes(bytes_per_second))
}

/// `just now`, `5 min ago`, `in 3 h`
pub(crate) fn relative(time: Timestamp, now: Timestamp) -> String {
    let ahead = time.as_second() - now.as_second();
    let span = match ahead.abs() {
        ..60 if ahead <= 1 => return "just now".into(),
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    if ahead > 0 { format!("in {span}") } else { format!("{span} ago") }
}

/// `2026-03-01 09:30:00 UTC`
pub(crate) fn exact(time: Timestamp) -> String {
    format!("{time:.0}").replace('T', " ").replace('Z', " UTC")
}

/// A relative time, with the exact one on hover.
pub(crate) fn moment(time: Timestamp, now: Timestamp) -> AnyView {
    view! {
        <time class="figure whitespace-nowrap text-muted" datetime=format!("{time:.0}") title=exact(time)>{relative(time, now)}</time>
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_naturally_in_both_directions() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let words = [0, -59, -60, -7200, -300_000, 30, 600].map(|second| relative(at(second), at(0)));
        assert_eq!(
            words,
            ["just now", "just now", "1 min ago", "2 h ago", "3 days ago", "in 30 s", "in 10 min"]
        );
        assert_eq!(exact(at(61)), "1970-01-01 00:01:01 UTC");
    }
}
