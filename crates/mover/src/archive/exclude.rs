//! Which paths an archive leaves out.

use glob::{MatchOptions, Pattern};

use crate::error::{Error, Result};

const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// Each pattern comes with whether it matches only folders.
#[derive(Default)]
pub struct Excludes(Vec<(Pattern, bool)>);

impl Excludes {
    /// As in `.gitignore`, a pattern with a slash before its end is a path from the top, and any other is a name at
    /// any depth.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let parse = |typed: &String| {
            let bare = typed.trim_end_matches('/');
            let from_top = bare.strip_prefix("./").unwrap_or(bare).trim_start_matches('/');
            let refuse = |cause: &str| Error::other(format!("the pattern {typed:?} {cause}"));
            if matches!(from_top, "" | "." | "*" | "**") {
                return Err(refuse("would leave everything out"));
            }
            if typed.starts_with('!') {
                return Err(refuse("would take a file back in, which no pattern can"));
            }
            let whole = if bare.contains('/') { from_top.to_owned() } else { format!("**/{bare}") };
            let pattern =
                Pattern::new(&whole).map_err(|fault| refuse(&format!("cannot be read: {}", fault.msg)))?;
            Ok((pattern, typed.ends_with('/')))
        };
        patterns.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn matches(&self, path: &[u8], is_folder: impl Fn() -> bool) -> bool {
        self.0.iter().any(|(pattern, needs_folder)| {
            pattern.matches_with(&String::from_utf8_lossy(path), OPTIONS) && (!needs_folder || is_folder())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_at_any_depth_and_a_path_from_the_top() {
        let excludes = Excludes::new(&["cache/", "*.tmp", "/logs", "./a/*/b"].map(String::from)).unwrap();
        let left_out = ["cache", "x/y/cache", "x/.z.tmp", "logs", "a/x/b"];
        let kept = ["caches", "x/logs", "a/x/y/b", "x/a/x/b", "tmp"];
        assert_eq!(left_out.map(|path| excludes.matches(path.as_bytes(), || true)), [true; 5]);
        assert_eq!(kept.map(|path| excludes.matches(path.as_bytes(), || true)), [false; 5]);
        assert_eq!([&b"cache"[..], b"logs"].map(|file| excludes.matches(file, || false)), [false, true]);
        assert!(
            ["", "/", "*", "./", "a[", "!a"].into_iter().all(|text| Excludes::new(&[text.into()]).is_err())
        );
    }
}
