//! Label and node selectors, as the scheduler reads them.

use super::{Labels, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

/// All requirements must hold, so an empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(pub Vec<Requirement>);

/// One alternative of a required node affinity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeTerm {
    pub labels: Selector,
    /// Requirements on the node's name.
    pub fields: Vec<Requirement>,
}

impl Requirement {
    pub fn equals(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }

    pub(crate) fn accepts(&self, value: Option<&String>) -> bool {
        let listed = value.is_some_and(|value| self.values.contains(value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.accepts(labels.get(&requirement.key)))
    }
}

impl NodeTerm {
    /// No terms allow every node, but an empty term allows none.
    pub(crate) fn any_allows(terms: &[Self], node: &Node) -> bool {
        let allows = |term: &Self| {
            !(term.labels.0.is_empty() && term.fields.is_empty())
                && term.labels.matches(&node.meta.labels)
                && term.fields.iter().all(|field| field.accepts(Some(&node.meta.name)))
        };
        terms.is_empty() || terms.iter().any(allows)
    }
}
