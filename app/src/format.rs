//! Times and counts in words.

use drover_model::units;
use jiff::Timestamp;

/// `1 node`, `2 nodes`
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", units::count(count as u64), if count == 1 { "" } else { "s" })
}

pub(crate) fn rate(bytes_per_second: u64) -> String {
    format!("{}/s", units::bytes(bytes_per_second))
}

/// `just now`, `5 min ago`, `in 3 h`. A time ahead is rounded, so that a week from now is not "in 6 days".
pub(crate) fn relative(time: Timestamp, now: Timestamp) -> String {
    let ahead = time.as_second() - now.as_second();
    let (unit, word) = match ahead.abs() {
        ..60 if ahead <= 1 => return "just now".into(),
        ..60 => (1, "s"),
        60..3600 => (60, "min"),
        3600..172_800 => (3600, "h"),
        _ => (86_400, "days"),
    };
    match ahead > 0 {
        true => format!("in {} {word}", (ahead + unit / 2) / unit),
        false => format!("{} {word} ago", -ahead / unit),
    }
}

/// `2026-03-01 09:30:00 UTC`
pub(crate) fn exact(time: Timestamp) -> String {
    format!("{time:.0}").replace('T', " ").replace('Z', " UTC")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_naturally_in_both_directions() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let words =
            [0, -59, -60, -7200, -300_000, 30, 600, 604_790].map(|second| relative(at(second), at(0)));
        assert_eq!(
            words,
            [
                "just now",
                "just now",
                "1 min ago",
                "2 h ago",
                "3 days ago",
                "in 30 s",
                "in 10 min",
                "in 7 days"
            ]
        );
        assert_eq!(exact(at(61)), "1970-01-01 00:01:01 UTC");
    }
}
