//! Sizes and durations, as people and Kubernetes write them.

use humantime::DurationError;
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

/// A time to the second, rounded down.
pub fn instant(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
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
    if let Some(plain) = decimal(text) {
        return Some(plain);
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
    let refuse =
        |cause: &str, remedy: &str| Err(Problem::new(Reason::Invalid, format!("{text:?} {cause}."), remedy));
    let compact = text.split_whitespace().collect::<String>();
    let size = ["/s", "/S", "ps"].iter().find_map(|end| compact.strip_suffix(end)).unwrap_or(&compact);
    let unit = size.trim_start_matches(|c: char| !c.is_alphabetic());
    let in_bytes = "Write bytes a second with a capital B, as in 64MB or 64MiB. Eight bits are one byte.";
    if unit.to_ascii_lowercase().contains("bit") {
        return refuse("is in bits", in_bytes);
    }
    match byte_count(size) {
        // Nobody who means bits writes `mib`.
        Some(_) if unit.ends_with('b') && !matches!(unit, "kib" | "mib" | "gib") => {
            refuse(&format!("is ambiguous, since {unit} could mean bits or bytes"), in_bytes)
        }
        Some(..1024) => refuse("is under 1 KiB a second", "Write more, with a unit, as in 64MiB."),
        Some(rate @ ..1_000_000_000_000_000) => Ok(rate),
        None if size.contains(',') => {
            refuse("has a comma", "Write a decimal point or none, as in 1.5MiB or 1500KiB.")
        }
        _ => refuse("is not a rate", "Write bytes a second, as in 64MiB."),
    }
}

pub fn parse_whole_seconds(text: &str) -> Result<u64, Problem> {
    let whole = Some(parse_seconds(text)?).filter(|seconds| seconds.fract() == 0.0);
    let refusal =
        || Problem::new(Reason::Invalid, format!("{text:?} is not in whole seconds."), "Round it, as in 2s.");
    whole.map(|seconds| seconds as u64).ok_or_else(refusal)
}

/// Reads a duration such as `500ms`, `1d12h` or `7 days`. Only 0 needs no unit: a forgotten `d` must not mean seconds.
pub fn parse_seconds(text: &str) -> Result<f64, Problem> {
    let refuse =
        |cause: &str, remedy: &str| Err(Problem::new(Reason::Invalid, format!("{text:?} {cause}."), remedy));
    let (typed, examples) = (text.trim(), "as in 500ms, 2s, 10m, 1d12h or 7 days");
    if decimal(typed) == Some(0.0) {
        return Ok(0.0);
    }
    if typed.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return refuse("is ambiguous, since M could mean minutes or months", "Write min or months.");
    }
    let zero = if typed.starts_with('.') { "0" } else { "" };
    match humantime::parse_duration(&format!("{zero}{}", typed.to_lowercase())).map(|it| it.as_secs_f64()) {
        Ok(seconds @ ..=1e9) => Ok(seconds),
        Ok(_) | Err(DurationError::NumberOverflow) => {
            refuse("is too long, or too exact", "Write at most 30 years, with few decimals.")
        }
        Err(DurationError::UnknownUnit { unit, .. }) if unit.is_empty() => {
            refuse("has a number with no unit", &format!("Give it a unit, {examples}."))
        }
        Err(DurationError::UnknownUnit { unit, .. }) => refuse(
            &format!("has the unknown unit {unit:?}"),
            "Use ms, s, m, h, d or w, or their English names.",
        ),
        Err(_) if typed.starts_with('-') => refuse("is negative", "Leave out the sign."),
        Err(_) if typed.contains(',') => refuse("has a comma", "Write it without, as in 1.5h or 1d12h."),
        Err(_) => refuse("is not a duration", &format!("Write numbers with units, {examples}.")),
    }
}

fn split_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    Some((decimal(&text[..end])?, &text[end..]))
}

fn byte_count(text: &str) -> Option<u64> {
    let with_unit =
        || split_number(text).and_then(|(number, unit)| Some(number * unit.parse::<bytesize::Unit>().ok()?));
    decimal(text).or_else(with_unit).map(|bytes| bytes as u64)
}

/// Reads a finite number. The standard library's parser would add 13 KiB of tables to the gzipped bundle.
fn decimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let places = fraction.bytes().all(|it| it.is_ascii_digit()).then_some(fraction.len() as i32)?;
    let digits = [whole, fraction].concat().parse::<i128>().ok()? as f64;
    let power = i32::from(exponent.parse::<i16>().ok()?) - places;
    let number = if power < 0 { digits / 10f64.powi(-power) } else { digits * 10f64.powi(power) };
    number.is_finite().then_some(number)
}

/// `1Gi` where that is exact, since a volume's capacity is shown as it was asked for.
pub fn exact_quantity(bytes: u64) -> String {
    let binary = [(1 << 40, "Ti"), (1 << 30, "Gi"), (1 << 20, "Mi")];
    let others = [(1_000_000_000_000, "T"), (1_000_000_000, "G"), (1_000_000, "M"), (1 << 10, "Ki")];
    let mut units = binary.into_iter().chain(others);
    let (factor, unit) = units.find(|(factor, _)| bytes.is_multiple_of(*factor)).unwrap_or((1, ""));
    format!("{}{unit}", bytes / factor)
}

/// Reads a volume's size, such as `20Gi`, `1.5 TB` or `500MiB`.
pub fn parse_size(text: &str) -> Result<u64, Problem> {
    let refuse =
        |cause: &str, remedy: &str| Err(Problem::new(Reason::Invalid, format!("{text:?} {cause}."), remedy));
    match byte_count(&text.split_whitespace().collect::<String>()).filter(|_| !text.contains('-')) {
        Some(..1_000_000) => refuse("is under a megabyte", "Write more, with a unit, as in 20Gi."),
        Some(bytes @ ..1_000_000_000_000_000_000) => Ok(bytes),
        None if text.contains(',') => refuse("has a comma", "Write a decimal point or none, as in 1.5Gi."),
        _ => refuse("is not a size", "Write it as in 20Gi or 500Mi."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_read_as_the_standard_library_does() {
        for text in [
            "0", "1.5", ".5", "5.", "-0.1", "+7", "007", "1e3", "2.5E-2", "", ".", "1.2.3", ".-5", "1E",
            "1,5",
        ] {
            assert_eq!(decimal(text), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn a_size_is_read_as_people_write_it() {
        let spelled = ["20Gi", "20 GiB", "20gi", "20GB", "1.5Gi", "500m"]
            .map(|it| exact_quantity(parse_size(it).unwrap()));
        assert_eq!(spelled, ["20Gi", "20Gi", "20Gi", "20G", "1536Mi", "500M"]);
        for (text, cause) in
            [("20", "under"), ("1,5Gi", "comma"), ("-1Gi", "not a size"), ("big", "not a size")]
        {
            assert!(parse_size(text).unwrap_err().message.contains(cause), "{text}");
        }
    }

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
    fn rates_are_read_as_typed_unless_they_could_be_bits() {
        for text in ["64MiB", "64 mib/s", "64Mi", "64MIB/S", " 67108864 ", "0.0625GiB"] {
            assert_eq!(parse_rate(text), Ok(64 << 20), "{text}");
        }
        for text in ["10m", "10 MB/s", "10MBps", "1e7"] {
            assert_eq!(parse_rate(text), Ok(10_000_000), "{text}");
        }
        for (texts, cause) in [
            (&["64Mb", "64mb", "64 Mb/s", "64Mbps", "64Mib", "500kb"][..], "ambiguous"),
            (&["64Mbit", "1 Gbit/s", "64 megabits"], "in bits"),
            (&["0", "12"], "under 1 KiB"),
            (&["1,5M"], "comma"),
            (&["", "fast", "-5M", "inf"], "not a rate"),
        ] {
            for text in texts {
                assert!(parse_rate(text).is_err_and(|it| it.message.contains(cause)), "{text}");
            }
        }
    }

    #[test]
    fn durations_are_read_as_typed_and_a_refusal_names_its_cause() {
        for (texts, seconds) in [
            (&["7d", "7D", "7 days", " 1w ", "1 Week"][..], 604_800.0),
            (&["1d12h", "1 d 12 h", "1.5d", "36H"], 129_600.0),
            (&["500ms", ".5s"], 0.5),
            (&["10m", "10 min", "10MIN"], 600.0),
            (&["0", "0.0", "0s"], 0.0),
        ] {
            texts.iter().for_each(|text| assert_eq!(parse_seconds(text), Ok(seconds), "{text}"));
        }
        for (text, cause) in [
            ("7", "no unit"),
            ("1h30", "no unit"),
            ("6M", "ambiguous"),
            ("7 Tage", "unknown unit"),
            ("-1s", "negative"),
            ("1,5h", "comma"),
            ("99999w", "too long"),
            ("", "not a duration"),
        ] {
            assert!(parse_seconds(text).is_err_and(|it| it.message.contains(cause)), "{text}");
        }
    }

    #[test]
    fn a_period_reads_back_as_it_was_chosen() {
        for typed in ["30m", "90s", "6h", "1d12h", "7 days"] {
            let seconds = parse_seconds(typed).unwrap();
            assert_eq!(parse_seconds(&period(seconds as u64)), Ok(seconds), "{typed}");
        }
        assert_eq!([period(1800), duration(604_799.0)], ["30 min", "7 d"]);
    }
}
