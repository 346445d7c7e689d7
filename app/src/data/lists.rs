//! Lists that are searched, filtered, ordered and paged on the server.

use drover_model::Key;
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::live::{Data, Value};
use crate::ui::Tone;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListOptions {
    pub search: String,
    pub filter: String,
    /// A column's name. With a minus before it, the order is descending.
    pub order: String,
    pub page: usize,
}

impl ListOptions {
    pub(crate) fn of(here: &Address) -> Self {
        let [search, filter, order] = ["q", "show", "sort"].map(|name| here.get(name).into());
        Self { search, filter, order, page: here.get("page").parse().unwrap_or(1) }
    }
}

/// One page of the rows that match a search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing<T> {
    pub rows: Vec<T>,
    pub paging: Paging,
}

impl<T: Value> Data<Listing<T>> {
    pub(crate) fn rows(self) -> Data<Vec<T>> {
        self.map(|listing| listing.rows.clone())
    }

    pub(crate) fn paging(self) -> Data<Paging> {
        self.map(|listing| listing.paging)
    }

    /// Whether there is any row, whatever the search.
    pub(crate) fn has_any(self) -> Data<bool> {
        self.map(|listing| listing.paging.total > 0)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Paging {
    pub page: usize,
    pub pages: usize,
    pub matching: usize,
    pub total: usize,
}

/// A row in words that the server has chosen, so that the bundle need not know what it is about.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub key: Key,
    /// Where its name leads, if anywhere.
    pub href: String,
    /// The small print under its name.
    pub about: String,
    pub tone: Tone,
    pub state: String,
    pub message: String,
    /// Those of the columns after the name and the state.
    pub cells: Vec<String>,
}
