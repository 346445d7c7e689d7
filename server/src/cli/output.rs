//! Printing. Text from the cluster never reaches the terminal as control characters.

use std::{fmt::Display, io::Write};

use drover_model::{Timestamp, units};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Json,
    Yaml,
}

impl Format {
    pub(crate) fn render(self, value: &impl Serialize) -> String {
        let value = json!(value);
        // JSON is valid YAML, so it serves as the fallback.
        let yaml = (self == Self::Yaml).then(|| serde_saphyr::to_string(&value).ok()).flatten();
        yaml.map_or_else(|| format!("{value:#}\n"), |yaml| format!("---\n{yaml}"))
    }

    pub(crate) fn print(self, value: &impl Serialize) {
        print(self.render(value));
    }
}

/// Wraps items as kubectl does.
pub(crate) fn list(items: &[impl Serialize]) -> Value {
    json!({ "apiVersion": "v1", "kind": "List", "items": items })
}

/// Writes to stdout. Returns whether anyone still reads it.
pub(crate) fn print(text: impl Display) -> bool {
    let mut stdout = std::io::stdout().lock();
    write!(stdout, "{text}").and_then(|()| stdout.flush()).is_ok()
}

/// Writes one line to stdout.
pub(crate) fn line(text: impl Display) {
    print(format_args!("{}\n", plain(text)));
}

/// Writes one line to stderr.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", plain(text));
}

pub(crate) fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// Rows of cells, in aligned columns.
#[derive(Default)]
pub(crate) struct Table(Vec<Vec<String>>);

impl Table {
    pub(crate) fn new(headings: &[&str]) -> Self {
        Self(vec![headings.iter().map(|heading| heading.to_string()).collect()])
    }

    pub(crate) fn row(&mut self, cells: &[&dyn Display]) {
        self.0.push(cells.iter().map(plain).collect());
    }

    pub(crate) fn without_first_column_unless(mut self, is_wanted: bool) -> Self {
        self.0.iter_mut().filter(|_| !is_wanted).for_each(|row| drop(row.remove(0)));
        self
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let width = |column: usize| {
            let padded = self.0.iter().filter(|row| column + 1 < row.len());
            padded.map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.0.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
        for row in &self.0 {
            let pad = |(cell, width): (&String, &usize)| {
                console::pad_str(cell, *width, console::Alignment::Left, None).into_owned()
            };
            writeln!(f, "{}", row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("   ").trim_end())?;
        }
        Ok(())
    }
}

pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// Formats an age as kubectl does: `45s`, `3m`, `5h` or `12d`.
pub(crate) fn age(time: Timestamp) -> String {
    match units::seconds_between(time, Timestamp::now()) as u64 {
        seconds @ 0..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_escapes_are_disarmed() {
        let mut table = Table::new(&["NAME", "NOTE"]);
        table.row(&[&"数据库", &"a\x1b[2J\nb"]);
        assert_eq!(table.to_string(), "NAME     NOTE\n数据库   a [2J b\n");
    }

    #[test]
    fn yaml_keeps_text_as_text() {
        let value = json!({ "a": "no", "b": "1e3", "c": "x: y\n- z" });
        assert_eq!(serde_saphyr::from_str::<Value>(&Format::Yaml.render(&value)).unwrap(), value);
    }
}
