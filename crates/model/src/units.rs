//! Sizes and durations, as people and Kubernetes write them.

use jiff::{SignedDuration, Timestamp};

use crate::{Problem, Reason};

/// `1.5 GiB`
pub fn bytes(count: u64) -> String {
    let mut value = count as f64;
    let mut units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].into_iter();
    let mut unit = units.next().unwrap_or_default();
    while value >= 1023.5
        && let Some(next) = units.next()
    {
        value /= 1024.0;
        unit = next;
    }
    if unit == "B" || value >= 99.95 { format!("{value:.0} {unit}") } else { format!("{value:.1} {unit}") }
}

/// `1.4 s`, `2 min 5 s`, `3 h 20 min`, `4 d`. Rounds up, so that an outage is never understated.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.ceil() as u64;
    match whole {
        0..10 => format!("{:.1} s", (seconds * 10.0 - 1e-6).ceil().max(0.0).abs() / 10.0),
        10..60 => format!("{whole} s"),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        3600..172_800 => format!("{} h {} min", whole.div_ceil(60) / 60, whole.div_ceil(60) % 60),
        _ => format!("{} d", whole.div_ceil(86_400)),
    }
}

/// A chosen length of time, without its zeros: `6 h`, `1 d 12 h`.
pub fn period(seconds: u64) -> String {
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "min"),
        (seconds % 60, "s"),
    ];
    let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count} {unit}"));
    parts.reduce(|all, next| format!("{all} {next}")).unwrap_or_else(|| "0 s".into())
}

/// `50,000`
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64()
}

pub fn after(time: Timestamp, seconds: f64) -> Timestamp {
    let span = SignedDuration::try_from_secs_f64(seconds).unwrap_or(SignedDuration::MAX);
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

/// Reads a Kubernetes quantity such as `100m`, `2Gi` or `1e3`.
pub fn quantity(text: &str) -> Option<f64> {
    if let Ok(plain) = text.parse::<f64>() {
        return plain.is_finite().then_some(plain);
    }
    let (number, suffix) = split_number(text)?;
    let power =
        |letter: &str| ["k", "M", "G", "T", "P", "E"].iter().position(|l| l.eq_ignore_ascii_case(letter));
    let factor = match suffix {
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        _ => match suffix.strip_suffix('i') {
            Some(letter) => 1024f64.powi(power(letter)? as i32 + 1),
            None => 1000f64.powi(power(suffix)? as i32 + 1),
        },
    };
    Some(number * factor)
}

/// Reads a rate limit such as `64MiB`, `10 MB/s` or `500k`, in bytes a second.
pub fn parse_rate(text: &str) -> Result<u64, Problem> {
    let compact = text.split_whitespace().collect::<String>().to_ascii_uppercase().replace('I', "i");
    let size = compact.trim_end_matches("/S").trim_end_matches('B');
    quantity(size).filter(|rate| (1024.0..1e15).contains(rate)).map(|rate| rate as u64).ok_or_else(|| {
        let message = format!("{text:?} is not a rate of at least 1 KiB a second.");
        Problem::new(Reason::Invalid, message, "Write bytes a second, as in 64MiB.")
    })
}

/// Reads a duration such as `500ms`, `2s`, `10m` or `7d`. Only 0 needs no unit: a forgotten `d` must not mean seconds.
pub fn parse_seconds(text: &str) -> Result<f64, Problem> {
    let read = || {
        let (number, suffix) = split_number(text.trim())?;
        let factor = match suffix.trim() {
            "ms" => 0.001,
            "s" => 1.0,
            "" if number == 0.0 => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            "w" => 604_800.0,
            _ => return None,
        };
        Some(number * factor).filter(|seconds| *seconds <= 1e9)
    };
    read().ok_or_else(|| {
        Problem::new(
            Reason::Invalid,
            format!("{text:?} is not a duration."),
            "Give it a unit, as in 500ms, 2s, 10m or 7d.",
        )
    })
}

fn split_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    Some((text[..end].parse().ok()?, &text[end..]))
}

/// `1Gi` where that is exact, since a volume's capacity is shown as it was asked for.
pub fn exact_quantity(bytes: u64) -> String {
    let mut units = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")].into_iter();
    let (shift, unit) = units.find(|(shift, _)| bytes.trailing_zeros() >= *shift).unwrap_or((0, ""));
    format!("{}{unit}", bytes >> shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!(
            [bytes(0), bytes(1536), bytes((1 << 30) - 1), bytes(300 << 20)],
            ["0 B", "1.5 KiB", "1.0 GiB", "300 MiB"]
        );
        assert_eq!(
            [duration(0.0), duration(1.41), duration(1.4), duration(125.0)],
            ["0.0 s", "1.5 s", "1.4 s", "2 min 5 s"]
        );
        assert_eq!([period(21_600), period(216_000), period(90)], ["6 h", "2 d 12 h", "1 min 30 s"]);
        assert_eq!(count(1_002_003), "1,002,003");
    }

    #[test]
    fn quantities_follow_kubernetes() {
        let read = ["250m", "2Ki", "1e3", "3M", "1E", "x"].map(quantity);
        assert_eq!(read, [Some(0.25), Some(2048.0), Some(1000.0), Some(3e6), Some(1e18), None]);
    }

    #[test]
    fn rates_and_durations_are_read_as_typed() {
        for text in ["64MiB", "64 mib/s", "64Mi", " 67108864 "] {
            assert_eq!(parse_rate(text), Ok(64 << 20), "{text}");
        }
        assert_eq!(parse_rate("10m"), Ok(10_000_000));
        for text in ["", "fast", "-5M", "0", "12", "inf", "1,5M"] {
            assert!(parse_rate(text).is_err(), "{text}");
        }
        assert_eq!(["500ms", "2s", "7d"].map(|text| parse_seconds(text).unwrap()), [0.5, 2.0, 604_800.0]);
        assert!(parse_seconds("-1s").is_err() && parse_seconds("7").is_err() && parse_seconds("0").is_ok());
    }
}
