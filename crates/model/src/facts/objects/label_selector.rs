//! A label selector, as a resource holds one and as kubectl reads one.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Labels, Operator, Requirement, Selector};
use crate::{Problem, Reason};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelExpression>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LabelExpression {
    pub key: String,
    pub operator: LabelOperator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    pub fn selector(&self) -> Selector {
        let equalities = self.match_labels.iter().map(|(key, value)| Requirement::equals(key, value));
        let expressions = self.match_expressions.iter().map(|LabelExpression { key, operator, values }| {
            let operator = match operator {
                LabelOperator::In => Operator::In,
                LabelOperator::NotIn => Operator::NotIn,
                LabelOperator::Exists => Operator::Exists,
                LabelOperator::DoesNotExist => Operator::DoesNotExist,
            };
            Requirement { key: key.clone(), operator, values: values.clone() }
        });
        Selector(equalities.chain(expressions).collect())
    }
}

impl FromStr for LabelSelector {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut is_in_list = false;
        let terms = text.split(|c| {
            is_in_list = c == '(' || is_in_list && c != ')';
            c == ',' && !is_in_list
        });
        let expressions: Option<_> = terms.map(expression).collect();
        expressions.map(|match_expressions| Self { match_expressions, ..Self::default() }).ok_or_else(|| {
            let remedy = "Write it as for kubectl, as in backup=nightly or 'tier in (db,queue),!scratch'.";
            Problem::new(Reason::Invalid, format!("{text:?} is not a label selector."), remedy)
        })
    }
}

fn expression(term: &str) -> Option<LabelExpression> {
    let term = term.trim();
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let (key, word) = head.trim().split_once(char::is_whitespace)?;
        let operators = [("in", LabelOperator::In), ("notin", LabelOperator::NotIn)];
        let (_, operator) =
            operators.into_iter().find(|(known, _)| word.trim().eq_ignore_ascii_case(known))?;
        (key, operator, list.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, LabelOperator::NotIn, vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, LabelOperator::In, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, LabelOperator::DoesNotExist, Vec::new())
    } else {
        (term, LabelOperator::Exists, Vec::new())
    };
    let (key, values) =
        (key.trim().to_owned(), Vec::from_iter(values.into_iter().map(|it| it.trim().to_owned())));
    let is_plain = |word: &String| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    (!key.is_empty() && is_plain(&key) && values.iter().all(is_plain)).then_some(LabelExpression {
        key,
        operator,
        values,
    })
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |Requirement { key, operator, values }| match (operator, &values[..]) {
            (Operator::In, [value]) => format!("{key}={value}"),
            (Operator::NotIn, [value]) => format!("{key}!={value}"),
            (Operator::In, _) => format!("{key} in ({})", values.join(",")),
            (Operator::NotIn, _) => format!("{key} notin ({})", values.join(",")),
            (Operator::DoesNotExist, _) => format!("!{key}"),
            _ => key,
        };
        f.write_str(&Vec::from_iter(self.selector().0.into_iter().map(term)).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_is_read_as_kubectl_reads_it() {
        let typed = " a.io/b == c, d!=e,f IN ( g, h ),i notin (j,k),l,!m\r\n";
        assert_eq!(
            typed.parse::<LabelSelector>().unwrap().to_string(),
            "a.io/b=c,d!=e,f in (g,h),i notin (j,k),l,!m"
        );
        for text in ["", "a=b,", "a in (b", "a among (b)", "a b", "a: b", "=b"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
