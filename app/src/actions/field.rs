//! A field of a form, and how its text is read. The browser and the server read it with the same code.

use drover_model::Problem;

#[cfg(feature = "ssr")]
use crate::refusal::{Code, Refusal};

pub(crate) struct Field<T> {
    /// The name of the server function's argument.
    pub name: &'static str,
    /// It is given trimmed text. Its error says what is wrong, and what to type.
    pub parse: fn(&str) -> Result<T, String>,
}

/// A [`Field`] of any type, as a form needs it.
pub(crate) trait Input: Sync {
    fn name(&self) -> &'static str;
    /// Returns what is wrong with `text`.
    fn check(&self, text: &str) -> Option<String>;
}

impl<T> Input for Field<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn check(&self, text: &str) -> Option<String> {
        (self.parse)(text.trim()).err()
    }
}

impl<T> Field<T> {
    /// The refusal names the field, so that it is shown beside it.
    #[cfg(feature = "ssr")]
    pub(crate) fn read(&self, text: &str) -> Result<T, Refusal> {
        (self.parse)(text.trim()).map_err(|message| Refusal::new(Code::Invalid, message).about(self.name))
    }
}

impl Field<String> {
    /// A field whose text only the service can judge.
    pub(crate) const fn any(name: &'static str) -> Self {
        Self { name, parse: |text| Ok(text.into()) }
    }
}

pub(crate) fn explain(problem: Problem) -> String {
    problem.to_string()
}

pub(crate) fn is_not(typed: &str, what: &str) -> String {
    format!("{typed:?} is not {what}.")
}

/// Reads a field that may be left empty.
pub(crate) fn optional<T>(
    text: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

pub(crate) fn kubernetes_name(text: &str) -> Result<String, String> {
    let is_valid = drover_model::names::is_valid(text);
    is_valid.then(|| text.into()).ok_or_else(|| is_not(text, "a Kubernetes name. Use a-z, 0-9 and hyphens"))
}

/// Splits a field at commas, semicolons and white space.
pub(crate) fn words(text: &str) -> Vec<String> {
    let is_separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    text.split(is_separator).filter(|word| !word.is_empty()).map(Into::into).collect()
}
